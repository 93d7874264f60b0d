"""Loading the weights of Hugging Face models."""

from typing import Any

import torch
import transformers


def load_quietly(loader: Any, source: str, **options: Any) -> tuple[Any, list[str]]:
    """The model and the weights that its files lack, without a report on unused task heads."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = loader.from_pretrained(
            source, trust_remote_code=False, output_loading_info=True, **options
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    return model, sorted(report["missing_keys"])


def _whole(loader: Any, source: str, spared: tuple[str, ...], **options: Any) -> Any:
    """A gap in the weights is never filled with random ones, except in the `spared` parts."""
    model, missing = load_quietly(loader, source, **options)
    computed = model.config.model_type == "marian"  # Its positions are sinusoids, and never saved.
    missing = [
        key
        for key in missing
        if not key.startswith(spared) and not (computed and ".embed_positions." in key)
    ]
    if missing:
        raise ValueError(f"'{source}' lacks {len(missing)} weights, such as {missing[0]}")
    return model


def load_weights(source: str, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
    """An encoder's weights."""
    return _whole(transformers.AutoModel, source, ("pooler.", "decoder."), dtype=dtype, **options)


def load_encoder_decoder(source: str, dtype: torch.dtype = torch.float32) -> Any:
    return _whole(transformers.AutoModelForSeq2SeqLM, source, (), dtype=dtype)
