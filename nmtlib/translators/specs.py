"""The strings that name a translator."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from nmtlib.files import StrPath
from nmtlib.text.translating import Translator

Function = Callable[[list[str]], list[str]]
SpecLike = StrPath | Function | Translator

FORMS = {
    "hf": "hf:NAME_OR_FOLDER",
    "fairseq": "fairseq:CHECKPOINT",
    "cmd": "cmd:PROGRAM ARGS",
    "py": "py:MODULE:FUNCTION",
    "table": "table:FILE",
    "google": "google",
    "azure": "azure",
    "deepl": "deepl",
    "openai": "openai:MODEL",
}
SERVICES = ("google", "azure", "deepl", "openai")


@dataclass(frozen=True)
class Spec:
    kind: str  # A key of FORMS, or "folder".
    target: str  # What follows the colon, or the folder.
    options: dict[str, Any] = field(default_factory=dict)


def parse_spec(spec: StrPath) -> Spec:
    """Take a spec apart. Hugging Face models and services can carry options after a `?`.

    >>> parse_spec("hf:google-t5/t5-small?beam=1&precision=int8")
    Spec(kind='hf', target='google-t5/t5-small', options={'beam': '1', 'precision': 'int8'})
    """
    text = os.fspath(spec)
    kind = text.partition(":")[0].partition("?")[0]
    if kind not in FORMS or not isinstance(spec, str) or text == "fairseq":
        folder = Path(text).expanduser()
        if text and folder.is_dir():
            return Spec("folder", str(folder))
        choices = ", ".join(FORMS.values())
        raise ValueError(f"the translator {text!r} is neither a model folder nor one of: {choices}")
    if kind == "fairseq" and text.startswith("fairseq:"):
        return Spec("folder", text)  # It stands for the model folder that it is converted into.
    query = ""
    if kind == "hf" or kind in SERVICES:
        text, _, query = text.partition("?")
    target = text.partition(":")[2].strip()
    if bool(target) != (":" in FORMS[kind]):
        raise ValueError(f"the translator {text!r} should have the form {FORMS[kind]}")
    return Spec(kind, target, dict(parse_qsl(query, keep_blank_values=True)))


def system_name(spec: SpecLike) -> str:
    """A label for tables and figures: the spec as written, or the name of the function."""
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return getattr(spec, "__name__", type(spec).__name__)
