"""Parameters for training with fairseq, and on its binarised data."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from nmtlib.data.corpus import iter_pairs
from nmtlib.data.prepared import PreparedCorpus
from nmtlib.fairseq_engine.data_bins import DataBin
from nmtlib.models.fairseq.layout import TextOptions
from nmtlib.models.folder import model_folder
from nmtlib.progress import log
from nmtlib.studies.parameters.parts.corpus import CorpusParameters

LENDERS = ("warm_start", "subwords_from", "baseline")  # Models whose subwords a run takes over.
NOT_WITH_DATA_BIN = ("dataset", "train_src", "train_tgt", "max_pairs", "vocab_size", "codes")


class EngineParameters(CorpusParameters):
    engine: Literal["nmtlib", "fairseq"] | None = Field(
        None, description="What makes the updates: `nmtlib` (the default) or `fairseq`."
    )
    data_bin: str | None = Field(
        None,
        description="A folder that `fairseq-preprocess` wrote, in place of training text, for "
        "either engine. Its valid and test splits serve unless files are given.",
    )

    @model_validator(mode="after")
    def _one_corpus(self) -> "EngineParameters":  # type: ignore[override]
        if self.engine == "fairseq":
            for name, most in {"noise": None, "nodes": 1}.items():
                if getattr(self, name, None) not in (None, [], most):
                    raise ValueError(f"{name} needs the engine nmtlib")
        if not self.data_bin:
            return CorpusParameters._one_corpus(self)  # type: ignore[operator, no-any-return]
        if given := [name for name in NOT_WITH_DATA_BIN if getattr(self, name, None)]:
            raise ValueError(f"give data_bin or {given[0]}, not both")
        for split in ("valid", "test"):
            if getattr(self, f"{split}_tgt") and not getattr(self, f"{split}_src"):
                raise ValueError(f"{split}_src is needed beside {split}_tgt")
        TextOptions.split(self.data_bin)
        return self

    @property
    def is_toy(self) -> bool:
        return not self.data_bin and super().is_toy

    def binarised(self) -> DataBin:
        lender = next(filter(None, (getattr(self, name, None) for name in LENDERS)), None)
        return DataBin(str(self.data_bin), self.languages, lender and model_folder(lender))

    def binarised_corpus(self, max_length: int) -> PreparedCorpus | None:
        return self.binarised().corpus(max_length) if self.data_bin else None

    def implied_files(self) -> dict[str, str]:
        if not self.data_bin:
            return super().implied_files()
        folder, options = TextOptions.split(self.data_bin)
        named = filter(None, ",".join([options.spm or "", options.codes or ""]).split(","))
        files = {f"data_bin {n}": path for n, path in enumerate(named, 1) if path != "none"}
        return {"data_bin": str(folder), **files}

    def _given_files(self, split: str) -> tuple[Path, Path | None]:
        if self.data_bin and not getattr(self, f"{split}_src"):
            return self.binarised().files(split)
        return super()._given_files(split)

    def held_out(self) -> list[str]:
        if not self.data_bin:
            return super().held_out()
        has_test = self.test_src or self.binarised().has_whole_references("test")
        return ["valid", "test"] if has_test else ["valid"]

    def check(self) -> None:
        if self.engine == "fairseq" and not find_spec("fairseq"):
            raise ValueError(
                "engine: fairseq is not installed. It needs Python 3.10, and comes with the "
                "environment of environment.yml"
            )
        if not self.data_bin:
            return super().check()
        data = self.binarised()
        scheme = data.subwords()[0].scheme
        if getattr(self, "subwords", None) not in (None, scheme):
            raise ValueError(f"data_bin is read as '{scheme}'; its own ?subwords= changes that")
        data.read("train")
        for split in self.held_out():
            pairs = iter_pairs(*self._given_files(split), self.languages)
            if not sum(bool(source.strip() and target.strip()) for _, source, target in pairs):
                raise ValueError(f"{split}_src: there is no pair with text on both sides")
        if data.indexes("test") and "test" not in self.held_out():
            log.warning(
                "The data-bin's test references have lost words to <unk>, so they are not scored; "
                "give test_src and test_tgt"
            )
        return None
