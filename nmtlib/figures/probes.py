"""Figures of the probes. The first two need only the table in a probe run's scores.csv."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Arc

from nmtlib.figures.style import PALETTE, subplots
from nmtlib.probing.examples import STRUCTURAL, TASKS

Edges = Sequence[tuple[int, int]]
DASHES = {"": "-", "untrained": "--", "position": "-.", "majority": ":"}


def last_layer_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """For each encoder and task, the row of the highest layer probed. Controls come last."""
    scores = _tidy(scores)
    top = scores.sort_values("layer", kind="stable").drop_duplicates(
        ["encoder", "task"], keep="last"
    )
    kinds = list(DASHES)
    return top.sort_index().sort_values("control", key=lambda c: c.map(kinds.index), kind="stable")


def task_heatmap(scores: pd.DataFrame) -> Figure:
    """Encoders by tasks at the highest layer probed, coloured within each task's own range."""
    top = last_layer_scores(scores)
    top["cell"] = [
        f"{row.score:.1f}" + ("" if pd.isna(row.low) else f"\n{row.low:.1f} – {row.high:.1f}")
        for row in top.itertuples()
    ]
    order = {"index": top["encoder"].unique(), "columns": _tasks(top)}
    values, cells = (
        top.pivot(index="encoder", columns="task", values=column).reindex(**order)
        for column in ("score", "cell")
    )
    shades = (values - values.min()) / (values.max() - values.min()).replace(0, 1)
    width = 1.15 * values.shape[1] + 0.08 * max(map(len, values.index)) + 0.5
    figure, axes = subplots(figsize=(width, 0.5 * len(values) + 0.8))
    sns.heatmap(
        shades,
        annot=cells.fillna(""),
        annot_kws={"size": 8, "color": "black"},
        fmt="",
        cmap=sns.light_palette(PALETTE[5], as_cmap=True),  # Pale enough to write on.
        vmin=0,
        vmax=1,
        cbar=False,
        linewidths=1,
        xticklabels=[f"{task}\n{_metric(task)}" for task in values],
        yticklabels=True,
        ax=axes,
    )
    axes.set(xlabel="", ylabel="")
    axes.grid(False)
    axes.xaxis.tick_top()
    axes.tick_params(length=0, rotation=0)
    return figure


def score_by_layer(scores: pd.DataFrame) -> Figure:
    """A panel for each task: a curve for each encoder, and a level for each wordless control."""
    scores = _tidy(scores)
    tasks = _tasks(scores)
    trained = list(scores.loc[scores["control"] == "", "encoder"].unique())
    columns = min(len(tasks), 3)
    rows = -(-len(tasks) // columns)
    size = (max(3.2 * columns, 6.5), 2.8 * rows + 0.8)
    figure, grid = subplots(rows, columns, figsize=size, squeeze=False)
    legend = {}
    for axes, task in zip(grid.flat, tasks, strict=False):
        for name, curve in scores[scores["task"] == task].groupby("encoder", sort=False):
            curve, dashes = curve.sort_values("layer"), DASHES[curve["control"].iloc[0]]
            if curve["layer"].isna().all():
                legend[name] = axes.axhline(curve["score"].iloc[0], color="0.4", linestyle=dashes)
                continue
            base = str(name).removesuffix(" (untrained)")  # A control takes its encoder's colour.
            colour = PALETTE[trained.index(base) % len(PALETTE)] if base in trained else "0.4"
            face = colour if dashes == "-" else "white"
            style = {"color": colour, "linestyle": dashes, "marker": "o", "markerfacecolor": face}
            (legend[name],) = axes.plot(curve["layer"], curve["score"], markersize=4, **style)
            axes.vlines(curve["layer"], curve["low"], curve["high"], color=colour, alpha=0.4)
        layers = sorted(scores["layer"].dropna().unique().astype(int))
        ticks = layers[:: 1 + len(layers) // 14]
        axes.set(title=task, xlabel="Layer", ylabel=f"{_metric(task)} (%)", xticks=ticks)
    for axes in grid.flat[len(tasks) :]:
        axes.set_visible(False)
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=max(columns, 2))
    return figure


def tree_over_gold(words: Sequence[str], gold: Edges, predicted: Edges, title: str = "") -> Figure:
    """Predicted edges arch over the words, and gold edges hang below them."""
    widths = np.array([len(word) + 2.5 for word in words])
    places = widths.cumsum() - widths / 2
    figure, axes = subplots(figsize=(min(0.11 * widths.sum() + 1.2, 14), 3))
    for word, place in zip(words, places, strict=True):
        axes.text(place, 0, word, ha="center", va="center")
    longest = max((j - i for i, j in [*gold, *predicted]), default=1)
    for side, edges in ((1, predicted), (-1, gold)):
        for i, j in edges:
            wrong = (i, j) not in gold
            arc = Arc(
                ((places[i] + places[j]) / 2, 0.13 * side),
                places[j] - places[i],
                2 * ((j - i) / longest) ** 0.7,
                theta1=90 - 90 * side,
                theta2=270 - 90 * side,
                color="black" if side < 0 else PALETTE[wrong],
                linestyle="--" if wrong else "-",
                linewidth=1.4,
            )
            axes.add_patch(arc)
    axes.set(xlim=(0, widths.sum()), ylim=(-1.2, 1.2), title=title, xticks=[])
    axes.set_yticks([-0.6, 0.6], ["gold", "predicted"])
    axes.grid(False)
    axes.set_frame_on(False)
    return figure


def _tidy(scores: pd.DataFrame) -> pd.DataFrame:
    """Plain types, whether the table is fresh or read from a file with only the main columns."""
    columns = [*dict.fromkeys([*scores, "low", "high", "control"])]
    table = scores.reindex(columns=columns).reset_index(drop=True)
    table["control"] = table["control"].astype(object).where(table["control"].notna(), "")
    return table.astype({"encoder": str} | dict.fromkeys(["layer", "score", "low", "high"], float))


def _tasks(scores: pd.DataFrame) -> list[str]:
    return [task for task in TASKS if task in set(scores["task"])]


def _metric(task: str) -> str:
    return "Spearman" if task in STRUCTURAL else "Accuracy"
