"""How well noun phrases from dependency subtrees match those of constituency trees."""

from pathlib import Path

import pandas as pd

from nmtlib.data.datasets import locate
from nmtlib.tables import write_table
from nmtlib.text.parsers import load_parser, noun_phrases
from nmtlib.text.reading import read_lines
from nmtlib.text.treebanks import read_treebank


def phrases(parser, lines):
    parsed = load_parser(parser, "en").parse(lines)
    found = {(s.origin, s.cut(*span)) for s in parsed for span in noun_phrases(s)}
    return {(line, text) for line, text in found if 3 <= len(text.split()) <= 10}


def row(text, lines, trees, parser):
    wanted, found = phrases(f"trees:{trees}", lines), phrases(parser, lines)
    shared = len(wanted & found)
    return {
        "constituents": text,
        "dependencies": parser,
        "phrases": len(wanted),
        "precision": round(shared / len(found), 3),
        "recall": round(shared / len(wanted), 3),
    }


if __name__ == "__main__":
    gum = [sentence.text for sentence in read_treebank(locate("gum:test.conllu"))]
    sample = read_lines(locate("sample:test.en"))
    rows = [
        row("GUM test, gold", gum, "gum:test.ptb", "trees:gum:test.conllu"),
        row("GUM test, gold", gum, "gum:test.ptb", "spacy:en_core_web_sm"),
        row("sample, model-written", sample, "sample:test.ptb", "spacy:en_core_web_sm"),
    ]
    table = pd.DataFrame(rows)
    write_table(table, Path(__file__).parents[2] / "book/results/noun_phrases.csv")
    print(table.to_string(index=False))
