"""NPMT's model folder, which is laid out like a Transformer's."""

from dataclasses import asdict

import safetensors.torch
import torch

from nmtlib.files import StrPath, atomic, write_json
from nmtlib.hardware import keep_freed_memory, pick_device
from nmtlib.models.folder import (
    CONFIG,
    FORMAT_VERSION,
    WEIGHTS,
    WORD_COUNTS,
    check_replaceable,
    model_folder,
    read_config,
)
from nmtlib.models.npmt.model import NPMT
from nmtlib.models.npmt.network import Network, Shape
from nmtlib.text.subwords import load_sides, save_sides

KIND = "npmt"
SETTINGS = ("src_lang", "tgt_lang", "beam", "bonus", "max_length")


def load(spec: StrPath, device: str = "auto", beam: int | None = None) -> NPMT:
    """Open an NPMT folder, or that of the run that trained it. `beam` defaults to the saved one."""
    config, folder = read_config(spec), model_folder(spec)
    if config.get("kind") != KIND:
        raise ValueError(f"{spec} is not an NPMT model; the npmt notebook trains one")
    keep_freed_memory()
    with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's random state alone.
        network = Network(Shape(**config["shape"]))
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise ValueError(f"{folder / WEIGHTS} is damaged or of another model: {error}") from None
    settings = {name: config[name] for name in SETTINGS}
    if beam is not None:
        settings["beam"] = beam
    source, target = load_sides(folder, config["subwords"], config["src_lang"], config["tgt_lang"])
    network = network.to(pick_device(device)).eval()
    return NPMT(network, src_subwords=source, tgt_subwords=target, folder=folder, **settings)


def save(model: NPMT, folder: StrPath, target_word_counts: dict[str, int]) -> None:
    """Write a self-contained folder."""
    check_replaceable(folder)
    # Copies, since on a GPU a GRU's weights are views of one buffer, which safetensors refuses.
    weights = {name: each.to("cpu", copy=True) for name, each in model.network.state_dict().items()}
    config = {
        "format_version": FORMAT_VERSION,
        "kind": KIND,
        **{name: getattr(model, name) for name in SETTINGS},
        "shape": asdict(model.network.shape),
        "subwords": model.src_subwords.scheme,
        "bert": None,
    }
    with atomic(folder) as scratch:
        scratch.mkdir()
        safetensors.torch.save_file(weights, scratch / WEIGHTS)
        save_sides(scratch, (model.src_subwords, model.tgt_subwords))
        write_json(scratch / WORD_COUNTS, target_word_counts)
        write_json(scratch / CONFIG, config)
