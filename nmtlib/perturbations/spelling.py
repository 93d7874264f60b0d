"""Noise within words: keyboard typos, swapped letters and lost case."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import regex

from nmtlib.perturbations.keyboards import slips
from nmtlib.perturbations.tokens import token_spans
from nmtlib.text.languages import lower
from nmtlib.text.trees import Span
from nmtlib.text.words import UNSPACED

# A letter with its accents or vowel signs. The letters of an escape such as &apos; are not text.
_LETTER = regex.compile(r"&\w+;(*SKIP)(*FAIL)|\p{L}\p{M}*")
_LONE_LETTER = regex.compile(rf"[{UNSPACED}]\p{{M}}*")


def mistype(line: str, lang: str, p: float, rng: np.random.Generator) -> str:
    """In each word, with probability `p`, one letter becomes that of a neighbouring key."""

    def slip(word: str, where: float, which: float) -> str:
        letters = [match for match in _LETTER.finditer(word) if slips(match[0], lang)]
        if not letters:
            return word
        letter = letters[int(where * len(letters))]
        choices = slips(letter[0], lang)
        return word[: letter.start()] + choices[int(which * len(choices))] + word[letter.end() :]

    return _edit(line, token_spans(line, lang), p, rng, slip)


def swap_letters(line: str, lang: str, p: float, rng: np.random.Generator) -> str:
    """In each word, with probability `p`, two different neighbouring letters change places."""

    def exchange(word: str, where: float, _: float) -> str:
        letters = pairwise(_LETTER.finditer(word))
        pairs = [(a, b) for a, b in letters if a.end() == b.start() and a[0] != b[0]]
        if not pairs:
            return word
        first, second = pairs[int(where * len(pairs))]
        return word[: first.start()] + second[0] + first[0] + word[second.end() :]

    return _edit(line, _in_twos(line, token_spans(line, lang)), p, rng, exchange)


def lose_case(line: str, lang: str, p: float, rng: np.random.Generator) -> str:
    """Each word is put in lower case with probability `p`."""
    return _edit(line, token_spans(line, lang), p, rng, lambda word, *_: lower(word, lang))


def _edit(
    line: str,
    spans: list[Span],
    p: float,
    rng: np.random.Generator,
    edit: Callable[[str, float, float], str],
) -> str:
    """Each token gets the same three draws at any p, so a higher p only adds edits."""
    parts, at = [], 0
    for (start, end), (hit, *draws) in zip(
        spans, rng.random((len(spans), 3)).tolist(), strict=True
    ):
        if hit < p:
            parts += [line[at:start], edit(line[start:end], *draws)]
            at = end
    return "".join(parts) + line[at:]


def _in_twos(line: str, spans: list[Span]) -> list[Span]:
    """In scripts without spaces, two neighbouring words of one letter count as one word."""
    joined: list[Span] = []
    for start, end in spans:
        touches = joined and joined[-1][1] == start
        if touches and all(
            _LONE_LETTER.fullmatch(line[a:b]) for a, b in (joined[-1], (start, end))
        ):
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined
