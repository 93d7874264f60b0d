"""Copy a study's scores out of its run folders, to be kept under version control."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nmtlib.files import StrPath, atomic, read_json, write_json
from nmtlib.studies.checking import parameter_class
from nmtlib.studies.runs import read_manifest
from nmtlib.studies.stages import RECORD
from nmtlib.studies.study import Study
from nmtlib.studies.syntax import map_text
from nmtlib.tables import read_table, write_table


def export_results(out: StrPath, target: StrPath) -> list[Path]:
    """Copy each finished stage's metrics, manifest and summary tables to `target/STAGE`.

    Sentences and models stay behind, and absolute paths lose their folders.
    """
    out, target = Path(out).expanduser().resolve(), Path(target).expanduser()
    records = sorted(out.glob(f"*/{RECORD}"))
    folders = [record.parent for record in records if "outputs" in read_json(record)]
    if not folders:
        raise ValueError(f"{out} holds no finished stage of a study")
    if any((target / folder.name / RECORD).exists() for folder in folders):
        raise ValueError(f"{target} holds the runs of a study; export to another folder")
    return [path for folder in folders for path in export_stage(folder, target / folder.name)]


def export_stage(folder: Path, target: Path) -> list[Path]:
    manifest, written = read_manifest(folder), []
    portable = _without_folders(manifest)
    for pattern in parameter_class(manifest["notebook"]).SUMMARIES:
        for old in target.glob(pattern):  # An earlier export's table must not pass for this one's.
            if not (folder / old.name).exists():
                old.unlink()
        for table in sorted(folder.glob(pattern)):
            written.append(target / table.name)
            _copy_table(table, written[-1], portable)
    for name in ("metrics.json", "manifest.json"):
        written.append(target / name)
        write_json(written[-1], map_text(read_json(folder / name), portable))
    return written


def _copy_table(path: Path, target: Path, portable: Callable[[str], str]) -> None:
    """A system that was given no name is called by its path, in the tables too."""
    if b"/" in path.read_bytes():
        table = read_table(path)
        changed = table.map(lambda cell: map_text(cell, portable))
        if not changed.equals(table):
            return write_table(changed, target)
    with atomic(target) as scratch:
        shutil.copyfile(path, scratch)


def included_stages(study: Study) -> dict[str, str]:
    """For each stage of an included study, named `STUDY/STAGE`: the stage that it runs as."""
    pairs = [*((stage, stage.name) for stage in study.stages.values()), *study.twins]
    return {
        f"{stage.prefixes[0]}/{stage.name.removeprefix(f'{stage.prefixes[0]}-')}": runs_as
        for stage, runs_as in pairs
        if stage.prefixes
    }


def _paths_in(value: str) -> list[str]:
    """The absolute paths in a parameter's value. They may hold spaces.

    >>> _paths_in("fairseq:/my runs/a.pt?data=/bin"), _paths_in("cmd:/bin/mt --in='/a b/c' d/e")
    (['/my runs/a.pt', '/bin'], ['/bin/mt', '/a b/c'])
    """
    parts = shlex.split(value) if value.startswith("cmd:") else re.split(r"[?&]\w+=", value)
    matches = (re.fullmatch(r"(?:[\w-]+[:=])?(/[^/].*)", part) for part in parts)
    return [match[1] for match in matches if match]


def _without_folders(manifest: dict[str, Any]) -> Callable[[str], str]:
    """A function that shortens the paths in a text. Those of two inputs stay different.

    >>> parameters = {"out_dir": "/runs/a", "systems": ["/v 1/model", "/v 2/model"]}
    >>> short = _without_folders({"parameters": parameters, "inputs": []})
    >>> [short(text) for text in ("/runs/b/model", "/v 2/model is ahead", "table:/x/y", "hf:a/b")]
    ['b/model', 'model #2 is ahead', 'table:y', 'hf:a/b']
    """
    root, paths = f"{Path(manifest['parameters']['out_dir']).parent}/", list[str]()
    given = [manifest["parameters"], manifest["inputs"]]
    map_text(given, lambda value: paths.extend(_paths_in(value)))
    short, times = {root: ""}, Counter[str]()
    for path in dict.fromkeys(paths):
        if not path.startswith(root):
            times[name := Path(path).name] += 1
            short[path] = name if times[name] == 1 else f"{name} #{times[name]}"
    known = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\s:=,('\"])(?:{known}|/(?!/)\S*/)")
    return lambda text: pattern.sub(lambda match: short.get(match[0], ""), text)
