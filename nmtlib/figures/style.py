"""The one look of figures and tables. In both, users' text is shown as it is, never interpreted."""

import html
import re
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.figure import Figure

from nmtlib.figures.fonts import add_to_matplotlib

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
HEAT = "cividis"
LONG = 20  # Characters in a cell. Only a column with more wraps, and it keeps some width.


def use_style() -> None:
    """Set seaborn's theme. `$` is a dollar sign: a label that is maths needs `parse_math=True`."""
    settings = {
        "figure.figsize": (7, 3.8),
        "figure.dpi": 110,
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.hspace": 0.06,
        "font.family": ["DejaVu Sans", add_to_matplotlib()],
        "text.parse_math": False,
        "image.cmap": HEAT,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "0.92",
        "legend.frameon": False,
    }
    sns.set_theme("notebook", "whitegrid", PALETTE, font_scale=0.9, rc=settings)


def subplots(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """`plt.subplots` in our style. The figure shows once, when it is a cell's value."""
    use_style()
    figure, axes = plt.subplots(rows, columns, **options)
    plt.close(figure)
    return figure, axes


def escape(text: object) -> str:
    """HTML that shows `text` as it is. MathJax pairs no dollar signs across elements.

    >>> escape("<b> $5")
    '&lt;b&gt; <span>$</span>5'
    """
    return html.escape(str(text)).replace("$", "<span>$</span>")


def mark(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """HTML of `text` with the characters from each `start` up to its `end` highlighted.

    >>> mark("a < b", [(4, 5)])
    'a &lt; <mark>b</mark>'
    """
    parts, done = [], 0
    for start, end in sorted(spans):
        start = max(start, done)
        if end > start:
            parts += [escape(text[done:start]), f"<mark>{escape(text[start:end])}</mark>"]
            done = end
    return "".join(parts) + escape(text[done:])


def _cells(column: pd.Series, digits: int, is_markup: bool) -> list[str]:
    """A column's HTML. Counts stay whole numbers, although a gap has made floats of them."""
    if pd.api.types.is_float_dtype(column) and column.hasnans and (column.dropna() % 1 == 0).all():
        digits = 0

    def shown(value: Any) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if pd.api.types.is_float(value):
            is_visible = value == 0 or abs(value) >= 10**-digits
            return f"{value:.{digits}f}" if is_visible else f"{value:.1g}"
        return value if is_markup else escape(value)

    return [shown(value) for value in column]


def show_table(frame: pd.DataFrame, digits: int = 2, markup: Sequence[str] = ()) -> HTML:
    """A table with whole sentences, for a notebook or the book. A row count is not shown as index.

    The columns named in `markup` hold HTML that came from `escape` or `mark`.
    """
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis([name or "" for name in frame.index.names])
        frame = frame.reset_index(allow_duplicates=True)
    head, columns = "", []
    for label, column in frame.items():
        name = " ".join(map(str, label)) if isinstance(label, tuple) else label
        cells = _cells(column, digits, name in markup)
        style = f"text-align:{'right' if pd.api.types.is_numeric_dtype(column) else 'left'}"
        is_long = max(map(len, cells), default=0) > LONG
        title = re.sub(r"_(?=[a-z]{3})", "_<wbr>", escape(name))  # A long name may wrap.
        head += f'<th style="{style}">{title}</th>'
        style += ";min-width:8em" if is_long else ";white-space:nowrap"
        columns.append([f'<td style="{style}">{cell}</td>' for cell in cells])
    body = "".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
    return HTML(
        '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
        f'<table class="dataframe"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
        "</div>"
    )
