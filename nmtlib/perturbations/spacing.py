"""Puts the tokens of a raw line in a new order, so that the order is all that looks odd."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from nmtlib.text.trees import Span
from nmtlib.text.words import UNSPACED, is_punctuation

# With full-width marks.
_UNSPACED = regex.compile(rf"[{UNSPACED}\u3001-\u303f\u30fc\uff01-\uff65]")


def rearrange(line: str, spans: Sequence[Span], order: Sequence[int]) -> tuple[str, list[Span]]:
    """The line with token `order[k]` in place k, and the tokens' spans in it.

    Old neighbours keep the white space between them. New ones get a space, unless one is a mark
    that clung to a word on that side, or the script is written without spaces. `order` may also
    leave tokens out or repeat them.
    """
    words = [line[start:end] for start, end in spans]
    gaps = [line[left[1] : right[0]] for left, right in pairwise(spans)]
    marks = [is_punctuation(word) for word in words]
    clings_left = _clinging(marks, gaps)
    clings_right = _clinging(marks[::-1], gaps[::-1])[::-1]

    unspaced = [not word.isascii() and bool(_UNSPACED.match(word)) for word in words]
    inner = [gap for k, gap in enumerate(gaps) if unspaced[k] and unspaced[k + 1]]
    segmented = 2 * sum(map(bool, inner)) > len(inner)  # Chinese that came with spaces keeps them.

    def between(a: int, b: int) -> str:
        if b == a + 1:
            return gaps[a]
        if words[a][-1] == words[b][0] and words[b][0] in ".'`-":
            return " "  # Joined, "Dr." and "." would read as other tokens.
        tight = not segmented and (unspaced[a] or unspaced[b])
        return "" if tight or clings_right[a] or clings_left[b] else " "

    parts, placed, at = [line[: spans[0][0]]], [], spans[0][0]
    for place, token in enumerate(order):
        gap = between(order[place - 1], token) if place else ""
        parts += [gap, words[token]]
        at += len(gap) + len(words[token])
        placed.append((at - len(words[token]), at))
    return "".join(parts) + line[spans[-1][1] :], placed


def _clinging(marks: list[bool], gaps: list[str]) -> list[bool]:
    """For each token, whether it is a mark joined to an earlier word, perhaps through others."""
    clings = [False]
    for k, gap in enumerate(gaps):
        clings.append(marks[k + 1] and not gap and (not marks[k] or clings[k]))
    return clings
