"""The word-swap attack of Zhao, Xue and Liu (2023), on tokens and on raw lines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from nmtlib.perturbations.spacing import rearrange
from nmtlib.perturbations.tokens import check_probability, line_generator, token_spans
from nmtlib.text.reading import as_texts
from nmtlib.text.trees import Span

T = TypeVar("T")


@dataclass(frozen=True)
class Swapped:
    """A line after the attack."""

    text: str
    positions: tuple[int, ...]  # Each i, from 1, at which tokens i and i + 1 were exchanged.
    moved: tuple[Span, ...]  # The spans in `text` of the tokens that changed place.


def draw_positions(n_tokens: int, p: float, rng: np.random.Generator) -> list[int]:
    """The positions among 2..n-2 that fire, each with probability `p`."""
    check_probability(p)
    return [i for i, draw in enumerate(rng.random(max(n_tokens - 3, 0)).tolist(), 2) if draw < p]


def apply_swaps(tokens: Iterable[T], positions: Iterable[int]) -> list[T]:
    """Exchange tokens i and i + 1 for each position in turn, so a token can travel on.

    >>> "".join(apply_swaps("abcde.", [2, 3, 4]))
    'acdeb.'
    """
    swapped = list(tokens)
    for i in positions:
        swapped[i - 1], swapped[i] = swapped[i], swapped[i - 1]
    return swapped


def swap_words(tokens: Sequence[str], p: float, rng: np.random.Generator) -> list[str]:
    """From left to right, exchange each token with the next with probability `p`.

    The first and last tokens stay, so p(n - 3) swaps are expected.
    """
    tokens = as_texts(tokens, "tokens")
    return apply_swaps(tokens, draw_positions(len(tokens), p, rng))


def swap_line(line: str, lang: str, positions: Sequence[int]) -> Swapped:
    """Make the given swaps in a raw line, with natural spacing.

    >>> swap_line("Well, we (all) agree.", "en", [2, 4]).text
    'Well we, all () agree.'
    """
    return _swapped(line, token_spans(line, lang), positions)


def _at_random(line: str, lang: str, p: float, rng: np.random.Generator) -> Swapped:
    spans = token_spans(line, lang)
    return _swapped(line, spans, draw_positions(len(spans), p, rng))


def _swapped(line: str, spans: list[Span], positions: Sequence[int]) -> Swapped:
    order = apply_swaps(range(len(spans)), positions)
    words = [line[start:end] for start, end in spans]
    moved = [words[old] != word for old, word in zip(order, words, strict=True)]
    if not any(moved):
        return Swapped(line, tuple(positions), ())
    text, new_spans = rearrange(line, spans, order)
    kept = tuple(span for span, is_moved in zip(new_spans, moved, strict=True) if is_moved)
    return Swapped(text, tuple(positions), kept)


def swap_neighbours(line: str, lang: str, p: float, rng: np.random.Generator) -> str:
    """The attack on one raw line, in the form that all perturbations have."""
    return _at_random(line, lang, p, rng).text


def swap_lines(lines: Iterable[str], lang: str, p: float, seed: int = 0) -> list[Swapped]:
    """Attack raw lines. With p = 0 they come back untouched.

    A line's draws depend only on `seed` and its number. So a swap made at one p is also made at
    every higher p, and neither the other lines nor the rest of the grid affect a result.
    """
    numbered = enumerate(as_texts(lines, "lines"))
    return [_at_random(line, lang, p, line_generator(seed, number)) for number, line in numbered]
