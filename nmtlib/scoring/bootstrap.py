"""The paired bootstrap (Koehn 2004), from statistics that are computed once for each line."""

from collections.abc import Sequence

import numpy as np

COUNTS_AT_ONCE = 1 << 22  # Samples x lines.


def resampled_sums(
    statistics: Sequence[np.ndarray], samples: int = 1000, seed: int = 0
) -> list[np.ndarray]:
    """Sum each array (N,) or (N, K) over its lines, then over each resampling of them.

    Row 0 of a result (1 + samples, ...) is the whole corpus. The draws depend only on N and
    `seed`, so all results are paired, even those of different calls.

    >>> ones, twos = resampled_sums([np.ones(3), np.full(3, 2)], samples=2)
    >>> (twos - ones).tolist()
    [3.0, 3.0, 3.0]
    """
    sizes = {len(array) for array in statistics}
    if len(sizes) != 1 or 0 in sizes:
        raise ValueError(f"a paired bootstrap needs the same lines everywhere, not {sorted(sizes)}")
    if samples < 1:
        raise ValueError(f"samples must be at least 1, not {samples}")
    n_lines, rng = sizes.pop(), np.random.default_rng(seed)
    arrays = [np.asarray(array, float) for array in statistics]
    sums = [[array.sum(axis=0, keepdims=True)] for array in arrays]
    step = max(1, COUNTS_AT_ONCE // n_lines)
    for done in range(0, samples, step):
        draws = rng.integers(n_lines, size=(min(step, samples - done), n_lines))
        times = np.array([np.bincount(row, minlength=n_lines) for row in draws], float)  # (S, N)
        for parts, array in zip(sums, arrays, strict=True):
            parts.append(times @ array)
    return [np.concatenate(parts) for parts in sums]


def estimate(values: np.ndarray) -> tuple[float, float, float]:
    """The corpus value (row 0) and the ends of its 95% percentile interval.

    Samples in which the value is undefined (NaN) are left out.
    """
    defined = values[1:][~np.isnan(values[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(values[0]), float(low), float(high)


def p_value(differences: np.ndarray) -> float:
    """How often chance alone gives a difference as large as row 0, in either direction.

    The null distribution is that of the samples' differences, moved to a mean of zero. If the
    difference is undefined (NaN) in any sample, there is no test.

    >>> p_value(np.array([0.0, 1.0, np.nan]))
    nan
    """
    if np.isnan(differences).any():
        return np.nan
    observed, null = differences[0], differences[1:] - differences[1:].mean()
    return float((1 + (np.abs(null) >= abs(observed)).sum()) / (1 + len(null)))
