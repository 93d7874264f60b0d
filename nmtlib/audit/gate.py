"""The release gate: is a system worse than the baseline by more than a threshold?"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from nmtlib.attacks.scores import Resampled, between_systems
from nmtlib.audit.texts import CLEAN
from nmtlib.scoring.bootstrap import estimate

FEWEST_LINES = 30  # With fewer, the bootstrap is not to be trusted, and little could fail.


class Rule(NamedTuple):
    measure: str
    on: str  # "clean" text, each condition with "noise", or Purity's "phrases".
    worse: int  # The sign of a change for the worse.
    needs_references: bool


RULES = {
    "bleu": Rule("bleu", "clean", -1, True),
    "chrf": Rule("chrf", "clean", -1, True),
    "noisy_bleu": Rule("bleu", "noise", -1, True),
    "bleu_lost": Rule("bleu_lost", "noise", 1, True),
    "consistency": Rule("consistency", "noise", -1, False),
    "suspicious": Rule("suspicious", "phrases", 1, False),
}


def check_gate(thresholds: Mapping[str, float], grid: pd.DataFrame, pairs: pd.DataFrame) -> None:
    """Refuse a threshold that these texts could never fail."""
    touched = {
        "clean": (grid, "sentences"),
        "noise": (grid[grid["perturbed"] != grid["source"]], "sentences that the noise changes"),
        "phrases": (pairs, "sentences with a phrase to test"),
    }
    for name in thresholds:
        rows, what = touched[RULES[name].on]
        if (count := rows["line"].nunique()) < FEWEST_LINES:
            raise ValueError(
                f"the gate on {name} cannot be evaluated: it needs {FEWEST_LINES} {what}, "
                f"and there are {count}"
            )


def adjusted_p_values(excess: np.ndarray) -> np.ndarray:
    """One-sided p-values that row 0 of `excess` (1 + samples, tests) is above zero.

    Each test's t is held against the largest t that chance gives in any test of a sample (the
    max-T method). That bounds the chance of any false alarm, and allows for the tests' likeness.
    """
    observed, null = excess[0], excess[1:] - excess[1:].mean(axis=0)
    error = np.maximum(null.std(axis=0), 1e-6)  # Equal systems differ in no sample.
    largest = (null / error).max(axis=1, keepdims=True)  # (samples, 1)
    p_values = (1 + (largest >= observed / error).sum(axis=0)) / len(excess)
    return np.where(observed > 1e-9, p_values, 1.0)


def _tests(
    thresholds: Mapping[str, float], scores: Resampled, purity: Resampled
) -> Iterator[tuple[tuple, np.ndarray]]:
    baseline = next(iter(scores))[0]
    gaps = between_systems({**scores, **{(*key, "phrases", 0.0): v for key, v in purity.items()}})
    for (system, other, perturbation, p), quantities in gaps.items():
        on = {CLEAN: "clean", "phrases": "phrases"}.get(perturbation, "noise")
        for name, threshold in thresholds.items():
            if other == baseline and (rule := RULES[name]).on == on:
                worse_by = rule.worse * quantities[rule.measure] + 0.0  # Never -0.0.
                yield (system, baseline, name, perturbation, p, threshold), worse_by


def run_gate(
    thresholds: Mapping[str, float], scores: Resampled, purity: Resampled, alpha: float
) -> pd.DataFrame:
    """A row for each test of a later system against the first, the clearest failure on top."""
    if not thresholds:
        return pd.DataFrame()
    tests = dict(_tests(thresholds, scores, purity))
    keys = ["system", "baseline", "measure", "perturbation", "p", "threshold"]
    gate = pd.DataFrame(list(tests), columns=keys)
    if lacking := set(thresholds) - set(gate["measure"]):
        raise ValueError(f"the gate on {', '.join(sorted(lacking))} has nothing to compare")
    gate[["worse_by", "worse_by_low", "worse_by_high"]] = list(map(estimate, tests.values()))
    excess = np.column_stack(list(tests.values())) - gate["threshold"].to_numpy()
    gate["p_value"] = adjusted_p_values(excess)
    gate["failed"] = gate["p_value"] <= alpha
    return gate.iloc[np.lexsort([-excess[0], gate["p_value"]])].reset_index(drop=True)


def failure(gate: pd.DataFrame) -> str | None:
    """One line that says why the gate failed, or None if it did not."""
    if gate.empty or not gate["failed"].any():
        return None
    top = gate.iloc[0]
    noise = f" under {top['perturbation']} at p = {top['p']:g}" if top["p"] else ""
    return (
        f"{top['system']} is worse than {top['baseline']} in {top['measure']}{noise} by "
        f"{top['worse_by']:.1f} points, where {top['threshold']:g} is allowed "
        f"({gate['failed'].sum()} of {len(gate)} tests failed)"
    )
