"""Hardening and the cross study: our own questions, which no paper's claim covers."""

from itertools import permutations

import numpy as np

from nmtlib.reference.estimates import NOT_RUN, Estimate
from nmtlib.reference.results import Results

AUDIT, PROBE = "cross/audit", "cross/probe"
SYSTEMS = ("plain", "fused", "PAT", "hardened")
P = 0.3  # The strength at which perturbations are compared.
# The goal: at most this share of the loss is kept, at this price in clean BLEU.
SHARE_KEPT, CLEAN_COST = 0.5, 0.5


class Cross:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.kinds = results.distinct(f"{AUDIT}/scores", "perturbation", p=P)

    def _at(self, table: str, column: str, kind: str, **where: str) -> Estimate:
        p = 0 if kind == "clean" else P
        return self.results.estimate(f"{AUDIT}/{table}", column, perturbation=kind, p=p, **where)

    def score(self, system: str, column: str = "bleu_lost", kind: str = "swap") -> Estimate:
        return self._at("scores", column, kind, system=system)

    def gap(self, system: str, column: str = "bleu_lost", kind: str = "swap") -> Estimate:
        """The system less the plain model, paired."""
        return self._at("gaps", column, kind, system=system, baseline="plain")

    def suspicious(self, system: str) -> Estimate:
        return self.results.estimate(f"{AUDIT}/purity", "suspicious", system=system)

    def purity_gap(self, system: str, column: str = "suspicious") -> Estimate:
        where = {"system": system, "baseline": "plain"}
        return self.results.estimate(f"{AUDIT}/purity_gaps", column, **where)

    @property
    def stability_answer(self) -> str:
        """Are PAT's phrase translations more stable? Both of Purity's measures have a say."""
        gaps = [self.purity_gap("PAT", column) for column in ("suspicious", "distance")]
        words = {gap.word("No, less", "Yes, in this run", "Not detectably") for gap in gaps}
        return f"{words.pop() if len(words) == 1 else 'The two measures disagree'}."

    def worst_case(self, system: str) -> Estimate:
        where = {"system": system, "perturbation": "worst swaps"}
        return self.results.estimate(f"{AUDIT}/worst_case", "bleu_lost", **where)

    def probe(self, system: str, task: str = "BShift") -> Estimate:
        return self.results.probe(PROBE, task, system)

    def untrained_kinds(self, side: str) -> list[str]:
        """The other perturbations where the hardened model loses "more", "less" or "alike"."""
        words = {k: self.gap("hardened", kind=k).word("more", "less", "alike") for k in self.kinds}
        return [kind for kind, word in words.items() if word == side and kind != "swap"]

    @property
    def share_removed(self) -> Estimate:
        """The percentage of the plain model's loss under swaps that hardening removes."""
        plain = self.score("plain").value
        return Estimate(-100 * self.gap("hardened").value / plain) if plain > 0 else Estimate()

    @property
    def slack(self) -> list[Estimate]:
        """By how much BLEU each half of the goal is met: the loss, and the clean score."""
        clean = self.gap("hardened", "bleu", "clean") - Estimate.exact(-CLEAN_COST)
        return [self.score("plain") * SHARE_KEPT - self.score("hardened"), clean]

    @property
    def goal(self) -> str:
        """Judged by the measured values. `slack` says how sure that is."""
        if not all(self.slack):
            return NOT_RUN
        return "met" if all(each.value >= 0 for each in self.slack) else "missed"

    @property
    def best_probe(self) -> str:
        return max(SYSTEMS, key=lambda system: self.probe(system).value)

    @property
    def most_robust(self) -> str:
        return min(SYSTEMS, key=lambda system: self.score(system).value)

    @property
    def prediction(self) -> tuple[Estimate, Estimate]:
        """Pearson's r of BShift with the BLEU lost, and its exact two-sided permutation p-value."""
        x, y = ([f(system).value for system in SYSTEMS] for f in (self.probe, self.score))
        if not np.std(x) * np.std(y) > 0:
            return Estimate(), Estimate()
        r = np.array([np.corrcoef(x, order)[0, 1] for order in permutations(y)])
        return Estimate(r[0]), Estimate(np.mean(abs(r) >= abs(r[0]) - 1e-12))
