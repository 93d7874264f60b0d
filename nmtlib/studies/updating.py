"""Bring one stage up to date."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from nmtlib.files import fingerprint
from nmtlib.studies import provenance
from nmtlib.studies.bundled import cell_sources
from nmtlib.studies.checking import check_parameters, identify
from nmtlib.studies.entries import Stage
from nmtlib.studies.parameters.base import Parameters
from nmtlib.studies.runs import read_manifest
from nmtlib.studies.stages import EXECUTED, StageFolder
from nmtlib.studies.syntax import map_text

_checking = threading.Lock()  # Checks call users' translators, which need not expect threads.


@dataclass
class Outcome:
    """What became of a stage. It has a `key` if it is up to date."""

    state: str  # "finished", "reused", "failed", "stopped" or "skipped"
    detail: str = ""  # Why it has no key, or else why its own check failed.
    key: str | None = None
    seconds: float = 0.0


@dataclass
class Update:
    """The work on one stage. `keys` are those of the stages that it needs."""

    stage: Stage
    out: Path
    keys: Mapping[str, str]
    redo: str | None = None  # Names a request to start afresh, so that a requeue does not again.

    def parameters_and_key(self) -> tuple[Parameters, str]:
        """The key changes with the version, parameters and inputs, but not if `out` moves."""
        stage = self.stage
        with _checking:
            params, inputs = check_parameters(stage.notebook, stage.values(self.out))
            contents = [item["checksum"] for item in identify(inputs, params)]
        # A parameter left at None counts as absent, so that a new option does not redo old stages.
        values = params.model_dump(mode="json", exclude_none=True)
        # The order of named systems is the order of their tables and colours.
        ordered = {
            name: [[*pair] for pair in value.items()] if isinstance(value, dict) else value
            for name, value in values.items()
        }
        needed = [self.keys[name] for name in stage.needs]
        facts = [stage.notebook, params.VERSION, ordered, contents, needed]
        return params, fingerprint(map_text(facts, lambda text: text.replace(f"{self.out}/", "")))

    def current_key(self) -> str | None:
        """Its key, if an earlier run of it still holds. Nothing is written."""
        folder = StageFolder(self.out / self.stage.name)
        with suppress(ValueError, OSError):
            is_ready = set(self.stage.needs) <= set(self.keys)
            if is_ready and not self.redo and "outputs" in folder.record():
                _, key = self.parameters_and_key()
                return key if folder.is_finished(key) else None
        return None

    def __call__(self, env: Mapping[str, str] | None = None, label: str = "") -> Outcome:
        """`env` is for its kernel, and `label` goes before each line of its log."""
        started = time.monotonic()
        try:
            with alone(self.out, self.stage.name):
                outcome = self._bring_up_to_date(env, label)
        except InterruptedError as error:
            outcome = Outcome("stopped", str(error))
        except (ValueError, OSError, RuntimeError) as error:
            outcome = Outcome("failed", str(error))
        outcome.seconds = time.monotonic() - started
        return outcome

    def _bring_up_to_date(self, env: Mapping[str, str] | None, label: str) -> Outcome:
        stage, folder = self.stage, StageFolder(self.out / self.stage.name)
        params, key = self.parameters_and_key()
        if aside := folder.switch_to(key, params, self.redo):
            self.say(f"its earlier outputs are now in {aside}")
        if folder.is_finished(key):
            manifest = read_manifest(folder.path)
            made_at = manifest["commit"]
            notes = [f"made at commit {made_at}"] if made_at != provenance.commit() else []
            if cell_sources(folder.path / EXECUTED) != cell_sources(stage.path):
                notes += [f"the notebook has been edited since: --redo {stage.name} runs it again"]
            self.say("; ".join(["reused", *notes]))
            return Outcome("reused", manifest.get("failure", ""), key)

        from nmtlib.studies.execution import execute  # Slow to import; a rerun has no need of it.

        self.say("running again" if (folder.path / EXECUTED).exists() else "running")
        folder.start()
        execute(stage.path, folder.path / EXECUTED, params.model_dump(mode="json"), env, label)
        manifest = read_manifest(folder.path)
        folder.finish()
        return Outcome("finished", manifest.get("failure", ""), key)

    def say(self, message: str) -> None:
        sys.stdout.write(f"{self.stage.name}: {message}\n")  # In one piece, beside other threads.
        sys.stdout.flush()


@contextmanager
def alone(out: Path, name: str) -> Iterator[None]:
    """Two commands may work in one folder, but not on the same stage."""
    (out / ".locks").mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(out / ".locks" / name).acquire(blocking=False)
    except Timeout:
        raise RuntimeError(f"another process is at work on {out / name}") from None
    with held:
        yield
