"""The parameters of the `purity` notebook."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from nmtlib.data.corpus import read_pairs, read_sources
from nmtlib.data.datasets import locate
from nmtlib.models.folder import check_replaceable, is_model_folder, read_config
from nmtlib.studies.parameters.base import InputFile, Language, Many, Model, Parameters, System
from nmtlib.testing.bags import Alternatives
from nmtlib.testing.detectors import check_detector
from nmtlib.testing.labels import read_labels
from nmtlib.testing.phrases import PhraseRules
from nmtlib.testing.published import read_labelled_pairs, read_published_phrases
from nmtlib.text.languages import base_language
from nmtlib.text.parsers import check_parser
from nmtlib.text.reading import read_lines
from nmtlib.translators.specs import parse_spec

# The tables that hold no sentences.
TABLES = ("sweep", "costs", "overlap", "types", "repair", "tuning", "phrases", "detectors")
BUNDLED = {"sample:test.en", "toy:train.en", "toy:valid.en", "toy:test.en"}  # With trees.
Rival = Annotated[Literal["sit", "transrepair"], BeforeValidator(lambda name: str(name).lower())]


class PurityParameters(Parameters):
    KEEPS = ("labels*", "*-edited-*")
    SUMMARIES = tuple(f"{name}.csv" for name in TABLES)
    # Removed when a run has none. corrections.csv is emptied instead: a translator may read it.
    OPTIONAL_TABLES: ClassVar = (*TABLES, "noise", "agreement", "conflicts", "fixes")

    system: System = Field(description="The translator under test, as a spec.")
    source: Many[InputFile] = Field(
        min_length=1, description="A file with one sentence a line, or several, each a corpus."
    )
    src_lang: Language = Field(description="The language of the sentences.")
    tgt_lang: Language = Field(description="The language to translate into.")
    parser: str = Field(
        description="`stanza`, `stanza:FOLDER`, `spacy`, `spacy:MODEL` or `trees`. `auto` takes "
        "`trees` if they are given or come with the source, and otherwise Stanza."
    )
    trees: InputFile | None = Field(None, description="Stored trees of the source: PTB or CoNLL-U.")
    detector: Literal["bow", "semantic"] = Field(
        description="`bow` counts missing words, as the paper does; `semantic` compares meanings."
    )
    threshold: float | None = Field(
        None, ge=0, description="Pairs that score more are reported. By default, the detector's."
    )
    alternatives: InputFile | None = Field(
        None, description="A CSV of accepted variants, with columns `expression`, `alternative`."
    )
    max_words: int = Field(10, ge=1, description="The most words in a phrase.")
    min_content: int = Field(3, ge=0, description="The fewest words outside the stop list.")
    stop_words: InputFile | None = Field(
        None, description="A stop list for the source, one word a line, in place of ours."
    )
    counting: Literal["paper", "code"] = Field(
        "paper", description="`code` counts a phrase's words as the authors' program does."
    )
    containers: Literal["kept", "all"] = Field(
        "kept", description="`all` also pairs a phrase with enclosing phrases that are not kept."
    )
    skip_latin: bool = Field(
        False, description="Pass over translations with a letter a-z, as the authors did."
    )

    compare: Many[Rival] = Field(description="Methods to run as well: `sit`, `transrepair`.")
    max_variants: int | None = Field(
        None, ge=1, description="For those, try at most so many variants of a sentence."
    )
    filler: Model | None = Field(
        None, description="SIT's masked language model. By default, `bert-large-uncased`."
    )
    target_parser: str = Field("stanza", description="SIT's dependency parser for translations.")
    word_vectors: Many[str] = Field(
        min_length=1,
        description="TransRepair's vector spaces: `spacy:MODEL`, a file in GloVe's text format or, "
        "after the first, a Hugging Face encoder.",
    )

    labels: Many[InputFile] = Field(
        description="Other reviewers' files, merged with `labels.csv` in `out_dir`."
    )
    review_lines: int | None = Field(
        None, ge=1, description="Offer for review only the issues of so many random sentences."
    )
    repair: bool = Field(
        False,
        description="Fine-tune a model folder or `hf:` model on the corrections, or else override "
        "the system with them.",
    )
    held_out_source: InputFile | None = Field(
        None, description="For fine-tuning: sentences, or a TSV. Half validate and half give BLEU."
    )
    held_out_reference: InputFile | None = Field(None, description="Their translations.")
    held_out_lines: int = Field(500, ge=1, description="The most lines in each of those halves.")
    learning_rate: float = Field(3e-4, gt=0, description="The peak rate of fine-tuning.")
    loss_tolerance: float = Field(
        0.05,
        ge=0,
        description="Fine-tuning stops once validation loss is this share above its lowest. "
        "0 is the paper's rule.",
    )
    max_epochs: int = Field(20, ge=1, description="The most passes over the corrections.")

    published_phrases: InputFile | None = Field(
        None, description="The paper's phrases (`purity:phrases`), to compare ours with."
    )
    labelled_pairs: InputFile | None = Field(
        None, description="Labelled pairs (`labelled-pairs:`), to measure both detectors on."
    )

    @model_validator(mode="after")
    def _fit_together(self) -> "PurityParameters":
        check_detector(self.detector, self.tgt_lang, self.threshold, self.skip_latin)
        if self.trees and self.parser not in ("auto", "trees"):
            raise ValueError(f"trees are given, so parser must be trees, not {self.parser}")
        if self.parser == "trees" and not self.trees:
            raise ValueError("parser is trees, so trees must name their file")
        if self.compare and self.parser_spec.startswith("trees:"):
            raise ValueError("compare tags new sentences, so parser must be stanza or spacy")
        if base_language(self.src_lang) != "en":
            if "sit" in self.compare and not self.filler:
                raise ValueError(f"filler: the default is English; name a model of {self.src_lang}")
            if "transrepair" in self.compare and self.word_vectors[0].startswith("spacy:en_"):
                raise ValueError(f"word_vectors: these are English; name some of {self.src_lang}")
        return self

    @property
    def parser_spec(self) -> str:
        if self.trees:
            return f"trees:{self.trees}"
        if self.parser == "auto" and len(self.source) == 1 and self.source[0] in BUNDLED:
            return f"trees:{self.source[0].removesuffix('.en')}.ptb"
        return "stanza" if self.parser == "auto" else self.parser

    @property
    def labels_file(self) -> Path:
        return self.out_dir / "labels.csv"

    @property
    def can_be_tuned(self) -> bool:
        spec = parse_spec(self.system)
        if spec.kind == "folder":  # NPMT and Hybrid name their kind. A stage may yet write it.
            return not (is_model_folder(spec.target) and read_config(spec.target).get("kind"))
        return spec.kind == "hf"

    def corpora(self) -> dict[str, list[str]]:
        """The lines of each source, by the file's name if that tells them apart."""
        short = len({Path(name).name for name in self.source}) == len(self.source)
        languages = self.src_lang, self.tgt_lang
        return {
            Path(n).name if short else n: read_sources(locate(n), languages) for n in self.source
        }

    def rules(self, counting: Literal["paper", "code"] | None = None) -> PhraseRules:
        stop = read_lines(locate(self.stop_words)) if self.stop_words else None
        lengths = self.max_words, self.min_content, counting or self.counting
        return PhraseRules(self.src_lang, *lengths, self.containers, stop)

    def held_out(self) -> tuple[list[str], list[str]]:
        if not self.held_out_source:
            raise ValueError("repair stops on validation loss, so it needs held_out_source")
        reference = locate(self.held_out_reference) if self.held_out_reference else None
        return read_pairs(locate(self.held_out_source), reference, (self.src_lang, self.tgt_lang))

    def implied_files(self) -> dict[str, str]:
        """With these, a study redoes the stage once someone has labelled."""
        vectors = [each for each in self.word_vectors if Path(each).expanduser().is_file()]
        files = {f"word_vectors {Path(v).name}": v for v in vectors} | super().implied_files()
        if self.labels_file.is_file() and len(read_labels(self.labels_file)):
            files["labels.csv"] = str(self.labels_file)
        return files

    def implied_models(self) -> list[str]:
        from nmtlib.testing.semantic import ENCODER  # It needs torch.

        models = [ENCODER] if self.detector == "semantic" or self.labelled_pairs else []
        if "sit" in self.compare:
            models.append(self.filler or "google-bert/bert-large-uncased")
        if "transrepair" in self.compare:
            models += [spec for spec in self.word_vectors[1:] if not spec.startswith("spacy:")]
        return models

    def implied_parsers(self) -> list[tuple[str, str]]:
        target = [(self.target_parser, self.tgt_lang)] if "sit" in self.compare else []
        return [(self.parser_spec, self.src_lang), *target]

    def check(self) -> None:
        for name, lines in self.corpora().items():
            if not any(map(str.strip, lines)):
                raise ValueError(f"source: {name} has no sentence")
        self.rules()
        check_parser(self.parser_spec, self.src_lang)
        Alternatives(self.alternatives and locate(self.alternatives), self.tgt_lang)
        for name in self.labels:
            read_labels(locate(name))
        if "sit" in self.compare:
            check_parser(self.target_parser, self.tgt_lang)
        for spec in self.word_vectors if "transrepair" in self.compare else ():
            if spec.startswith("spacy:"):
                check_parser(spec, self.src_lang)
            elif spec == self.word_vectors[0] and not Path(spec).expanduser().is_file():
                raise ValueError(
                    f"word_vectors: {spec} comes first, so it must be a file or spaCy's"
                )
        if self.repair and self.can_be_tuned:
            folder = Path(parse_spec(self.system).target).expanduser().resolve()
            if self.out_dir.resolve() / "model" in (folder, folder / "model"):
                raise ValueError("repair would replace the system itself; choose another out_dir")
            check_replaceable(self.out_dir / "model")
            if sum(all(map(str.strip, pair)) for pair in zip(*self.held_out(), strict=True)) < 2:
                raise ValueError("held_out_source: it needs at least two pairs")
        if self.published_phrases:
            read_published_phrases(locate(self.published_phrases))
        if self.labelled_pairs:
            read_labelled_pairs(locate(self.labelled_pairs))
