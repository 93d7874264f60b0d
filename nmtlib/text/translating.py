"""What every translator promises, and how a text too long for one is translated in pieces."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import islice

from nmtlib.progress import log
from nmtlib.text.languages import base_language
from nmtlib.text.reading import as_texts, composed
from nmtlib.text.sentences import join_sentences, split_sentences

# Where a sentence that is too long is divided, from the least harmful place to the most.
_BREAKS = [re.compile(r"[,;:.!?]\s+|[，；：、]"), re.compile(r"\s+")]


class Translator(ABC):
    """N texts in, N translations out, in order. A subclass supplies `_translate`."""

    may_vary = False  # Whether asking again can give another translation.

    def __init__(self, src_lang: str, tgt_lang: str) -> None:
        for lang in (src_lang, tgt_lang):
            base_language(lang)  # Refuses what is not a language code.
        self.src_lang, self.tgt_lang = src_lang, tgt_lang
        self.unfinished: set[str] = set()  # Texts whose translation ran into a length cap.

    def translate(self, texts: Iterable[str], batch_size: int | None = None) -> list[str]:
        """Translate each distinct text once, at most `batch_size` at a time; blank gives ""."""
        texts = as_texts(texts)
        if batch_size is not None and (not isinstance(batch_size, int) or batch_size < 1):
            raise ValueError(f"batch_size must be a positive integer or None, not {batch_size!r}")
        distinct = distinct_texts(texts)
        answers = self._translate(distinct, batch_size) if distinct else []
        found = dict(zip(distinct, composed(checked_answers(distinct, answers)), strict=True))
        return [found.get(text, "") for text in texts]

    def ask_again(self, texts: Iterable[str]) -> list[str]:
        """Like `translate`, but from the system itself, past any cache."""
        return self.translate(texts)

    @abstractmethod
    def _translate(self, texts: list[str], batch_size: int | None) -> list[str]:
        """Translations, in order, of one or more distinct texts, none of them blank."""

    def _report_unfinished(self, texts: list[str]) -> None:
        """Record and log the texts whose translation was stopped by a length cap."""
        if texts:
            self.unfinished.update(texts)
            log.warning(
                "%d of the translations reached the length cap and may be cut or repetitive; "
                "their sources are in the translator's `unfinished`. The first: %.80r",
                len(texts),
                texts[0],
            )


def distinct_texts(texts: Iterable[str]) -> list[str]:
    """The texts that need translating: each once, in order, without the blank ones."""
    return [text for text in dict.fromkeys(texts) if text.strip()]


def checked_answers(texts: list[str], answers: Iterable[str]) -> list[str]:
    """`answers` as a list, if it holds one string for each text."""
    answers = as_texts(answers, "the translator's result")
    if len(answers) != len(texts):
        raise RuntimeError(f"the translator gave {len(answers)} results for {len(texts)} texts")
    return answers


def translate_in_pieces(
    texts: list[str],
    translate: Callable[[list[str]], list[str]],
    measure: Callable[[list[str]], Iterable[int]],
    limit: int,
    src_lang: str,
    tgt_lang: str,
    by_sentence: bool = False,
    unfinished: set[str] | None = None,
) -> list[str]:
    """Call `translate` once, on distinct pieces that `measure` at most `limit`, and rejoin them.

    A text that fits stays whole, unless `by_sentence`. One that does not is split into sentences,
    and those further at punctuation, spaces or characters. Nothing is dropped. Where `translate`
    adds a piece to `unfinished`, the whole text takes its place there.

    >>> shout = lambda pieces: [f"<{piece.upper()}>" for piece in pieces]
    >>> count = lambda pieces: [len(piece.split()) for piece in pieces]
    >>> translate_in_pieces(["Go on. Do.", "We sat, and he ran. Yes."], shout, count, 3, "en", "de")
    ['<GO ON. DO.>', '<WE SAT,> <AND HE RAN.> <YES.>']
    """
    if not texts:
        return []
    groups = [split_sentences(text, src_lang) if by_sentence else [text] for text in texts]
    sizes = iter(measure([piece for group in groups for piece in group]))
    too_long = 0
    for index, group in enumerate(groups):
        if max(islice(sizes, len(group)), default=0) > limit:
            too_long += 1
            sentences = split_sentences(texts[index], src_lang)
            groups[index] = [piece for text in sentences for piece in _fit(text, measure, limit)]
    if too_long:
        log.warning("%d texts are too long for the translator, so they go in pieces", too_long)
    pieces = distinct_texts(piece for group in groups for piece in group)
    found = dict(zip(pieces, checked_answers(pieces, translate(pieces)), strict=True))
    if unfinished:
        whole = [
            t for t, group in zip(texts, groups, strict=True) if not unfinished.isdisjoint(group)
        ]
        unfinished.difference_update(pieces)
        unfinished.update(whole)
    return [join_sentences([found.get(piece, "") for piece in group], tgt_lang) for group in groups]


def _fit(text: str, measure: Callable[[list[str]], Iterable[int]], limit: int) -> list[str]:
    """Halve `text` at the best break near its middle until every part fits."""
    if max(measure([text])) <= limit:
        return [text]
    if len(text) < 2:
        raise ValueError(f"even {text!r} is over the translator's length limit of {limit}")
    middle = cut = len(text) // 2
    for pattern in _BREAKS:
        ends = [match.end() for match in pattern.finditer(text, middle // 4, middle * 7 // 4)]
        if ends:
            cut = min(ends, key=lambda end: abs(end - middle))
            break
    halves = (text[:cut].strip(), text[cut:].strip())
    return [piece for half in halves if half for piece in _fit(half, measure, limit)]
