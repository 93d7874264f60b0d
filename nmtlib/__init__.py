"""A laboratory for finding where machine translation breaks, why, and whether a fix worked."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Public names load on first use, so that `import nmtlib` does not wait for torch.
_HOMES = {
    "read_lines": "text.reading",
    "load_translator": "translators.loading",
    "load_model": "models.loading",
    "export_fairseq": "models.fairseq.exporting",
    "load_parser": "text.parsers",
    "locate": "data.datasets",
    "bleu": "scoring.surface",
    "sentence_bleu": "scoring.surface",
    "chrf": "scoring.surface",
    "bertscore": "scoring.bertscore",
    "swap_words": "perturbations.swap",
    "segment_phrases": "phrases.segmentation",
    "tokenized_bleu": "scoring.tokenized",
    "phrase_pairs": "testing.phrases",
    "bow_distance": "testing.bags",
    "judge_pairs": "testing.detectors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nmtlib' has no attribute {name!r}")
    return getattr(import_module(f"nmtlib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
