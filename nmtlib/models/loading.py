"""Model folders: safetensors, JSON and subword files, so that loading one runs no code."""

from importlib import import_module

import safetensors.torch
import torch

from nmtlib.files import StrPath, atomic, write_json
from nmtlib.hardware import keep_freed_memory, pick_device
from nmtlib.models.folder import (
    BERT,
    CONFIG,
    FORMAT_VERSION,
    WEIGHTS,
    WORD_COUNTS,
    check_replaceable,
    model_folder,
    read_config,
    transformer_config,
)
from nmtlib.models.model import Model
from nmtlib.models.shape import Shape
from nmtlib.models.transformer import Mask, Transformer
from nmtlib.text.subwords import DICTIONARY, load_sides, save_sides


def load_network(spec: StrPath) -> Transformer:
    """The Transformer of a model folder, on the CPU and in evaluation mode."""
    shape = Shape(**transformer_config(spec, "loading weights")["shape"])
    with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's random state alone.
        network = Transformer(shape)
    path = model_folder(spec) / WEIGHTS
    try:
        safetensors.torch.load_model(network, path)
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged or belongs to another model: {error}") from None
    return network.eval()


def load_model(
    spec: StrPath,
    device: str = "auto",
    beam: int | None = None,
    length_penalty: float | None = None,
    mask: Mask = None,
) -> Model:
    """Open a model folder, the folder of the run that trained it, or `fairseq:CHECKPOINT`.

    `beam` and `length_penalty` default to those saved with the model. `mask` switches off one
    branch of a fused encoder, "self" or "bert". An NPMT or Hybrid folder gives a translator of its
    own kind, which takes `beam` alone.
    """
    config, folder, chosen = read_config(spec), model_folder(spec), pick_device(device)
    keep_freed_memory()
    if kind := config.get("kind"):
        if length_penalty is not None or mask:
            raise ValueError(f"{spec} is of kind '{kind}', which takes no length_penalty or mask")
        return import_module(f"nmtlib.models.{kind}").load(folder, device, beam)
    bert = None
    if config["bert"]:
        from nmtlib.models.pretrained import PretrainedEncoder  # transformers is slow to import.

        bert = PretrainedEncoder(folder / BERT, chosen)
    src_lang, tgt_lang = config["src_lang"], config["tgt_lang"]
    src_subwords, tgt_subwords = load_sides(folder, config["subwords"], src_lang, tgt_lang)
    return Model(
        load_network(folder).to(chosen),
        src_lang,
        tgt_lang,
        src_subwords,
        tgt_subwords,
        bert,
        config["beam"] if beam is None else beam,
        config["length_penalty"] if length_penalty is None else length_penalty,
        config["max_length"],
        mask=mask,
        folder=folder,
    )


def save_model(model: Model, folder: StrPath, target_word_counts: dict[str, int]) -> None:
    """Write a self-contained folder, with a copy of BERT if the model is fused."""
    check_replaceable(folder)
    with atomic(folder) as scratch:
        scratch.mkdir()
        safetensors.torch.save_model(model.network, str(scratch / WEIGHTS))
        save_sides(scratch, (model.src_subwords, model.tgt_subwords))
        write_json(scratch / WORD_COUNTS, target_word_counts)
        if model.bert:
            model.bert.save(scratch / BERT)
        is_new = model.network.shape.options() or any(scratch.glob(f"*{DICTIONARY}"))
        config = {
            "format_version": FORMAT_VERSION if is_new else 1,
            "src_lang": model.src_lang,
            "tgt_lang": model.tgt_lang,
            "shape": model.network.shape.as_json(),
            "subwords": model.src_subwords.scheme,
            "bert": model.bert and model.bert.name,
            "beam": model.beam,
            "length_penalty": model.length_penalty,
            "max_length": model.max_length,
        }
        write_json(scratch / CONFIG, config)
