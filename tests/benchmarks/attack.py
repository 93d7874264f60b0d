"""The whole attack notebook on t5-small, against a script (`_script.py`). Start-up is timed.

Usage: attack.py [LINES [REPEATS]]; 1,000 lines take the script a quarter of an hour. It computes
only the four corpus scores for each p, while the notebook adds intervals, analyses and figures.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from _script import SCORER
from harness import ROOT, compare, first_lines, run_program, save

from nmtlib.perturbations.swap import swap_lines
from nmtlib.tables import read_table

GRID, SEED = (0, 0.1, 0.2, 0.3, 0.4, 0.5), 1
FILES = {"source": "multi30k:test.en", "reference": "multi30k:test.de"}
TOLERANCE = {"bleu": 0.5, "chrf": 0.5, "bertscore": 0.2, "source_bertscore": 0.1}  # Of 100.


def ours(scratch, size):
    settings = FILES | {"max_lines": size, "probabilities": GRID, "seed": SEED, "device": "cpu"}
    settings |= {"source_scorer": SCORER, "target_scorer": SCORER}

    def run():
        out = Path(tempfile.mkdtemp(dir=scratch))
        notebooks = ROOT / "notebooks" / "attack.ipynb", scratch / "attack.ipynb"
        parameters = json.dumps(settings | {"out_dir": str(out)})
        run_program(sys.executable, "-m", "papermill", *notebooks, "-y", parameters)
        moved = read_table(out / "sentences.csv").groupby("p")["source_bertscore"].mean()
        return read_table(out / "scores.csv").assign(source_bertscore=moved.to_numpy())

    return run


def peer(scratch, size):
    sources, references = (first_lines(name, size) for name in FILES.values())
    swapped = [[line.text for line in swap_lines(sources, "en", p, SEED)] for p in GRID]
    grid, scores = scratch / "grid.json", scratch / "scores.json"
    grid.write_text(json.dumps({"sources": sources, "references": references, "swapped": swapped}))

    def run():
        run_program(sys.executable, Path(__file__).with_name("_script.py"), grid, scores)
        return pd.read_json(scores)

    return run


def agree(our, their):
    gaps = (our[list(TOLERANCE)] - their).abs().max()
    assert (gaps < pd.Series(TOLERANCE)[gaps.index]).all(), gaps
    return f"every corpus score within {gaps.max():.2f} of 100"


def main(size=200, repeats=1):
    with tempfile.TemporaryDirectory() as scratch:
        case = f"attack notebook, t5-small, {size:,} captions, {len(GRID)} values of p"
        sides = (partial(side, Path(scratch), size) for side in (ours, peer))
        name = "a script on transformers, bert-score and sacrebleu"
        save("attack", [compare(case, *sides, name, agree, repeats, goal=4)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
