"""A stage's folder: what was run in it, and whether that finished. No result is ever deleted."""

import fnmatch
import os
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from nmtlib.files import read_json, write_json
from nmtlib.studies.parameters.base import Parameters

FORMAT_VERSION = 1
RECORD = "stage.json"
EXECUTED = "notebook.ipynb"


def _manifest_last(names: Iterable[str]) -> list[str]:
    """It says that a folder is complete, so it is the first to go and the last to come."""
    return sorted(names, key=lambda name: name == "manifest.json")


class StageFolder:
    """`DIR/STAGE`. Its record holds the `key` of the parameters and inputs, what the stage `found`
    in the folder, and, once it has finished, the `outputs` that it added."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def record(self) -> dict[str, Any]:
        """Empty if nothing has run here. A folder that is someone else's is refused."""
        if (self.path / RECORD).exists():
            record = read_json(self.path / RECORD)
            if record.get("format_version") != FORMAT_VERSION:
                raise ValueError(f"{self.path} was written by another version of nmtlib")
            return record
        if self.path.is_file() or self._names():
            raise ValueError(
                f"{self.path} was not made by a study; move it, or choose another --out"
            )
        return {}

    def is_finished(self, key: str) -> bool:
        """Checkpoints and other working files may have been cleared away, but no result."""
        record = self.record()
        if record.get("key") != key or "outputs" not in record:
            return False
        results = [n for n in record["outputs"] if n.endswith((".csv", ".json", ".ipynb", "model"))]
        return all((self.path / name).exists() for name in results)

    def switch_to(self, key: str, params: Parameters, redo: str | None = None) -> Path | None:
        """Make this the folder of `key`, and return where the outputs of another key were moved.

        Outputs that `key` had before come back, except at a `redo` that the folder has not seen.
        Users' own files stay where they are.
        """
        self._settle()
        record = self.record()
        afresh = redo not in (None, record.get("redo"))
        if record.get("key") == key and not afresh:
            return None
        moving = set(self._outputs(record)) - self._matching(params.KEEPS + params.CACHES)
        if afresh or record.get("version", params.VERSION) != params.VERSION:
            moving |= self._matching(params.CACHES)
        found = [name for name in self._names() if name not in moving]
        new = {"format_version": FORMAT_VERSION, "version": params.VERSION, "key": key}
        aside, plan = None, dict[str, Any]()
        if moving:
            places = (self._place(record["key"], number) for number in count(1))
            aside = next(place for place in places if not place.exists())
            plan["out"] = {"place": aside.name, "names": sorted(moving), "record": record}
        earlier = [*self.path.parent.glob(f"previous/{self.path.name}-{key}-*/{RECORD}")]
        if earlier and not afresh:
            place = StageFolder(max(earlier, key=lambda path: path.stat().st_mtime).parent)
            if set(place._names()).isdisjoint(found):
                new, plan["back"] = place.record(), place.path.name
        new |= {"found": found} | ({"redo": redo} if redo else {})
        write_json(
            self.path / RECORD, {"format_version": FORMAT_VERSION, "plan": plan, "then": new}
        )
        self._settle()
        return aside

    def _settle(self) -> None:
        """Make the moves that the record plans. After a kill, this takes up where it ended."""
        record, previous = self.record(), self.path.parent / "previous"
        if "plan" not in record:
            return
        plan = record["plan"]
        if out := plan.pop("out", None):
            write_json(previous / out["place"] / RECORD, out["record"])
            for name in reversed(_manifest_last(set(out["names"]).intersection(self._names()))):
                (self.path / name).rename(previous / out["place"] / name)
            write_json(self.path / RECORD, record)
        if "back" in plan:
            place = previous / plan["back"]
            for name in _manifest_last(StageFolder(place)._names()):
                (place / name).rename(self.path / name)
            (place / RECORD).unlink(missing_ok=True)
        write_json(self.path / RECORD, record["then"])

    def start(self) -> None:
        record = self.record()
        if "outputs" in record:
            record["found"] = [name for name in self._names() if name not in record["outputs"]]
            del record["outputs"]
            write_json(self.path / RECORD, record)
        (self.path / "manifest.json").unlink(missing_ok=True)  # It would say that all is complete.

    def finish(self) -> None:
        record = self.record()
        with (self.path / EXECUTED).open("rb+") as file:  # Papermill does not.
            os.fsync(file.fileno())
        write_json(self.path / RECORD, record | {"outputs": self._outputs(record)})

    def _place(self, key: str, number: int) -> Path:
        return self.path.parent / "previous" / f"{self.path.name}-{key}-{number}"

    def _names(self) -> list[str]:
        return sorted(path.name for path in self.path.glob("[!.]*") if path.name != RECORD)

    def _matching(self, patterns: Sequence[str]) -> set[str]:
        return {name for pattern in patterns for name in fnmatch.filter(self._names(), pattern)}

    def _outputs(self, record: dict[str, Any]) -> list[str]:
        if "outputs" in record:
            return [name for name in self._names() if name in record["outputs"]]
        return [name for name in self._names() if name not in record["found"]]
