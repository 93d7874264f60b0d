"""The parameters of the `audit` notebook."""

from typing import Annotated, Any, ClassVar, Literal

import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from nmtlib.audit.gate import FEWEST_LINES, RULES
from nmtlib.audit.stability import installed_parser
from nmtlib.audit.texts import read_test_set
from nmtlib.data.datasets import file_names, locate
from nmtlib.perturbations.noise import KINDS, check_kind
from nmtlib.studies.parameters.base import InputFile, Language, Many, Named, Parameters, System
from nmtlib.studies.parameters.purity import BUNDLED
from nmtlib.studies.syntax import parse_yaml, unknown
from nmtlib.testing.detectors import check_detector
from nmtlib.text.languages import base_language
from nmtlib.text.parsers import check_parser
from nmtlib.text.reading import iter_lines

# The tables that hold no sentences.
SCORES = ["scores", "gaps", "worst_case", "worst_case_gaps", "purity", "purity_gaps", "gate"]
SCORES += ["health", "costs"]


def _as_mapping(value: Any) -> Any:
    """
    >>> _as_mapping("bleu=0.5, consistency=1"), _as_mapping("{bleu: 0.5}")
    ({'bleu': 0.5, 'consistency': 1}, {'bleu': 0.5})
    """
    if not isinstance(value, str):
        return value
    return parse_yaml("{" + value.strip(" {}").replace("=", ": ") + "}", repr(value))


Thresholds = Annotated[dict[str, Annotated[float, Field(ge=0)]], BeforeValidator(_as_mapping)]


class AuditParameters(Parameters):
    SUMMARIES = tuple(f"{name}.csv" for name in SCORES)
    TABLES: ClassVar = (*SCORES, "sentences", "swaps", "examples", "issues")

    systems: Named[System] = Field(
        min_length=1,
        description="Translator specs: a list, or a mapping from short names. The first is the "
        "baseline.",
    )
    source: InputFile = Field(description="The sentences, one a line, or a TSV with references.")
    reference: InputFile | None = Field(
        None, description="Their translations, if there are any. A named data set brings its own."
    )
    src_lang: Language = Field(description="The language of the sentences.")
    tgt_lang: Language = Field(description="The language to translate into.")
    max_lines: int | None = Field(None, ge=1, description="Use only the first so many lines.")
    perturbations: Many[Annotated[str, AfterValidator(check_kind)]] = Field(
        description=f"The kinds of noise, among {', '.join(f'`{kind}`' for kind in KINDS)}."
    )
    probabilities: Many[Annotated[float, Field(ge=0, le=1)]] = Field(
        description="The strengths of each. The clean text is always included."
    )
    search_swaps: int = Field(2, ge=1, description="The number of swaps in the worst case, k.")
    search_queries: int = Field(
        16, ge=1, le=10_000, description="The most translations that the search gets for a line."
    )
    search_lines: int = Field(
        30, ge=0, description="Search in so many random sentences. 0 leaves the search out."
    )
    parser: str | None = Field(
        "auto",
        description="Purity's parser: `spacy`, `stanza` or `trees:FILE`. `auto` takes spaCy if its "
        "model is installed, or else Stanza, and reports it if neither works. `None` leaves "
        "Purity out.",
    )
    detector: Literal["bow", "semantic"] = Field(
        "bow", description="Purity's detector. `semantic` downloads an encoder of 1.9 GB."
    )
    purity_threshold: float | None = Field(
        None, ge=0, description="Pairs that score more are suspicious. By default, the detector's."
    )
    train_target: InputFile | None = Field(
        None,
        description="The training targets whose word counts say which words are rare. By default, "
        "those of the first model folder, or else the references' words that occur once are rare.",
    )
    tokenized: bool = Field(
        False, description="The reference is already tokenised: BLEU splits at spaces only."
    )
    thresholds: Thresholds | None = Field(
        None,
        min_length=1,
        description="The gate: the points by which a system may be worse than the baseline, as in "
        f"`bleu=0.5,consistency=1`. It takes {', '.join(f'`{name}`' for name in RULES)}.",
    )
    alpha: float = Field(
        0.05, gt=0, lt=0.5, description="The gate's chance of a false alarm, over all its tests."
    )
    max_characters: int = Field(
        1_000_000, ge=0, description="Refuse to start if a service would be sent more than this."
    )
    samples: int = Field(1000, ge=100, le=100_000, description="The number of bootstrap samples.")

    @field_validator("perturbations")
    @classmethod
    def _each_once(cls, kinds: list[str]) -> list[str]:
        return list(dict.fromkeys(kinds))

    @field_validator("probabilities")
    @classmethod
    def _as_grid(cls, probabilities: list[float]) -> list[float]:
        return sorted(set(probabilities) - {0})

    @model_validator(mode="after")
    def _fit_together(self) -> "AuditParameters":
        check_detector(self.detector, self.tgt_lang, self.purity_threshold, skip_latin=False)
        for name in self.thresholds or ():
            if name not in RULES:
                raise ValueError(f"thresholds: {unknown('measure', name, RULES)}")
            if len(self.systems) < 2:
                raise ValueError("thresholds: a gate needs two systems, the baseline first")
            if RULES[name].on == "phrases" and self.parser is None:
                raise ValueError(f"thresholds: {name} is Purity's, so it needs a parser")
            if RULES[name].on == "noise" and not (self.perturbations and self.probabilities):
                raise ValueError(f"thresholds: {name} needs a perturbation and a p above 0")
            if self.alpha * self.samples < 10:
                raise ValueError(f"samples: alpha needs at least {10 / self.alpha:,.0f} of them")
        return self

    @property
    def reference_name(self) -> str | None:
        """`reference`, or the other side of a named data set."""
        dataset, _, file = self.source.lower().partition(":")
        stem, _, lang = file.rpartition(".")
        other = f"{stem}.{base_language(self.tgt_lang)}"
        is_named = lang == base_language(self.src_lang) and other in file_names(dataset)
        return self.reference or (f"{dataset}:{other}" if is_named and other != file else None)

    @property
    def parser_spec(self) -> str | None:
        if self.parser != "auto":
            return self.parser
        if self.source in BUNDLED:
            return f"trees:{self.source.removesuffix('.en')}.ptb"
        return installed_parser(self.src_lang)

    @property
    def purity_is_optional(self) -> bool:
        return self.parser == "auto" and "suspicious" not in (self.thresholds or ())

    def test_set(self) -> pd.DataFrame:
        reference = locate(self.reference_name) if self.reference_name else None
        languages = self.src_lang, self.tgt_lang
        return read_test_set(locate(self.source), reference, languages, self.max_lines)

    def implied_files(self) -> dict[str, str]:
        files = super().implied_files()
        if self.reference_name and not self.reference:
            files["reference"] = self.reference_name
        return files

    def implied_models(self) -> list[str]:
        return ["sentence-transformers/LaBSE"] if self.detector == "semantic" else []

    def implied_parsers(self) -> list[tuple[str, str]]:
        return [(self.parser_spec, self.src_lang)] if self.parser_spec else []

    def filled_in(self) -> dict[str, Any]:
        return {"reference": self.reference_name, "parser": self.parser_spec}

    def check(self) -> None:
        corpus = self.test_set()
        if self.parser_spec:
            check_parser(self.parser_spec, self.src_lang)
        if self.train_target and not any(map(str.strip, iter_lines(locate(self.train_target)))):
            raise ValueError(f"train_target: {self.train_target} is empty")
        for name in self.thresholds or ():
            if RULES[name].needs_references and "reference" not in corpus:
                raise ValueError(f"thresholds: {name} needs references; consistency does not")
            if len(corpus) < FEWEST_LINES:
                raise ValueError(
                    f"thresholds: a gate needs {FEWEST_LINES} sentences, not {len(corpus)}"
                )
