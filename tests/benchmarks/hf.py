"""`hf:google-t5/t5-small` beside transformers' `generate` on sorted batches, with beam 4.

Usage: hf.py [LINES [REPEATS]]. Loading the model is timed on neither side.
"""

import sys
from functools import partial

from _script import MODEL, load_t5
from harness import first_lines, race, row, same_lines, save

import nmtlib

# Options, goal, and the share of lines that must be the peer's. Other families run on CTranslate2.
CASES = {
    "float32": ("precision=float32", 4, 0.99),
    "int8": ("precision=int8", 8, 0),
    "float32 on CTranslate2": ("engine=ctranslate2", None, 0.99),
}


def ours(lines, options):
    translator = nmtlib.load_translator(f"hf:{MODEL}?{options}", "en", "de", "cpu")
    return lambda: translator.translate(lines)


def peer(lines):
    return partial(load_t5(), lines)


def measure(name, lines, repeats):
    sides = [partial(ours, lines, options) for options, *_ in CASES.values()]
    *results, theirs = race([*sides, partial(peer, lines)], repeats)
    for (precision, (_, goal, least)), our in zip(CASES.items(), results, strict=True):
        case = f"t5-small, beam 4, {precision}, {len(lines)} lines of {name}"
        agreement = same_lines(our.output, theirs.output, least)
        yield row(case, our, theirs, "transformers generate", agreement, goal)


def main(size=128, repeats=3):
    news, captions = first_lines("ntrex:en", size), first_lines("multi30k:test.en", size)
    inputs = ("news", news), ("captions", captions), ("captions", captions[-size // 16 :])
    save("hf", [found for name, lines in inputs for found in measure(name, lines, repeats)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
