"""How long and how fast a Transformer is trained."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from nmtlib.studies.parameters.parts.engine import EngineParameters
from nmtlib.studies.parameters.parts.parallel import ParallelParameters
from nmtlib.studies.parameters.parts.trained import TrainedParameters
from nmtlib.training.presets import CONTINUED
from nmtlib.training.recipe import DEFAULTS


def _in_words(name: str, changes: Mapping[str, dict[str, Any]]) -> str:
    """A default for each architecture.

    >>> _in_words("beam", {"tiny": {"beam": 3}, "base": {"beam": 3}})
    '3'
    >>> _in_words("beam", {"tiny": {"beam": 3}, "base": {"beam": 4}})
    '3 for `tiny` and 4 for `base`'
    """
    values = {arch: (DEFAULTS[arch] | changes.get(arch, {}))[name] for arch in DEFAULTS}
    if len(set(values.values())) == 1:
        return str(values["tiny"])
    return " and ".join(f"{value} for `{arch}`" for arch, value in values.items())


def by_arch(name: str, text: str, **limits: Any) -> Any:
    text += f" Unless given, {_in_words(name, {})}."
    if name in CONTINUED["tiny"]:
        text += f" Where `pat` goes on from its baseline, {_in_words(name, CONTINUED)}."
    return Field(None, description=text, **limits)


class ScheduleParameters(TrainedParameters, ParallelParameters, EngineParameters):
    max_updates: int | None = by_arch("max_updates", "The most updates to train for.", ge=1)
    max_tokens: int | None = by_arch("max_tokens", "Tokens in a batch, padding included.", ge=8)
    accumulate: int = Field(1, ge=1, description="Batches in one update.")
    learning_rate: float | None = by_arch("learning_rate", "Adam's rate at its peak.", gt=0)
    warmup: int | None = by_arch("warmup", "Updates until that peak.", ge=1)
    dropout: float | None = by_arch("dropout", "On embeddings and sublayers.", ge=0, lt=1)
    smoothing: float = Field(0.1, ge=0, lt=1, description="Label smoothing.")
    validate_every: int | None = by_arch("validate_every", "Updates between checkpoints.", ge=1)
    average: int | None = by_arch("average", "The last checkpoints that are averaged.", ge=1)
    precision: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="Of the Transformer's products in training; `auto` is the fastest."
    )
    beam: int | None = by_arch("beam", "The beam that the model translates with.", ge=1)
    length_penalty: float | None = by_arch(
        "length_penalty", "A translation's log-probability is divided by its length to this power."
    )

    def launch(self) -> dict[str, Any]:
        """What `fit` needs to know beyond the recipe."""
        names = {"precision", "engine", "processes", "nodes", "address"}
        return self.model_dump(include=names, exclude_none=True)
