"""A study file: which notebooks run, with which parameters, on whose outputs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nmtlib.files import StrPath
from nmtlib.studies import bundled
from nmtlib.studies.checking import parameter_class
from nmtlib.studies.entries import Stage, check_name, read_stages
from nmtlib.studies.sweeps import Axes
from nmtlib.studies.syntax import REFERENCE, as_mapping, map_text, parse_yaml, unknown
from nmtlib.text.reading import read_symbols

FORMAT_VERSION = 1
KEYS = ("format_version", "title", "description", "note", "findings", "include", "slurm", "stages")


@dataclass
class Study:
    title: str
    description: str
    note: str  # Shown at the head of every chapter.
    stages: dict[str, Stage]
    slurm: dict[str, Any] = field(default_factory=dict)
    # Included stages that are not run, each with the name of the equal one that stands for it.
    twins: list[tuple[Stage, str]] = field(default_factory=list)
    findings: str = ""  # Whose tables the findings at the head of the book are drawn from.

    def select(self, name: str) -> list[str]:
        """The stages that a name stands for: one, a sweep, an included study or `*`."""
        pairs = [*((stage, stage.name) for stage in self.stages.values()), *self.twins]
        exact = [run for stage, run in pairs if name == stage.name]
        found = exact or [run for s, run in pairs if name in ("*", s.entry, *s.prefixes)]
        if not found:
            known = [each for s, _ in pairs for each in (s.entry, s.name, *s.prefixes)]
            raise ValueError(unknown("stage", name, dict.fromkeys(known)))
        return found

    def with_needs(self, names: Iterable[str]) -> list[str]:
        """The named stages and all that they build on, in the order of the file."""
        wanted = {each for name in names for each in self.select(name)}
        for stage in reversed(self.stages.values()):
            if stage.name in wanted:
                wanted.update(stage.needs)
        return [name for name in self.stages if name in wanted]


def load_study(name: StrPath, settings: Iterable[str] = ()) -> Study:
    """Read a study file or a bundled study, and apply settings such as `train.seed=2`."""
    study = _read([_find(name)], settings)
    _merge_twins(study)
    return study


def _find(name: StrPath) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    if str(name) not in bundled.study_names():
        hint = unknown("study", name, bundled.study_names())
        raise ValueError(f"there is no file {name}" if path.suffix else hint)
    return (bundled.STUDIES / f"{name}.yaml").resolve()


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _read(chain: list[Path], settings: Iterable[str] = ()) -> Study:
    """The last file of `chain`, in which each file includes the next."""
    path = chain[-1]
    content = as_mapping(parse_yaml("\n".join(read_symbols(path)), str(path)), str(path), KEYS)
    if content.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"{path} has a format_version other than {FORMAT_VERSION}")
    stages = _included(content.get("include") or [], chain)
    sweeps: dict[str, Axes] = {}
    for key, entry in as_mapping(content.get("stages"), f"{path}: stages").items():
        with _within(f"stage '{key}'"):
            stages += read_stages(str(key), entry, path, sweeps)
    if not stages:
        raise ValueError(f"{path} has no stages")
    title, description, note = (str(content.get(k) or "") for k in ("title", "description", "note"))
    slurm = as_mapping(content.get("slurm"), f"{path}: slurm")
    study = Study(title or path.stem, description, note, {}, slurm)
    study.findings = str(content.get("findings") or "")
    if study.findings not in ("", "shipped", "own"):
        raise ValueError(f"{path}: findings is 'shipped' or 'own', not '{study.findings}'")
    for stage in stages:
        if study.stages.setdefault(stage.name, stage) is not stage:
            raise ValueError(f"{path} has two stages named '{stage.name}'")
    for setting in settings:
        _apply(setting, study)
    earlier: set[str] = set()
    for stage in stages:
        with _within(f"stage '{stage.name}'"):
            if "out_dir" in stage.parameters:
                raise ValueError("out_dir is set by --out, not by a study")
            stage.resolve(study.stages, earlier)
        earlier.add(stage.name)
    return study


def _included(include: Any, chain: list[Path]) -> list[Stage]:
    names = include if isinstance(include, list | dict) else [include]
    pairs = names.items() if isinstance(names, dict) else [(Path(str(n)).stem, n) for n in names]
    stages = []
    for prefix, name in ((str(prefix), str(name)) for prefix, name in pairs):
        with _within(f"include '{name}'"):
            check_name(prefix)
            # A file beside the including one comes before a bundled study of that name.
            near = [chain[-1].parent / Path(each).expanduser() for each in (name, f"{name}.yaml")]
            near = [each for each in near if each.is_file() and each.resolve() != chain[-1]]
            path = _find(near[0] if near else name)
            if path in chain:
                raise ValueError("a study cannot include itself")
            study = _read([*chain, path])
        for stage in study.stages.values():
            stage.redirect(f"{prefix}-{{}}".format)
            moved = replace(stage, name=f"{prefix}-{stage.name}", entry=f"{prefix}-{stage.entry}")
            moved.prefixes = (prefix, *(f"{prefix}-{each}" for each in stage.prefixes))
            moved.note = stage.note or study.note
            moved.slurm = study.slurm | stage.slurm
            stages.append(moved)
    return stages


def _merge_twins(study: Study) -> None:
    """A stage that two included studies have in common runs once."""
    instead: dict[str, str] = {}
    seen: list[tuple[Stage, str]] = []
    for stage in list(study.stages.values()):
        stage.redirect(lambda name: instead.get(name, name))
        if stage.prefixes:
            values = repr([stage.path, sorted((stage.values(Path()) | {"out_dir": ""}).items())])
            same = [s for s, theirs in seen if theirs == values and s.prefixes != stage.prefixes]
            if same:
                instead[stage.name] = same[0].name
                study.twins.append((study.stages.pop(stage.name), same[0].name))
            else:
                seen.append((stage, values))


def _apply(setting: str, study: Study) -> None:
    target, equals, text = setting.partition("=")
    name, _, parameter = target.strip().rpartition(".")
    if not (equals and parameter) or (not name and len(study.stages) > 1):
        raise ValueError(f"--set takes stage.parameter=value, not '{setting}'")
    with _within(f"--set {setting}"):
        named = [study.stages[each] for each in study.select(name or "*")]
        known = {key for stage in named for key in parameter_class(stage.notebook).model_fields}
        if parameter not in known:
            raise ValueError(unknown("parameter", parameter, sorted(known)))
    value: Any = text  # Single values are converted by their declared type.
    if text.startswith(("[", "{")):
        masked = REFERENCE.sub(r"$<\1>", text)  # Within brackets, YAML would trip over the braces.
        parsed = parse_yaml(masked, f"--set {target}")
        value = map_text(parsed, lambda item: re.sub(r"\$<([^>]*)>", r"${\1}", item))
    for stage in named:
        if parameter in stage.labels and name != stage.name:
            if name == "*":  # The members of a sweep would all become the same.
                continue
            raise ValueError(f"--set {setting}: {stage.entry} sweeps it; name one of its members")
        if parameter in parameter_class(stage.notebook).model_fields:
            stage.parameters[parameter] = value
            if parameter in stage.swept:
                stage.swept[parameter] = value
