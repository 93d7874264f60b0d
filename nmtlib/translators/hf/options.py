"""The options of `hf:`, and the checks that need neither torch nor a download."""

from typing import Any, Literal

from pydantic import PositiveInt

from nmtlib.options import Options
from nmtlib.translators.hf import source
from nmtlib.translators.hf.direction import check_declared, task_prefix


class ModelOptions(Options):
    beam: PositiveInt = 4
    precision: Literal["float32", "float16", "bfloat16", "int8"] = "float32"
    engine: Literal["auto", "nmtlib", "ctranslate2", "transformers"] = "auto"
    prefix: str | None = None
    by_sentence: bool = True


def check_model(name: str, src_lang: str, tgt_lang: str, options: dict[str, Any]) -> None:
    """Refuse bad options, and a pair that the files already on disk show the model to lack."""
    name = source.resolve(name)
    if ModelOptions.read(options).prefix is None:
        task_prefix(source.settings_on_disk(name, "config.json"), src_lang, tgt_lang)
        check_declared(source.settings_on_disk(name, "tokenizer_config.json"), src_lang, tgt_lang)
