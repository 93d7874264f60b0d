"""Converting a model for CTranslate2: once, atomically, and only if it still says the same."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ctranslate2
import torch
import transformers
from filelock import FileLock

from nmtlib.files import atomic, cache_dir, fingerprint, read_json, write_json
from nmtlib.hub import load_encoder_decoder
from nmtlib.progress import log
from nmtlib.translators.hf.engines import Batch, CTranslate2Engine, TransformersEngine

FORMAT = 2


class _Converter(ctranslate2.converters.TransformersConverter):
    """Names each token by its id. The stock vocabulary lacks M2M100's languages, mBART-50's BOS."""

    def load_model(self, kind: Any, name: str, **settings: Any) -> Any:
        return load_encoder_decoder(name)

    def load_tokenizer(self, kind: Any, name: str, **settings: Any) -> SimpleNamespace:
        config = transformers.AutoConfig.from_pretrained(name)
        real = super().load_tokenizer(kind, name, **settings)
        tokens = list(map(str, range(config.vocab_size)))
        if config.model_type == "marian":  # The converter drops this token, and finds it by name.
            tokens[config.pad_token_id] = "<pad>"
        return SimpleNamespace(
            get_vocab=lambda: {token: index for index, token in enumerate(tokens)},
            convert_ids_to_tokens=str,
            special_tokens_map={},
            unk_token=str(real.unk_token_id),
            pad_token=str(real.pad_token_id),
            bos_token=str(real.eos_token_id),  # Must exist, but is never added.
            eos_token=str(real.eos_token_id),
        )


def converted(name: str, version: str, start: list[int], trial: Batch) -> Path:
    """The folder of the converted model; NotImplementedError if the model cannot be converted."""
    key = fingerprint([FORMAT, version, ctranslate2.__version__, transformers.__version__])
    folder = cache_dir("ctranslate2") / key
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "conversion.json").is_file():
            log.info("Converting %s for CTranslate2; this happens once", name)
            with atomic(folder) as scratch:
                problem = _convert(name, scratch, start, trial)
                record = {"format": FORMAT, "model": name, "version": version, "problem": problem}
                write_json(scratch / "conversion.json", record)
    if problem := read_json(folder / "conversion.json")["problem"]:
        raise NotImplementedError(problem)
    return folder


def _convert(name: str, folder: Path, start: list[int], trial: Batch) -> str | None:
    """Convert, and compare with the original on `trial`. Returns what went wrong, if anything."""
    cpu = torch.device("cpu")
    # First, so that a model that cannot be loaded at all is not recorded as unconvertible.
    expected = list(TransformersEngine(name, start, cpu, "float32").search([trial], beam=1))
    try:
        _Converter(name).convert(str(folder))
        found = list(CTranslate2Engine(folder, start, cpu, "float32").search([trial], beam=1))
    except (ValueError, LookupError, AttributeError, NotImplementedError) as error:
        problem = f"its converter says: {str(error)[:80]}"
    else:
        if found == expected:
            return None
        problem = "the converted model translates short phrases differently"
    (folder / "model.bin").unlink(missing_ok=True)
    return problem
