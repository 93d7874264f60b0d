"""The probes' scores, in percent, each with a 95% interval over the test sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.stats import binomtest, rankdata

from nmtlib.probing.examples import SCORED_LENGTHS, Example
from nmtlib.scoring.bootstrap import estimate, resampled_sums

Interval = tuple[float, float, float]  # The score, then its lower and upper ends.
UNDEFINED = (np.nan, np.nan, np.nan)
CELLS_AT_ONCE = 1 << 20


def spearman(
    examples: Sequence[Example], predicted: Sequence[np.ndarray], samples: int = 1000, seed: int = 0
) -> Interval:
    """Rank correlations (one a word for Distance, one a sentence for Depth), averaged within
    each sentence length from 5 to 50 and then over the lengths. Undefined ones are skipped.
    """
    totals = np.zeros((2, len(examples), len(SCORED_LENGTHS)))  # Correlations: sums and counts.
    for rows, gold, guess, _ in _stacked(examples, predicted):
        length = gold.shape[-1]
        if length in SCORED_LENGTHS:
            a, b = (rankdata(values, axis=-1) - (length + 1) / 2 for values in (gold, guess))
            each = _ratio((a * b).sum(-1), np.sqrt((a * a).sum(-1) * (b * b).sum(-1)))
            each = each.reshape(len(rows), -1)
            column = SCORED_LENGTHS.index(length)
            totals[:, rows, column] = np.nansum(each, 1), np.isfinite(each).sum(1)
    sums, counts = resampled_sums(list(totals), samples, seed)  # (1 + samples, lengths)
    return estimate(100 * _ratio(np.nansum(_ratio(sums, counts), 1), (counts > 0).sum(1)))


def uuas(
    examples: Sequence[Example], predicted: Sequence[np.ndarray], samples: int = 1000, seed: int = 0
) -> Interval:
    """The share of gold edges in the minimum spanning tree of the predicted distances."""
    shared, edges = np.zeros((2, len(examples)))
    for rows, gold, guess, skipped in _stacked(examples, predicted):
        wanted, found = spanning_trees(gold, skipped), spanning_trees(guess, skipped)
        shared[rows], edges[rows] = (wanted & found).sum((1, 2)), wanted.sum((1, 2))
    return estimate(100 * _ratio(*resampled_sums([shared, edges], samples, seed)))


def root_accuracy(examples: Sequence[Example], predicted: Sequence[np.ndarray]) -> Interval:
    """How often the shallowest word, punctuation aside, is the root."""
    right: list[bool] = []
    for _, gold, guess, skipped in _stacked(examples, predicted):
        hits = np.where(skipped, np.inf, guess).argmin(1) == gold.argmin(1)
        right.extend(hits[~skipped.all(1)])
    return accuracy(right)


def accuracy(right: Sequence[bool] | np.ndarray) -> Interval:
    """With Wilson's interval, which unlike a bootstrap keeps a width at 0 and at 100%.

    >>> [round(value, 1) for value in accuracy([True] * 10)]
    [100.0, 72.2, 100.0]
    """
    if not len(right):
        return UNDEFINED
    hits = int(np.sum(right))
    low, high = binomtest(hits, len(right)).proportion_ci(method="wilson")
    return 100 * hits / len(right), 100 * float(low), 100 * float(high)


def spanning_trees(distances: np.ndarray, skipped: np.ndarray) -> np.ndarray:
    """Prim's algorithm on S sentences at once, without the `skipped` (S, n) words.

    Returns (S, n, n), true at [i, j] for each edge with i < j.
    """
    sentences = np.arange(len(distances))
    edges, outside = np.zeros(distances.shape, bool), ~skipped
    cost, nearest = np.full(skipped.shape, np.inf), np.zeros(skipped.shape, int)
    newest = outside.argmax(1)
    for _ in range(skipped.shape[1] - 1):
        outside[sentences, newest] = False
        row = distances[sentences, newest]  # (S, n)
        nearest, cost = np.where(row < cost, newest[:, None], nearest), np.minimum(row, cost)
        newest = np.where(outside, cost, np.inf).argmin(1)
        parent = nearest[sentences, newest]
        edges[sentences, np.minimum(parent, newest), np.maximum(parent, newest)] |= outside.any(1)
    return edges


def tree_edges(example: Example, distances: np.ndarray) -> list[tuple[int, int]]:
    """The edges that UUAS reads from one sentence's distances."""
    tree = spanning_trees(distances[None], np.array([example.punctuation]))[0]
    return [(i, j) for i, j in np.argwhere(tree).tolist()]


def _stacked(
    examples: Sequence[Example], predicted: Sequence[np.ndarray]
) -> Iterator[tuple[list[int], np.ndarray, np.ndarray, np.ndarray]]:
    """Sentences of one length at a time: their indices, gold, predictions and punctuation."""
    by_length = defaultdict(list)
    for index, example in enumerate(examples):
        by_length[len(example.words)].append(index)
    for length, indices in by_length.items():
        step = CELLS_AT_ONCE // length**2
        for first in range(0, len(indices), step):
            rows = indices[first : first + step]
            gold = np.array([examples[row].gold for row in rows])
            skipped = np.array([examples[row].punctuation for row in rows])
            yield rows, gold, np.array([predicted[row] for row in rows]), skipped


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
