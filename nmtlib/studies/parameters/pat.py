"""Parameters of the pat notebook."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from nmtlib.files import read_json
from nmtlib.models.folder import check_replaceable, model_folder, read_config, transformer_config
from nmtlib.studies.checking import identify
from nmtlib.studies.parameters.base import Input, InputFile, Many, Model, RunFolder
from nmtlib.studies.parameters.parts.schedule import ScheduleParameters
from nmtlib.studies.runs import read_manifest
from nmtlib.training.presets import CONTINUED, PAT, nearest_arch
from nmtlib.training.recipe import DEFAULTS, TOY, Recipe

SEARCHED = ("alpha", "amplitude", "form")
# What a control shares with the PAT run, beside the data and the start.
SHARED = (*DEFAULTS["tiny"].keys() - {"vocab_size"}, "accumulate", "smoothing", "max_pairs")
SHARED += ("seed", "precision")
Size = Annotated[float, Field(ge=0)]


class PatParameters(ScheduleParameters):
    SUMMARIES: ClassVar[tuple[str, ...]] = ("history.csv", "tuning.csv", "weights.csv", "gain.csv")

    baseline: Model | None = Field(
        None,
        description="The trained model that finds the phrases and that training goes on from. "
        "Without one, a `tiny` model is trained first.",
    )
    teacher: Model | None = Field(
        None, description="A model with the same subwords that finds the phrases in its place."
    )
    from_scratch: bool = Field(
        False,
        description="Start stage 2 from random weights, with the train notebook's schedule. "
        "Otherwise it goes on from the baseline, with a shorter one.",
    )
    control: RunFolder | None = Field(
        None,
        description="A plain run of the train notebook with the same start, data and schedule. "
        "Without one, the control is trained here.",
    )

    alpha: Many[Size] = Field(
        [PAT["alpha"]],
        min_length=1,
        description="How far the loss may rise within a phrase. Several values are searched.",
    )
    amplitude: Many[Size] = Field(
        [PAT["amplitude"]],
        min_length=1,
        description="A, in the weight 1 + A s(k). Several are searched.",
    )
    form: Many[Literal["relative", "difference", "ratio"]] = Field(
        ["relative"],
        min_length=1,
        description="s(k) is (a1 - ak) / a1, a1 - ak or a1 / ak. Several forms are searched.",
    )
    phrase_drop: float = Field(
        PAT["phrase_drop"],
        ge=0,
        lt=1,
        description="The chance that the decoder reads a phrase as unknown.",
    )
    tune_updates: int | None = Field(
        None, ge=1, description="Updates in a trial of the search; a fifth of max_updates if None."
    )
    tuned: RunFolder | None = Field(
        None,
        description="A pat run whose choice of alpha, amplitude and form is taken. Beside it, "
        "amplitude may be 0, for phrase drop alone.",
    )

    rule: Literal["additive", "multiplicative"] = Field(
        "additive", description="Whether alpha is added to the last loss or is a share of it."
    )
    scored_loss: Literal["nll", "smoothed"] = Field(
        "nll", description="The token loss of stage 1: -log P, or the smoothed training loss."
    )
    segment_by: Literal["loss", "bmi"] = Field(
        "loss", description="For an ablation, `bmi` applies the rule to negated BMI values."
    )
    segmenter: Model | None = Field(
        None, description="For an ablation, an NPMT model whose best segmentation is taken."
    )
    phrase_table: InputFile | None = Field(
        None, description="A stored phrase table of this corpus, to use as it is."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> "PatParameters":
        ways = [name for name in ("phrase_table", "segmenter") if getattr(self, name)]
        ways += ["segment_by"] * (self.segment_by != "loss")
        if len(ways) > 1:
            raise ValueError(f"give {ways[0]} or {ways[1]}, not both")
        if self.phrase_table and self.teacher:
            raise ValueError("give phrase_table or teacher, not both")
        if (self.phrase_table or self.segmenter) and len(self.alpha) > 1:
            raise ValueError(f"{ways[0]} fixes the phrases, so there is no alpha to search")
        for name in SEARCHED if self.tuned else ():
            allowed = [type(self).model_fields[name].default, *[[0]] * (name == "amplitude")]
            if getattr(self, name) not in allowed:
                raise ValueError(f"give tuned or {name}, not both")
        needing = ("teacher", "control", "segmenter", "phrase_table")
        if not self.baseline and (given := [name for name in needing if getattr(self, name)]):
            raise ValueError(f"{given[0]} needs baseline")
        return self

    def grids(self) -> dict[str, list[Any]]:
        """The values of each searched setting."""
        if self.tuned:
            chosen = read_json(Path(self.tuned).expanduser() / "metrics.json")
            chosen |= {"amplitude": 0.0} if self.amplitude == [0] else {}
            return {name: [chosen[name]] for name in SEARCHED}
        return {name: list(dict.fromkeys(getattr(self, name))) for name in SEARCHED}

    def presets(self) -> dict[str, Any]:
        arch = nearest_arch(read_config(self.baseline)["shape"]) if self.baseline else "tiny"
        toy = self.is_toy and arch == "tiny"
        values = DEFAULTS[arch] | (TOY if toy else {})
        return values if self.from_scratch else values | CONTINUED["toy" if toy else arch]

    def recipe(self) -> Recipe:
        """It never stops early, so that PAT and its control get the same updates."""
        return replace(super().recipe(), patience=0)

    def trial_recipe(self) -> Recipe:
        """The same schedule, shrunk to the length of a trial."""
        full = self.recipe()
        updates = self.tune_updates or max(1, full.max_updates // 5)
        warmup = max(1, full.warmup * updates // full.max_updates)
        return replace(
            full, max_updates=updates, warmup=warmup, validate_every=-(-updates // 3), average=2
        )

    def check(self) -> None:
        super().check()
        for name, made_here in {"baseline": not self.baseline, "control": not self.control}.items():
            if made_here:
                check_replaceable(self.out_dir / name)
        for name in filter(self.__dict__.get, ("baseline", "teacher")):
            self.check_model(name)
        if self.segmenter and read_config(self.segmenter).get("kind") != "npmt":
            raise ValueError(f"segmenter: {self.segmenter} is not an NPMT model")
        if self.tuned and read_manifest(Path(self.tuned).expanduser())["notebook"] != "pat":
            raise ValueError(f"tuned: {self.tuned} is not a run of the pat notebook")
        if self.control and self.baseline:
            self._check_control(Path(self.control).expanduser(), self.baseline)

    def _check_control(self, folder: Path, baseline: str) -> None:
        manifest = read_manifest(folder)
        if manifest["notebook"] != "train":
            raise ValueError(f"control: {folder} is not a run of the train notebook")
        theirs = manifest["parameters"] | manifest["filled_in"]
        theirs["max_updates"] = read_json(folder / "metrics.json")["updates"]
        for name in sorted(SHARED):
            if theirs.get(name) != (ours := getattr(self.filled(), name)):
                raise ValueError(f"control has {name} {theirs.get(name)}, but this run has {ours}")
        longest = min(256, read_config(baseline)["max_length"])
        if theirs["max_length"] != longest:
            raise ValueError(f"control has max_length {theirs['max_length']}, not {longest}")
        if theirs.get("objective") not in (None, "plain") or theirs.get("noise"):
            raise ValueError("control must be a plain run, with no objective and no noise")
        if transformer_config(folder, "control")["shape"] != read_config(baseline)["shape"]:
            raise ValueError("control has another shape than the baseline")

        read = {item["parameter"]: item["checksum"] for item in manifest["inputs"]}
        files = self.model_dump() | self.implied_files()
        for role in ("train_src", "train_tgt", "data_bin"):
            if read.get(role) != (files[role] and self._checksum("file", files[role])):
                raise ValueError(f"control was trained on another {role}")
        model = model_folder(baseline)
        names = [baseline, model, *[model.parent] * (model.name == "model")]  # Or its run's folder.
        starts = [None] if self.from_scratch else [self._checksum("model", name) for name in names]
        if read.get("warm_start") not in starts:
            start = "scratch" if self.from_scratch else "the baseline, as its warm_start"
            raise ValueError(f"control must start as this run does: from {start}")

    def _checksum(self, kind: str, value: object) -> Any:
        return identify([Input("", kind, str(value))], self)[0]["checksum"]
