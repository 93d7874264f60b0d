"""The tokens that perturbations work on, and the draws that choose among them."""

import numpy as np
import regex

from nmtlib.text.trees import Span
from nmtlib.text.words import word_spans

# What only a tokeniser sets between spaces: "well @-@ known", "Ann 's", "l' eau", "l&apos; eau".
_PRETOKENISED = regex.compile(
    r"(?<!\S)(?:@[-,./]@|['’](?:s|t|d|m|re|ve|ll)|(?:[cdjlmnst]|qu)['’]|\w+&apos;)(?!\S)", regex.I
)
_HINT = regex.compile(r"[@'’&]")


def token_spans(line: str, lang: str) -> list[Span]:
    """The spans of words and marks. The pieces that a tokeniser has made stay whole.

    >>> line = "Ann 's t @-@ shirt"
    >>> [line[start:end] for start, end in token_spans(line, "en")]
    ['Ann', "'s", 't', '@-@', 'shirt']
    """
    spans = word_spans(line, lang)
    if not _HINT.search(line):
        return spans
    whole = {match.start(): match.end() for match in _PRETOKENISED.finditer(line)}
    joined: list[Span] = []
    for start, end in spans:
        if not joined or start >= joined[-1][1]:
            joined.append((start, whole.get(start, end)))
    return joined


def check_probability(p: float, name: str = "p") -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{name} is a probability, from 0 to 1, not {p!r}")


def line_generator(seed: int, number: int) -> np.random.Generator:
    """A line's own random numbers, which no other line and no value of p can affect."""
    return np.random.default_rng([seed, number])
