"""Batches of sentences of similar length, within a budget of tokens."""

from collections.abc import Sequence

import numpy as np


def _cut(
    order: np.ndarray, lengths: np.ndarray, max_tokens: int, max_rows: int | None
) -> list[np.ndarray]:
    """Cut `order` into runs whose padded size fits. A sentence over the budget stands alone."""
    lengths, batches, start = lengths[order].clip(min=1), [], 0
    while start < len(order):
        most = min(max_tokens // lengths[start], max_rows or len(order))
        longest = np.maximum.accumulate(lengths[start : start + most])
        rows = max(1, int((longest * np.arange(1, len(longest) + 1) <= max_tokens).sum()))
        batches.append(order[start : start + rows])
        start += rows
    return batches


def by_length(
    lengths: Sequence[int] | np.ndarray, max_tokens: int, max_rows: int | None = None
) -> list[np.ndarray]:
    """Indices in batches of at most `max_tokens`, padding included, shortest first.

    >>> [batch.tolist() for batch in by_length([5, 2, 9, 3], max_tokens=8)]
    [[1, 3], [0], [2]]
    """
    sizes = np.asarray(lengths, dtype=np.int64)
    return _cut(sizes.argsort(kind="stable"), sizes, max_tokens, max_rows)


def for_workers(
    lengths: Sequence[int] | np.ndarray, tokens: int, workers: int, max_rows: int | None = None
) -> list[np.ndarray]:
    """Batches of equal work and up to about `tokens`, equally many for each worker, longest first.

    Every step of a search reads all the weights, so few large batches beat many small ones.

    >>> [batch.tolist() for batch in for_workers([5, 2, 9, 3], tokens=64, workers=2)]
    [[2], [1, 3, 0]]
    """
    sizes = np.asarray(lengths, dtype=np.int64)
    order = np.argsort(-sizes, kind="stable")
    work = np.cumsum((sizes * (1 + sizes / 64))[order])  # Attention's share grows with the length.
    count = workers * -(-sizes.sum() // (workers * tokens))
    shares = np.split(order, work.searchsorted(work[-1] * np.arange(1, count) / count, "right"))
    # The wider budget only divides a share that padding would swell.
    return [rows[each] for rows in shares for each in by_length(sizes[rows], 2 * tokens, max_rows)]


def shuffled_pairs(
    source_lengths: np.ndarray, target_lengths: np.ndarray, max_tokens: int, seed: Sequence[int]
) -> list[np.ndarray]:
    """One epoch's batches. The seed changes their members and order, but not their shapes."""
    rng = np.random.default_rng(seed)
    # Source lengths run up and down in turn, so that a batch across two target lengths pads little.
    zigzag = np.where(target_lengths % 2, -source_lengths, source_lengths)
    order = np.lexsort((rng.random(len(zigzag)), zigzag, target_lengths))
    batches = _cut(order, np.maximum(source_lengths, target_lengths), max_tokens, None)
    return [batches[index] for index in rng.permutation(len(batches))]
