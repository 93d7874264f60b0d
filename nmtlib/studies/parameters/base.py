"""The parameters that every notebook has, and the types of the others.

A value whose type is `InputFile`, `System`, `Model` or `RunFolder` is an input. It stays a string,
but it is looked for before any work, and its content decides whether a study's stage is redone.
"""

import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from nmtlib.studies.syntax import parse_yaml
from nmtlib.text.languages import base_language

T = TypeVar("T")


class Input(NamedTuple):
    """Something that a notebook reads."""

    parameter: str
    kind: str  # "file", "system", "model" or "run"
    value: str


def _input(kind: str) -> AfterValidator:
    def note(value: str, info: ValidationInfo) -> str:
        if not value.strip():
            raise ValueError("it is empty")
        if info.context is not None:
            info.context["inputs"].append(Input(str(info.field_name), kind, value))
        return value

    return AfterValidator(note)


def _language(tag: str) -> str:
    base_language(tag)
    return tag


def _as_list(value: Any) -> Any:
    """What `papermill -p` leaves as text or as one value, as a list.

    >>> [_as_list(value) for value in ("[1, 2]", "0,0.1", 3, "cmd:cut -f1,2")]
    [[1, 2], ['0', '0.1'], [3], ['cmd:cut -f1,2']]
    """
    if not isinstance(value, str):
        return [value] if isinstance(value, int | float | Path) else value
    if value.startswith("cmd:") or os.path.exists(value):  # noqa: PTH110 (a long name is no error)
        return [value]
    if value.lstrip().startswith(("[", "{")):
        return parse_yaml(value, repr(value))
    return [item.strip() for item in value.split(",") if item.strip()]


def _as_named(value: Any) -> Any:
    value = _as_list(value)
    return {str(item): item for item in value} if isinstance(value, list | tuple) else value


_Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]
InputFile = Annotated[_Text, _input("file")]  # A path or DATASET:FILE; a folder of files too.
System = Annotated[_Text, _input("system")]  # A translator spec; needs src_lang and tgt_lang.
Model = Annotated[_Text, _input("model")]  # A folder, or the name of a Hugging Face model.
RunFolder = Annotated[_Text, _input("run")]  # The out_dir of a finished notebook.
Language = Annotated[str, AfterValidator(_language)]
Many = Annotated[list[T], BeforeValidator(_as_list)]
Named = Annotated[dict[str, T], BeforeValidator(_as_named)]  # Items of a list name themselves.


class Parameters(BaseModel):
    """The base of each notebook's class. Defaults are those of the notebook's parameters cell."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )

    VERSION: ClassVar[int] = 1  # Raise it when the same parameters start to give other results.
    KEEPS: ClassVar[tuple[str, ...]] = ()  # Patterns of outputs that stay when a stage is redone.
    CACHES: ClassVar[tuple[str, ...]] = ()  # These stay too, except for --redo or a new VERSION.
    # Patterns of the tables that hold scores but no sentences, which `nmtlib export` copies.
    SUMMARIES: ClassVar[tuple[str, ...]] = ("scores.csv", "history.csv")

    out_dir: Path = Field(description="The folder that the results are written to.")
    seed: int = Field(1, ge=0, lt=2**32, description="The seed of every random choice.")
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="`auto` (a CUDA GPU if there is one), `cpu`, `cuda` or `cuda:N`.",
    )

    @field_validator("*", mode="before")
    @classmethod
    def _read_as_typed(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        choices = get_args(annotation) or (annotation,)
        if isinstance(value, bool) and bool not in choices and {int, float} & set(choices):
            raise ValueError(f"it must be a number, not {value}")
        if type(None) in choices and isinstance(value, str) and value.lower() in ("none", "null"):
            return None
        return value

    @field_validator("out_dir")
    @classmethod
    def _is_folder(cls, path: Path) -> Path:
        if path.expanduser().is_file():
            raise ValueError(f"{path} is a file, not a folder")
        return path.expanduser()

    def implied_files(self) -> dict[str, str]:
        """Input files that no parameter names, such as those of a data set, by role."""
        specs = {name: getattr(self, name, None) or "" for name in ("parser", "target_parser")}
        return {n: s.removeprefix("trees:") for n, s in specs.items() if s.startswith("trees:")}

    def implied_models(self) -> list[str]:
        """For `nmtlib fetch`: the Hugging Face models that are loaded without being inputs."""
        return []

    def implied_parsers(self) -> list[tuple[str, str]]:
        """For `nmtlib fetch`: the spec and language of each parser."""
        return []

    def filled_in(self) -> dict[str, Any]:
        """For the manifest: the values that the notebook takes for parameters left open."""
        return {}

    def check(self) -> None:
        """Raise ValueError for what can be seen quickly in the inputs, such as unequal lengths.

        Validators must not open inputs, which an earlier stage may have yet to write. This may,
        except those of type `System`.
        """
