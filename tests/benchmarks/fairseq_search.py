"""Beam 5 with the weights of a real fairseq model, against `fairseq-generate` and CTranslate2.

Usage: fairseq_search.py [LINES [REPEATS]]. Loading is timed on no side. fairseq's time is the one
that it reports, for its search alone; the others' includes subwords. The last row times whole
programs, with their start-up. On the captions, 99.5% of the lines must be fairseq's.
"""

import argparse
import logging
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import ROOT, THREADS, Timed, first_lines, race, row, run_program, same_lines, save

from nmtlib.text.reading import read_lines, write_lines

FOLDER = ROOT.parent / "shared" / "fairseq-baseline"
CHECKPOINT = FOLDER / "checkpoint.pt"
SEARCH = "--cpu --beam 5 --batch-size 128 --max-len-a 3 --max-len-b 20 --num-workers 0"
# Under torch 2.6 and later, fairseq cannot read its own checkpoints without this.
GENERATE = """import argparse, torch; from fairseq_cli.generate import cli_main
torch.serialization.add_safe_globals([argparse.Namespace]); cli_main()"""
TRANSLATE = """import sys, nmtlib
print(*nmtlib.load_model(sys.argv[1], "cpu", beam=5).translate(nmtlib.read_lines(sys.argv[2])),
      sep="\\n", file=open(sys.argv[3], "w", encoding="utf-8"))"""


def cutter():
    import sentencepiece

    return sentencepiece.SentencePieceProcessor(str(FOLDER / "sentencepiece.model"))


def write_inputs(folder, lines):
    """The lines as text, and as pieces in a data folder of fairseq's."""
    folder.mkdir()
    write_lines(folder / "source.txt", lines)
    write_lines(folder / "test.en-de.en", map(" ".join, cutter().encode(lines, out_type=str)))
    for lang in ("en", "de"):
        shutil.copyfile(FOLDER / f"dict.{lang}.txt", folder / f"dict.{lang}.txt")
    return folder


def flags(folder):
    data = [folder, "-s", "en", "-t", "de", "--dataset-impl", "raw", "--results-path", folder]
    return [*map(str, data), "--path", str(CHECKPOINT), *SEARCH.split()]


def generated(folder):
    rows = [line.split("\t") for line in read_lines(folder / "generate-test.txt")]
    found = {int(cells[0][2:]): cells[2].split() for cells in rows if cells[0].startswith("H-")}
    return [cutter().decode(found[number]) for number in sorted(found)]


def ours(folder):
    import nmtlib

    model = nmtlib.load_model(f"fairseq:{CHECKPOINT}", "cpu", beam=5)
    lines = read_lines(folder / "source.txt")
    return lambda: model.translate(lines)


def fairseq(folder):
    import torch
    from fairseq_cli.generate import cli_main

    torch.serialization.add_safe_globals([argparse.Namespace])
    sys.argv, records = ["fairseq-generate", *flags(folder)], []
    logging.basicConfig(level="INFO", handlers=[logging.NullHandler()])
    logging.getLogger("fairseq_cli.generate").addFilter(records.append)

    def generate():
        cli_main()
        report = [r.getMessage() for r in records if "sentences/s" in r.getMessage()][-1]
        rate, lines = float(report.rpartition("(")[2].split()[0]), generated(folder)
        return Timed(len(lines) / rate, lines)

    return generate


def ctranslate(folder):
    import ctranslate2
    import torch

    torch.serialization.add_safe_globals([argparse.Namespace])
    converter = ctranslate2.converters.FairseqConverter(str(CHECKPOINT), str(FOLDER), "en", "de")
    translator = ctranslate2.Translator(
        converter.convert(str(folder / "ct2")), inter_threads=THREADS, intra_threads=1
    )
    lines, pieces = read_lines(folder / "source.txt"), cutter()

    def translate():
        sources = pieces.encode(lines, out_type=str)
        results = translator.translate_batch(sources, max_batch_size=32, beam_size=5)
        return [pieces.decode(result.hypotheses[0]) for result in results]

    return translate


def our_program(folder):
    files = folder / "source.txt", folder / "output.txt"

    def run():
        run_program(sys.executable, "-c", TRANSLATE, f"fairseq:{CHECKPOINT}", *files)
        return read_lines(files[1])

    return run


def fairseq_program(folder):
    def run():
        run_program(sys.executable, "-c", GENERATE, *flags(folder))
        return generated(folder)

    return run


def measure(scratch, size, repeats):
    captions = first_lines("multi30k:test.en", size)
    # The model has seen no news, so near ties are common there.
    for name, lines, least in (
        ("captions", captions, 0.995),
        ("captions", captions[: size // 20], 0.95),
        ("news", first_lines("ntrex:en", size // 5), 0.95),
    ):
        case = f"beam 5, {len(lines):,} lines of {name}"
        folder = write_inputs(scratch / case, lines)
        sides = [partial(side, folder) for side in (ours, fairseq, ctranslate)]
        our, theirs, third = race(sides, repeats)
        agreement = same_lines(our.output, theirs.output, least)
        yield row(case, our, theirs, "fairseq-generate", agreement, goal=3)
        yield row(case, our, third, "CTranslate2", same_lines(our.output, third.output))
    folder = write_inputs(scratch / "programs", captions)
    our, theirs = race([partial(side, folder) for side in (our_program, fairseq_program)], 1)
    case = f"beam 5, {size:,} lines of captions, whole program"
    yield row(case, our, theirs, "fairseq-generate", same_lines(our.output, theirs.output, 0.995))


def main(size=1000, repeats=3):
    with tempfile.TemporaryDirectory() as scratch:
        save("fairseq_search", list(measure(Path(scratch), size, repeats)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
