import io

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from nmtlib.figures.style import mark, show_table, subplots

TEXT = r"<script>x</script> & $\notacommand{$ 5"


def cells(table):
    soup = BeautifulSoup(table.data, "html.parser")
    assert not soup.select("script")
    return [[cell.text for cell in row.select("th, td")] for row in soup.select("tr")]


def test_text_in_a_table_stays_text():
    frame = pd.DataFrame({TEXT: [TEXT * 9], "marked": [mark(TEXT, [(0, 8), (4, 9)])]}, index=[TEXT])
    shown = cells(show_table(frame, markup=["marked"]))
    assert shown == [["", TEXT, "marked"], [TEXT, TEXT * 9, TEXT]]


def test_numbers_are_rounded_but_not_to_zero():
    frame = pd.DataFrame({"x": [12.345, 0.001, 0.0, None], "n": [1, 2, 3, 4]})
    assert cells(show_table(frame))[1:] == [
        ["12.35", "1"],
        ["0.001", "2"],
        ["0.00", "3"],
        ["", "4"],
    ]


def test_counts_with_a_gap_stay_whole():
    frame = pd.DataFrame({"layer": [0, 12, None], "test_bleu": [40.0, 41.0, 42.0]})
    shown = [["layer", "test_bleu"], ["0", "40.00"], ["12", "41.00"], ["", "42.00"]]
    assert cells(show_table(frame)) == shown


def test_dollar_signs_in_a_figure_are_not_maths():
    figure, axes = subplots()
    axes.plot([0, 1], label=TEXT)
    label = axes.legend().get_texts()[0]
    figure.savefig(io.BytesIO())  # As maths, the label would raise here.
    assert not label.get_parse_math()


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_is_drawn_without_a_system_font():
    figure, axes = subplots()
    axes.set(title="基于词序扰动", xlabel="繁體 かな 한글")
    figure.savefig(io.BytesIO())  # A missing glyph would warn here.
