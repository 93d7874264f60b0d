"""The parameters of the probe notebook."""

from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from nmtlib.data.datasets import TREEBANKS, locate
from nmtlib.studies.parameters.base import (
    Input,
    InputFile,
    Language,
    Many,
    Model,
    Named,
    Parameters,
)
from nmtlib.text.languages import base_language

TaskName = Literal["Distance", "Depth", "BShift", "TreeDepth", "TopConst"]


def _any_case(value: Any) -> Any:
    return {name.lower(): name for name in get_args(TaskName)}.get(str(value).lower(), value)


def _treebank(name: str, info: ValidationInfo) -> str:
    """A named treebank stands for its six files, and anything else is an input file."""
    named = name.lower() in TREEBANKS
    if not named and info.context is not None:
        info.context["inputs"].append(Input("treebank", "file", name))
    return name.lower() if named else name


class ProbeParameters(Parameters):
    SUMMARIES = ("scores.csv", "tasks.csv")

    encoders: Named[Model] = Field(
        min_length=1,
        description="Folders of trained models, and Hugging Face names or folders: a list, or a "
        "mapping from labels.",
    )
    treebank: Many[Annotated[str, BeforeValidator(str), AfterValidator(_treebank)]] = Field(
        min_length=1,
        description="`toy`, `gum`, or CoNLL-U and PTB files and folders. Files named train, dev "
        "and test keep those splits; others are split 7:2:1.",
    )
    text: InputFile | None = Field(
        description="Raw sentences, one a line, to parse and use in place of `treebank`."
    )
    parser: str = Field(description="The parser of `text`: `stanza`, `spacy` or `trees:FILE`.")
    senteval: InputFile | None = Field(
        description="The folder of SentEval's probing files (`senteval:probing` downloads it), "
        "which then gives BShift, TreeDepth and TopConst."
    )
    lang: Language = Field(description="The language of the sentences.")
    tasks: (
        Annotated[Many[Annotated[TaskName, BeforeValidator(_any_case)]], Field(min_length=1)] | None
    ) = Field(
        description="Distance, Depth, BShift, TreeDepth or TopConst; None for all that the kinds "
        "of tree at hand allow."
    )
    layers: Many[int | Literal["last", "all"]] = Field(
        min_length=1, description="`last`, `all`, or numbers; 0 is the embeddings and -1 the last."
    )
    masks: Many[Literal["self", "bert"]] = Field(
        description="The branches of each fused model to switch off, one at a time."
    )
    untrained: bool = Field(description="Also probe each encoder with random weights.")
    rank: int = Field(ge=1, description="The rank of the Distance and Depth probes.")
    normalize: bool = Field(
        description="Bring states to a standard scale before fitting. The papers do not."
    )
    min_examples: int = Field(
        ge=1,
        description="The fewest training sentences of a task, or of each of its classes. "
        "Validation and test each need a tenth of it.",
    )
    max_train: Annotated[int, Field(ge=20)] | Literal["auto"] | None = Field(
        description="The most training sentences of a task. `auto` takes all, but only 600 of "
        "the `toy` treebank, which is a demonstration."
    )
    max_eval: int | None = Field(
        ge=20, description="The most validation sentences of a task, and the most test sentences."
    )
    max_epochs: int | None = Field(
        ge=1, description="None for the papers' limits: 40 for Distance and Depth, else 200."
    )
    precision: Literal["auto", "float32", "bfloat16"] = Field(
        description="Of the probes' and Hugging Face encoders' matrix products."
    )

    @property
    def train_limit(self) -> int | None:
        if self.max_train != "auto":
            return self.max_train
        return 600 if self.treebank == ["toy"] and not (self.text or self.senteval) else None

    @property
    def tree_tasks(self) -> list[str]:
        """The tasks that are built from trees. SentEval's files leave only Distance and Depth."""
        names = self.tasks or get_args(TaskName)
        return [name for name in names if name in ("Distance", "Depth") or not self.senteval]

    @property
    def _named_treebanks(self) -> list[str]:
        used = self.treebank if self.tree_tasks and not self.text else []
        return [name for name in used if name in TREEBANKS]

    def implied_files(self) -> dict[str, str]:
        named = self._named_treebanks
        files = [f"{s}.{kind}" for s in ("train", "valid", "test") for kind in ("conllu", "ptb")]
        splits = {f"{name} {file}": f"{name}:{file}" for name in named for file in files}
        return splits | super().implied_files()

    def implied_parsers(self) -> list[tuple[str, str]]:
        return [(self.parser, self.lang)] if self.text else []

    def check(self) -> None:
        if self._named_treebanks and base_language(self.lang) != "en":
            raise ValueError(
                f"treebank: {self._named_treebanks[0]} is English, but lang is {self.lang}; "
                "give a treebank or text in that language"
            )
        if self.senteval and not locate(self.senteval).is_dir():
            raise ValueError(f"senteval: {self.senteval} is a file; name the folder that holds it")
        if self.text:
            from nmtlib.text.parsers import check_parser

            check_parser(self.parser, self.lang)
