"""The check that every scorer makes of its input."""

from collections.abc import Iterable
from typing import Any

from nmtlib.text.reading import as_texts, composed

References = Iterable[str] | Iterable[Iterable[str]]


def aligned(hypotheses: Iterable[str], references: References) -> tuple[list[str], list[list[str]]]:
    """The hypotheses, and one list of equal length for each set of references, `composed`."""
    hypotheses = as_texts(hypotheses, "hypotheses")
    if isinstance(references, str):
        raise TypeError("references must be a list of strings, not one string")
    given: list[Any] = list(references)
    nested = bool(given) and all(isinstance(x, Iterable) and not isinstance(x, str) for x in given)
    sets = [as_texts(lines, "references") for lines in (given if nested else [given])]
    for lines in sets:
        if len(lines) != len(hypotheses):
            hint = "; each list of references must hold one for every hypothesis" if nested else ""
            raise ValueError(f"{len(hypotheses)} hypotheses but {len(lines)} references{hint}")
    return composed(hypotheses), list(map(composed, sets))
