"""From reviewers' corrections to a repaired translator, and whether the repair worked."""

from collections.abc import Mapping

import pandas as pd

from nmtlib.progress import log
from nmtlib.scoring.bootstrap import estimate, resampled_sums
from nmtlib.scoring.surface import bleu
from nmtlib.testing.labels import translation_id, translations_of
from nmtlib.testing.merging import Review
from nmtlib.text.languages import lower
from nmtlib.text.translating import Translator
from nmtlib.text.words import split_words


def corrections_for(judged: pd.DataFrame, review: Review) -> pd.DataFrame:
    """`source`, `before` and the corrected `translation`, for the texts of this run.

    A correction outlasts the translation that it was made for, until a new one is labelled right.
    """
    labels, rows = review.labels, []
    fixes = labels[labels["correction"] != ""]
    by_id = fixes["correction"].to_dict()
    by_source = dict(zip(fixes["source"].map(str.strip), fixes["correction"], strict=True))
    right = set(labels.index[labels["verdict"] == "right"])
    for row in translations_of(judged.assign(issue=0)).itertuples():
        if row.id in by_id:
            rows.append((row.source, row.translation, by_id[row.id]))
        elif row.source in by_source and row.id not in right:
            rows.append((row.source, row.translation, by_source[row.source]))
    if len(rows) < len(fixes):
        log.warning("%d corrections do not apply to this run", len(fixes) - len(rows))
    return pd.DataFrame(rows, columns=["source", "before", "translation"])


def held_out(
    sources: list[str], references: list[str], corrected: list[str], size: int
) -> tuple[dict[str, str], dict[str, str]]:
    """Up to `size` pairs to validate on and as many to test on; no source is in two places."""
    tuned = {text.strip() for text in corrected}
    pairs = {s.strip(): r for s, r in zip(sources, references, strict=True) if r.strip()}
    usable = [(source, pairs[source]) for source in pairs if source and source not in tuned]
    if len(usable) < 2:
        raise ValueError("repair needs at least two held-out pairs that are not being corrected")
    half = len(usable) // 2
    step = max(1, half // size)  # Spread over the file, since its lines come in documents.
    return dict(usable[:half:step][:size]), dict(usable[half::step][:size])


def check_fixes(corrections: pd.DataFrame, repaired: Translator, review: Review) -> pd.DataFrame:
    """Add `after`, and `fixed`: it has the words of the correction, or is labelled right."""

    def words(text: str) -> list[str]:  # A phrase may start with a capital or not.
        return split_words(lower(text[:1], repaired.tgt_lang) + text[1:], repaired.tgt_lang)

    table = corrections.assign(after=repaired.translate(corrections["source"]))
    verdict = review.labels["verdict"].to_dict()
    fixed = [
        words(row.after) == words(row.translation)
        or verdict.get(translation_id(row.source, row.after)) == "right"
        for row in table.itertuples()
    ]
    return table.assign(fixed=fixed)


def bleu_change(
    before: Translator, after: Translator, test: Mapping[str, str], seed: int = 0
) -> dict[str, float]:
    """Held-out BLEU before and after, with a paired 95% interval for the change."""
    sources, references = list(test), list(test.values())
    scores = [bleu(t.translate(sources), references, t.tgt_lang) for t in (before, after)]
    old, new = resampled_sums([score.statistics for score in scores], seed=seed)
    _, low, high = estimate(scores[1].formula(new) - scores[0].formula(old))
    found = {"bleu_before": scores[0].score, "bleu_after": scores[1].score}
    return found | {"change_low": low, "change_high": high, "held_out_lines": len(test)}
