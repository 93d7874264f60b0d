"""What the tables of several runs say, in sentences."""

from collections.abc import Iterator

import pandas as pd

from nmtlib.attacks.findings import attack_findings
from nmtlib.figures.probes import last_layer_scores
from nmtlib.studies.comparison import FinishedRun


def _scored(row: pd.Series) -> str:
    ends = "" if pd.isna(row["low"]) else f" [{row['low']:.1f}, {row['high']:.1f}]"
    return f"{row['encoder']} at {row['score']:.1f}{ends}"


def probe_findings(scores: pd.DataFrame) -> Iterator[str]:
    """For each task at the last layer: the best encoder, the controls, and what masking costs."""
    for task, rows in last_layer_scores(scores).groupby("task", sort=False):
        rows = rows.dropna(subset="score").sort_values("score", ascending=False)
        encoders, controls = rows[rows["control"] == ""], rows[rows["control"] != ""]
        if encoders.empty:
            continue
        sentence = f"On {task}, the highest score is that of {_scored(encoders.iloc[0])}."
        if len(controls):
            clear = encoders.loc[encoders["low"] > controls.iloc[0]["high"], "encoder"]
            sentence += (
                f" The best control is {_scored(controls.iloc[0])}. Encoders whose interval lies "
                f"above its interval: {', '.join(clear) or 'none'}."
            )
        yield sentence
        score = encoders.set_index("encoder")["score"]
        masked = [
            f"{name} scores {score[name] - score[whole]:+.1f} against {whole}"
            for name in score.index
            if name.endswith(" masked)") and (whole := name.rpartition(" (")[0]) in score
        ]
        if masked:
            yield f"On {task}, {'; '.join(masked)}."


def _training_findings(run: FinishedRun) -> Iterator[str]:
    history = run.tables["history"].dropna(subset="valid_bleu")
    if len(history):
        best = history.loc[history["valid_bleu"].idxmax()]
        test = run.metrics.get("test_bleu")
        yield (
            f"With greedy search, validation BLEU peaks at {best['valid_bleu']:.1f}, after "
            f"{best['update']:,.0f} of {history['update'].max():,.0f} updates."
            + ("" if test is None else f" The saved model scores {test:.1f} BLEU on the test set.")
        )


def findings(runs: list[FinishedRun]) -> pd.DataFrame:
    """The sentences of all runs: run, finding."""
    rows = []
    for run in runs:
        if run.notebook == "attack":
            sentences = attack_findings(run.tables)
        elif run.notebook == "probe":
            sentences = list(probe_findings(run.tables["scores"]))
        else:
            sentences = list(_training_findings(run)) if "history" in run.tables else []
        rows += [(run.label, sentence) for sentence in sentences]
    return pd.DataFrame(rows, columns=["run", "finding"])
