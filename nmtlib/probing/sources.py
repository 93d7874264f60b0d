"""Where the tasks' sentences come from: treebanks, raw text and SentEval's files."""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from nmtlib.data.corpus import read_sources
from nmtlib.data.datasets import TREEBANKS, locate, treebank_files
from nmtlib.files import StrPath
from nmtlib.probing.examples import (
    SPLITS,
    STRUCTURAL,
    TASKS,
    Example,
    Task,
    separate,
    split_at_random,
)
from nmtlib.probing.tasks import Sizes, build_task, ready_task
from nmtlib.progress import log
from nmtlib.text.parsers import Parser
from nmtlib.text.reading import iter_lines
from nmtlib.text.treebanks import read_treebank
from nmtlib.text.trees import Sentence

SENTEVAL_FILES = {
    "BShift": "bigram_shift.txt",
    "TreeDepth": "tree_depth.txt",
    "TopConst": "top_constituents.txt",
}
DEPENDENCIES, CONSTITUENTS = "dependency trees", "constituency trees"
_SENTEVAL_SPLITS = {"tr": 0, "va": 1, "te": 2}
_SPLIT_WORDS = {"train": 0, "dev": 1, "val": 1, "valid": 1, "validation": 1, "test": 2}


def treebank_paths(treebank: Sequence[str]) -> list[Path]:
    """Files and folders for names such as "gum", for "DATASET:FILE" and for paths."""
    paths: list[Path] = []
    for name in treebank:
        if name in TREEBANKS:
            paths += [p for kind in ("conllu", "ptb") for p in treebank_files(name, kind).values()]
        else:
            paths.append(locate(name))
    return paths


def read_trees(treebank: Sequence[str], seed: int) -> dict[str, list[list[Sentence]]]:
    """The three splits of each kind of tree.

    Files named as train, dev and test keep their splits. Others are split 7:2:1 at random.
    """
    by_kind: dict[str, dict[str, list[Sentence]]] = defaultdict(lambda: defaultdict(list))
    places: dict[str, int | None] = {}
    for path in treebank_paths(treebank):
        for sentence in read_treebank(path):
            file = sentence.origin.rpartition(", line")[0]
            by_kind[CONSTITUENTS if sentence.tree else DEPENDENCIES][file].append(sentence)
            if file not in places:
                places[file] = _split_of(Path(file), path.expanduser())
    return {kind: _split_files(files, places, seed) for kind, files in by_kind.items()}


def parse_text(
    path: str, parser: Parser, names: Sequence[str], sizes: Sizes, seed: int
) -> dict[str, list[list[Sentence]]]:
    """Splits like those of `read_trees`, from one raw sentence a line, for the tasks in `names`."""
    lines = list(dict.fromkeys(filter(None, map(str.strip, read_sources(locate(path))))))
    if len(lines) * 0.7 < sizes.min_examples:
        raise ValueError(
            f"{path} has {len(lines)} distinct lines, too few to train on min_examples="
            f"{sizes.min_examples} after a 7:2:1 split"
        )
    first = parser.parse(lines[:1])[0]  # Shows which trees this parser gives, before the long work.
    kinds = [DEPENDENCIES] * bool(first.heads) + [CONSTITUENTS] * bool(first.tree)
    for name in names:
        if _kind(name, kinds) not in kinds:
            raise ValueError(f"{name} needs {_kind(name, kinds)}, which this parser does not give")
    sentences = [sentence for sentence in parser.parse(lines) if sentence.words]
    return dict.fromkeys(kinds, split_at_random(sentences, seed))


def read_senteval(path: StrPath) -> list[list[Example]]:
    """The splits of one file of lines such as "tr<TAB>I<TAB>A tokenised sentence ."."""
    splits: list[list[Example]] = [[], [], []]
    spelling: dict[str, str] = {}  # One string for each word saves most of the memory.
    width = 0
    for number, line in enumerate(iter_lines(path), 1):
        fields = [_unquoted(field.strip()) for field in line.rstrip().split("\t")]
        if not any(fields):
            continue
        if len(fields) < 3 or fields[0].lower() not in _SENTEVAL_SPLITS or not fields[1]:
            raise ValueError(
                f"{path}, line {number}: expected tr, va or te, a label and a sentence, "
                "separated by tabs"
            )
        width = width or len(fields)
        if len(fields) != width:
            raise ValueError(f"{path}, line {number}, has {len(fields)} fields, not {width}")
        words = tuple(spelling.setdefault(word, word) for word in fields[-1].split())
        splits[_SENTEVAL_SPLITS[fields[0].lower()]].append(Example(words, fields[1].upper()))
    if width > 3 and all(len(example.words) == 1 for split in splits for example in split):
        raise ValueError(f"{path}: the last field must be the sentence, but holds single words")
    return splits


def _unquoted(field: str) -> str:
    """Undo a spreadsheet's quoting. A tokenised sentence's own quote has a space after it."""
    quoted = field.startswith('"') and re.fullmatch(r'"(?! )([^"]|"")+"', field)
    return field[1:-1].replace('""', '"').strip() if quoted else field


def make_tasks(
    names: Sequence[str] | None,
    trees: dict[str, list[list[Sentence]]],
    sizes: Sizes,
    seed: int = 1,
    senteval: str | None = None,
) -> list[Task]:
    """The named tasks or, for None, all that the kinds of data allow.

    With `senteval`, a folder of its files, the sentence tasks are read instead of built.
    """
    tasks = []
    for name in dict.fromkeys(names or TASKS):
        kind = _kind(name, trees)
        if senteval and name in SENTEVAL_FILES:
            file = locate(senteval) / SENTEVAL_FILES[name]
            if file.is_file():
                splits = separate(read_senteval(file), seed)
                tasks.append(replace(ready_task(name, splits, sizes), source=file.name))
                continue
            lacking = f"{name} needs the file {file}"
        elif kind in trees:
            tasks.append(replace(build_task(name, trees[kind], sizes, seed), source=kind))
            continue
        else:
            lacking = f"{name} needs {kind}, and the data has none"
        if names:
            raise ValueError(f"{lacking}. Add the data or leave {name} out of tasks")
        log.warning("%s, so it is left out", lacking)
    if not tasks:
        raise ValueError(f"The data allows none of the tasks: {lacking}")
    return tasks


def describe_tasks(tasks: Sequence[Task]) -> pd.DataFrame:
    return pd.DataFrame(
        {"task": task.name, "source": task.source}
        | {split: len(getattr(task, split)) for split in SPLITS}
        | {"classes": "  ".join(sorted(task.classes, key=lambda name: name.zfill(3)))}
        for task in tasks
    )


def _kind(name: str, available: Container[str]) -> str:
    """The kind of tree that a task is built from. BShift takes the words of either."""
    by_heads = name in STRUCTURAL or (name == "BShift" and DEPENDENCIES in available)
    return DEPENDENCIES if by_heads else CONSTITUENTS


def _split_files(
    files: dict[str, list[Sentence]], all_places: dict[str, int | None], seed: int
) -> list[list[Sentence]]:
    places = {file: all_places[file] for file in files}
    named = set(places.values()) - {None}
    if len(named) < 2:
        log.info("The treebank's files name no splits, so its sentences are split 7:2:1")
        return split_at_random([s for sentences in files.values() for s in sentences], seed)
    if unnamed := [file for file, place in places.items() if place is None]:
        raise ValueError(
            f"Some treebank files are named for their split, but {unnamed[0]} is not. "
            "Put train, dev or test in its name, or leave it out"
        )
    splits: list[list[Sentence]] = [[], [], []]
    for file, place in places.items():
        splits[place or 0] += files[file]
    if len(named) == 2:
        raise ValueError(
            f"The treebank's files are named for their splits, but none for the "
            f"{SPLITS[splits.index([])]} split. Add it, or name one file to have it split 7:2:1"
        )
    return separate(splits, seed)


def _split_of(file: Path, given: Path) -> int | None:
    """By the file's name, as in en_ewt-ud-dev.conllu, or else by the nearest folder named just so,
    as in train/02/wsj_0201.mrg. Folders above a `given` one do not count.
    """
    folders = file.parent.parts[-max(len(file.parts) - len(given.parts), 1) :]
    words = [*map(str.lower, folders), *re.findall("[a-z]+", file.name.lower())]
    return next((_SPLIT_WORDS[word] for word in reversed(words) if word in _SPLIT_WORDS), None)
