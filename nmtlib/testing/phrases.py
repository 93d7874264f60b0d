"""Noun phrases that should mean the same in any context, paired with the texts that hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from nmtlib.testing.bags import fold
from nmtlib.testing.stop_words import stop_words_of
from nmtlib.text.parsers import Parser, load_parser, noun_phrases
from nmtlib.text.trees import Sentence, Span
from nmtlib.text.words import split_words


@dataclass
class PhraseRules:
    """Which noun phrases are tested, and within what.

    With `counting="code"`, lengths are those of the authors' program: fewer than `max_words`
    tokens of the parser, among which punctuation and a capitalised "The" count as content. That
    program also has `containers="all"`: every enclosing noun phrase, however long.
    """

    lang: str
    max_words: int = 10
    min_content: int = 3
    counting: Literal["paper", "code"] = "paper"
    containers: Literal["kept", "all"] = "kept"
    stop_words: Iterable[str] | None = None

    def __post_init__(self) -> None:
        if self.counting not in ("paper", "code") or self.containers not in ("kept", "all"):
            raise ValueError("counting is 'paper' or 'code', and containers is 'kept' or 'all'")
        if not 0 <= self.min_content <= self.max_words:
            raise ValueError("min_content must lie between 0 and max_words")
        if isinstance(self.stop_words, str):
            raise TypeError("stop_words must be a list of words, not one string")
        listed = stop_words_of(self.lang) if self.stop_words is None else self.stop_words
        self.stop = {fold(word.strip(), self.lang) for word in listed}
        if self.stop_words is None and not self.stop:
            raise ValueError(f"there is no stop list for {self.lang}; give one as stop_words")

    def keeps(self, sentence: Sentence, span: Span) -> bool:
        if self.counting == "code":
            words, most = sentence.words[slice(*span)], self.max_words - 1
        else:
            text = fold(sentence.cut(*span), self.lang)
            words, most = split_words(text, self.lang, False), self.max_words
        content = sum(word not in self.stop for word in words)
        return len(words) <= most and content >= self.min_content

    def phrases(self, sentence: Sentence) -> list[str]:
        """The noun phrases that pass the filters, as they are spelt in the sentence."""
        return [sentence.cut(*s) for s in noun_phrases(sentence) if self.keeps(sentence, s)]

    def pairs(self, sentence: Sentence) -> Iterator[tuple[str, str]]:
        """Each such phrase with the sentence, and with the phrases around it."""
        spans = noun_phrases(sentence)
        kept = [span for span in spans if self.keeps(sentence, span)]
        whole = sentence.text.strip()
        for start, end in kept:
            around = kept if self.containers == "kept" else spans
            outer = [sentence.cut(a, b) for a, b in around if a <= start and end <= b]
            phrase = sentence.cut(start, end)
            seen = {_letters(phrase)}  # Texts that differ only in punctuation are one text.
            for container in (whole, *outer):
                if (letters := _letters(container)) not in seen:
                    seen.add(letters)
                    yield phrase, container


def pair_table(pairs_by_line: Iterable[Iterable[tuple[str, str]]]) -> pd.DataFrame:
    """Each distinct pair once, with the first line (from 1) that gives it."""
    first: dict[tuple[str, str], int] = {}
    for line, pairs in enumerate(pairs_by_line, 1):
        for pair in pairs:
            first.setdefault(pair, line)
    rows = [(line, *pair) for pair, line in first.items()]
    return pd.DataFrame(rows, columns=["line", "phrase", "container"]).astype({"line": int})


def phrase_pairs(
    sentences: Iterable[str], lang: str, parser: str | Parser = "stanza", **rules: Any
) -> pd.DataFrame:
    """Purity's test inputs: a row for each `phrase` and `container`.

    `parser` is `stanza`, `spacy`, `trees:FILE` or a loaded parser; `rules` go to `PhraseRules`.
    """
    chosen = PhraseRules(lang, **rules)
    parsed = (load_parser(parser, lang) if isinstance(parser, str) else parser).parse(sentences)
    return pair_table(map(chosen.pairs, parsed))[["phrase", "container"]]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
