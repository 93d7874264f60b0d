"""Figures and tables of the `audit` notebook."""

from collections.abc import Iterable, Mapping
from math import ceil

import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib.figure import Figure

from nmtlib.attacks.findings import interval
from nmtlib.audit.texts import CLEAN
from nmtlib.figures.attack import draw_curve, looks_of, with_legend
from nmtlib.figures.purity import side_html
from nmtlib.figures.style import escape, mark, show_table, subplots
from nmtlib.testing.labels import SIDES
from nmtlib.testing.transrepair import differing_words

LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "bleu_lost": "BLEU lost",
    "consistency": "Consistency",
    "unchanged": "Same output (%)",
    "copy_ratio": "Copy ratio (%)",
    "copying_error_rate": "Copying errors (%)",
    "rare_recall": "Rare words found (%)",
    "suspicious": "Suspicious (%)",
    "distance": "Mean distance",
    "worse_by": "Worse by",
}


def perturbation_curves(scores: pd.DataFrame, measure: str) -> Figure | None:
    """A panel for each perturbation, with `measure` against p. All panels share one scale."""
    clean = scores["perturbation"] == CLEAN
    kinds = scores.loc[~clean, "perturbation"].unique()
    if measure not in scores or not len(kinds):
        return None
    rows = ceil(len(kinds) / 4)
    columns = ceil(len(kinds) / rows)
    size = (max(5, 2.1 * columns + 0.6), 2.3 * rows + 0.6)
    figure, axes = subplots(rows, columns, figsize=size, squeeze=False, sharey=True)
    figure.set_layout_engine("constrained", wspace=0.06)
    looks = looks_of(scores["system"])
    for kind, axis in zip(kinds, axes.flat, strict=False):
        for system, line in scores[clean | (scores["perturbation"] == kind)].groupby("system"):
            draw_curve(axis, line, measure, looks[system])
        axis.set(title=kind, xlabel="p")
    for axis in axes.flat[len(kinds) :]:
        axis.set_axis_off()
    for axis in axes[:, 0]:
        axis.set_ylabel(LABELS[measure])
    return with_legend(figure, looks)


def condition_dots(scores: pd.DataFrame, measures: Iterable[str]) -> Figure | None:
    """A panel for each measure, and a row of dots with intervals for each perturbation."""
    measures = [name for name in measures if name in scores]
    if scores.empty or not measures:
        return None
    place = {kind: row for row, kind in enumerate(scores["perturbation"].unique())}
    looks = looks_of(scores["system"])
    size = (max(6, 2.5 * len(measures) + 1.3), 1.2 + len(place) * (0.25 + 0.07 * len(looks)))
    figure, (axes,) = subplots(1, len(measures), figsize=size, squeeze=False, sharey=True)
    offsets = 0.7 * (np.arange(len(looks)) - (len(looks) - 1) / 2) / len(looks)
    for measure, axis in zip(measures, axes, strict=True):
        for (system, look), offset in zip(looks.items(), offsets, strict=True):
            rows = scores[scores["system"] == system]
            height = rows["perturbation"].map(place) + offset
            axis.hlines(height, rows[f"{measure}_low"], rows[f"{measure}_high"], look["color"])
            axis.plot(rows[measure], height, linestyle="", markersize=4, **look)
        axis.set_xlabel(LABELS[measure])
    axes[0].set(yticks=list(place.values()), yticklabels=list(place), ylim=(len(place) - 0.5, -0.5))
    return with_legend(figure, looks)


def show_measures(table: pd.DataFrame, keys: list[str], measures: Iterable[str]) -> HTML | None:
    """The columns `keys`, and those of `measures` that there are, as "value [low, high]"."""
    if table.empty:
        return None
    shown = table[keys].map(lambda value: f"{value:.3g}" if isinstance(value, float) else value)
    for name in filter(table.__contains__, measures):
        digits = 2 if name == "distance" else 1
        shown[LABELS[name]] = [interval(row, name, digits) for _, row in table.iterrows()]
    return show_table(shown) if len(shown.columns) > len(keys) else None


def show_by_system(scores: pd.DataFrame, measure: str) -> HTML | None:
    """One measure with a row for each condition and a column for each system."""
    if scores.empty or measure not in scores:
        return None
    cells = scores.assign(text=[interval(row, measure) for _, row in scores.iterrows()])
    cells[LABELS[measure]] = [
        f"{kind}, p = {p:g}" for kind, p in cells[["perturbation", "p"]].values
    ]
    rows = cells.pivot_table("text", LABELS[measure], "system", aggfunc="first", sort=False)
    return show_table(rows)


def marked_changes(before: str, after: str, lang: str) -> tuple[str, str]:
    """HTML of both texts, with the words in which they differ highlighted.

    >>> marked_changes("a big cat", "a bog cat", "en")
    ('a <mark>big</mark> cat', 'a <mark>bog</mark> cat')
    """
    old, new = differing_words(before, after, lang)
    return mark(before, old), mark(after, new)


def show_changes(rows: pd.DataFrame, src_lang: str, tgt_lang: str) -> HTML | None:
    """Each row's clean and perturbed source, above their translations if it has them."""
    shown = []
    for row in rows.to_dict("records"):
        title = [escape(row["perturbation"])]
        sides = marked_changes(row["source"], row["perturbed"], src_lang)
        if "translation" in row:
            title = [escape(row["system"]), *title, f"line {row['line']}"]
            outputs = marked_changes(row["clean_translation"], row["translation"], tgt_lang)
            sides = f"{sides[0]}<br>→ <b>{outputs[0]}</b>", f"{sides[1]}<br>→ <b>{outputs[1]}</b>"
        shown.append(["<br>".join(title), *sides])
    columns = ["case", "clean", "perturbed"]
    return show_table(pd.DataFrame(shown, columns=columns), markup=columns) if shown else None


def show_top_issues(issues: pd.DataFrame, each: int = 3) -> HTML | None:
    """Each system's first Purity issues, with the words to blame highlighted."""
    if issues.empty:
        return None
    top = issues.groupby("system").head(each)
    sides = {side: [side_html(row, side) for row in top.to_dict("records")] for side in SIDES}
    return show_table(top[["system", "line", "score"]].assign(**sides), markup=SIDES)


def show_summary(
    scope: str, verdict: str, findings: Mapping[str, list[str]], not_run: Mapping[str, str]
) -> HTML:
    """The head of the report."""
    parts = [f"<p>{escape(scope)}</p><p><b>{escape(verdict)}</b></p>"]
    lists = [*findings.items(), ("Not run", [f"{part}: {why}" for part, why in not_run.items()])]
    for title, sentences in lists:
        if items := "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences):
            parts.append(f"<p><b>{escape(title)}</b></p><ul>{items}</ul>")
    return HTML(f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>')
