"""The paper's detector: words of the phrase's translation that the container's lacks."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from nmtlib.files import StrPath
from nmtlib.tables import read_table
from nmtlib.testing.judging import Judgement, Pair
from nmtlib.text.languages import base_language, lower
from nmtlib.text.trees import Span
from nmtlib.text.words import is_punctuation, word_spans

_CHINESE_ITEM = re.compile(r"""[^\s,，'"“”·的了]""")
_is_chinese = lru_cache(lambda lang: base_language(lang) == "zh")


def fold(text: str, lang: str) -> str:
    """One spelling for text that differs in case, apostrophes or the coding of accents."""
    return lower(unicodedata.normalize("NFC", text), lang).replace("’", "'")


def bag_items(text: str, lang: str) -> list[tuple[str, Span]]:
    """What a bag holds, with places: Chinese characters, or else words in lower case."""
    if _is_chinese(lang):
        return [(match[0], match.span()) for match in _CHINESE_ITEM.finditer(text)]
    words = ((text[start:end], (start, end)) for start, end in word_spans(text, lang))
    return [(fold(word, lang), span) for word, span in words if not is_punctuation(word)]


def bow_distance(phrase_translation: str, container_translation: str, lang: str) -> int:
    """How many words of the first text (characters, for Chinese) the second lacks, with repeats.

    >>> bow_distance("two interesting books", "we watch two movies and two games", "en")
    2
    """
    return len(_surplus(*(bag_items(t, lang) for t in (phrase_translation, container_translation))))


def _surplus(phrase: list[tuple[str, Span]], container: list[tuple[str, Span]]) -> list[Span]:
    left, surplus = Counter(item for item, _ in container), []
    for item, span in phrase:
        left[item] -= 1
        if left[item] < 0:
            surplus.append(span)
    return surplus


class Alternatives:
    """Pairs of expressions in the target language that may stand for each other."""

    def __init__(self, pairs: StrPath | Iterable[tuple[str, str]] | None, lang: str) -> None:
        self.lang = lang
        self.others: dict[tuple[str, ...], set[tuple[str, ...]]] = defaultdict(set)
        for pair in self._rows(pairs):
            first, second = (tuple(item for item, _ in bag_items(text, lang)) for text in pair)
            if not (first and second):
                raise ValueError(f"the alternatives {pair} need words on both sides")
            self.others[first].add(second)
            self.others[second].add(first)
        self.sizes = sorted(set(map(len, self.others)))

    @staticmethod
    def _rows(pairs: StrPath | Iterable[tuple[str, str]] | None) -> list[tuple[str, str]]:
        if isinstance(pairs, dict):
            return list(pairs.items())
        if isinstance(pairs, Iterable) and not isinstance(pairs, str):
            return list(pairs)
        names = ["expression", "alternative"]
        return list(map(tuple, read_table(pairs, names, names)[names].to_numpy())) if pairs else []

    def _found(self, text: str) -> dict[tuple[str, ...], list[Span]]:
        items = bag_items(text, self.lang)
        found: dict[tuple[str, ...], list[Span]] = defaultdict(list)
        for size in self.sizes:
            for at in range(len(items) - size + 1):
                words, spans = zip(*items[at : at + size], strict=True)
                if words in self.others:
                    found[words] += spans
        return found

    def excused(self, pair: Pair) -> tuple[set[int], set[int]]:
        """In each translation, where the words start that have an alternative in the other."""
        if not self.others:
            return set(), set()
        sides = self._found(pair.phrase_translation), self._found(pair.container_translation)
        first, second = (
            {
                start
                for words, spans in own.items()
                if not self.others[words].isdisjoint(other)
                for start, _ in spans
            }
            for own, other in (sides, sides[::-1])
        )
        return first, second


class BagDetector:
    """`skip_latin` passes over pairs with a letter a-z, as the authors did for Chinese."""

    sweep: tuple[float, ...] = (0, 1, 2, 3, 4, 5)
    threshold: float = 0

    def __init__(self, lang: str, alternatives: Alternatives, skip_latin: bool = False) -> None:
        self.lang, self.alternatives, self.skip_latin = lang, alternatives, skip_latin

    def compare(self, pairs: list[Pair]) -> list[Judgement]:
        return list(map(self._compare, pairs))

    def _compare(self, pair: Pair) -> Judgement:
        phrase, container = pair.phrase_translation, pair.container_translation
        if self.skip_latin and re.search("[a-z]", phrase + container):
            return Judgement(0)
        excused, _ = self.alternatives.excused(pair)
        items = [item for item in bag_items(phrase, self.lang) if item[1][0] not in excused]
        surplus = _surplus(items, bag_items(container, self.lang))
        return Judgement(len(surplus), surplus)
