"""Parameters of the compare notebook."""

from typing import ClassVar

from pydantic import Field, model_validator

from nmtlib.data.corpus import has_columns, iter_column
from nmtlib.data.datasets import locate
from nmtlib.models.folder import check_replaceable, transformer_config
from nmtlib.studies.parameters.base import InputFile, Many, Model, Named, System
from nmtlib.studies.parameters.parts.corpus import CorpusParameters
from nmtlib.studies.syntax import unknown


class CompareParameters(CorpusParameters):
    CACHES: ClassVar[tuple[str, ...]] = ("checkpoints",)
    SUMMARIES: ClassVar[tuple[str, ...]] = (
        "runs.csv",
        "gains.csv",
        "familiarity.csv",
        "ngrams.csv",
        "correlations.csv",
    )

    systems: Named[Many[System]] = Field(
        {},
        description="For each name, a translator or a list of them, one for each seed. With none, "
        "two toy models are trained.",
    )
    controls: dict[str, str] = Field(
        {},
        description="The name of each system's control. Without it, all face the first system.",
    )
    more_references: Many[InputFile] = Field(
        [], description="Further references of the test set, a file for each."
    )
    baseline: Model | None = Field(
        None, description="The stage-1 model. With it, BLEU is also split by phrase familiarity."
    )
    alpha: float = Field(0.15, ge=0, description="The tolerance with which it finds phrases.")
    train_sample: int = Field(
        1000, ge=0, description="Training sources translated for n-gram accuracy; 0 leaves it out."
    )
    correlate: Named[Model] = Field(
        {}, description="Models with the same subwords whose validation losses are correlated."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> "CompareParameters":
        if len(self.systems) == 1:
            raise ValueError("systems: a comparison needs at least two")
        if len(self.correlate) == 1:
            raise ValueError("correlate: a correlation needs at least two models")
        if not self.systems and not self.is_toy:
            raise ValueError("systems: name the translators to compare")
        for name, runs in self.systems.items():
            if not runs or len(set(runs)) < len(runs):
                raise ValueError(f"systems: '{name}' needs one or more different translators")
        for name in (*self.controls, *self.controls.values()):
            if name not in self.systems:
                raise ValueError("controls: " + unknown("system", name, self.systems))
        return self

    def test_set(self) -> tuple[list[str], list[list[str]]]:
        """The sources and each set of references; the validation set's if there is no test set."""
        sources, references = self.pairs(self.held_out()[-1])
        sets = [references]
        for path in self.more_references:
            lines = list(iter_column(locate(path)))
            if has_columns(lines):
                raise ValueError(
                    f"more_references: {path} has tab-separated columns; give a file for each "
                    "set of references, with one a line"
                )
            if len(lines) < len(sources) or "".join(lines[len(sources) :]).strip():
                raise ValueError(
                    f"more_references: {path} has {len(lines):,} lines, "
                    f"but the test set has {len(sources):,}"
                )
            sets.append(lines[: len(sources)])
        return sources, sets

    def check(self) -> None:
        super().check()
        self.test_set()
        for name in () if self.systems else ("baseline", "continued"):
            check_replaceable(self.out_dir / name)
        for spec in filter(None, (self.baseline, *self.correlate.values())):
            transformer_config(spec, "a token's loss")
        if self.baseline:
            self.check_languages("baseline")
