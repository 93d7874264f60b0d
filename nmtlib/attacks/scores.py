"""Corpus scores under attack, their drops, and the gaps between systems, with paired intervals."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from nmtlib.attacks.grid import by_cell, when_clean
from nmtlib.scoring.bootstrap import estimate, p_value, resampled_sums
from nmtlib.scoring.surface import Score, bleu, chrf

METRICS = {"bleu": "BLEU", "chrf": "chrF", "bertscore": "BERTScore"}

# For each row of a table to be, and each of its quantities: the value on the whole corpus,
# followed by its value on each bootstrap sample.
Resampled = Mapping[tuple, Mapping[str, np.ndarray]]
Surface = Mapping[tuple, Mapping[str, Score]]


def surface_scores(sentences: pd.DataFrame, lang: str, tokenized: bool = False) -> Surface:
    """BLEU and chrF of each (system, p)."""
    return {
        cell: {
            "bleu": bleu(rows["translation"], rows["reference"], lang, tokenized),
            "chrf": chrf(rows["translation"], rows["reference"]),
        }
        for cell, rows in by_cell(sentences).items()
    }


def with_line_scores(sentences: pd.DataFrame, surface: Surface) -> pd.DataFrame:
    """Add each line's BLEU and chrF to its `bertscore`, and all three for its clean translation."""
    scored = pd.concat(
        rows.assign(**{name: score.by_line() for name, score in surface[cell].items()})
        for cell, rows in by_cell(sentences).items()
    )
    return scored.assign(**{f"clean_{name}": when_clean(scored, name) for name in METRICS})


def resample_scores(
    sentences: pd.DataFrame, surface: Surface, samples: int, seed: int
) -> Resampled:
    """The three corpus scores of each (system, p), on the same samples of lines."""
    resampled = {}
    for cell, rows in by_cell(sentences).items():
        scores = surface[cell]
        statistics = [rows["bertscore"].to_numpy(), *(s.statistics for s in scores.values())]
        total, *sums = resampled_sums(statistics, samples, seed)
        values = {name: scores[name].formula(s) for name, s in zip(scores, sums, strict=True)}
        resampled[cell] = values | {"bertscore": total / len(rows)}
    return resampled


def _minus(left: Mapping[str, np.ndarray], right: Mapping[str, np.ndarray]) -> dict:
    return {name: left[name] - right[name] for name in left}


def since_clean(resampled: Resampled) -> Resampled:
    """Each value less the one at p = 0. The last part of a key is p."""
    return {key: _minus(row, resampled[key[:-1] + (0,)]) for key, row in resampled.items()}


def between_systems(resampled: Resampled) -> Resampled:
    """Each system less each earlier one. A key (system, ...) becomes (system, baseline, ...)."""
    systems = dict.fromkeys(key[0] for key in resampled)
    return {
        (system, baseline, *key[1:]): _minus(quantities, resampled[(baseline,) + key[1:]])
        for baseline, system in combinations(systems, 2)
        for key, quantities in resampled.items()
        if key[0] == system
    }


def tabulate(
    resampled: Resampled, keys: Sequence[str] = ("system", "p"), tested: bool = False
) -> pd.DataFrame:
    """Each quantity X, then `X_low` and `X_high`; if `tested`, also `X_p_value` against zero."""
    rows = []
    for key, quantities in resampled.items():
        row = dict(zip(keys, key, strict=True)) | dict.fromkeys(quantities)
        for name, values in quantities.items():
            row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate(values)
            if tested:
                row[f"{name}_p_value"] = p_value(values)
        rows.append(row)
    columns = [*keys, *with_intervals(*METRICS)]  # With one system there are no gaps.
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)


def with_intervals(*names: str) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """100 * part / whole, undefined (NaN) where the whole is zero."""
    return 100 * part / np.where(whole > 0, whole, np.nan)
