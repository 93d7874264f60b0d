"""`hf:NAME_OR_FOLDER`: a sequence-to-sequence model from Hugging Face."""

from typing import Any

import numpy as np
import torch
import transformers

from nmtlib.data.batches import for_workers
from nmtlib.hardware import pick_device, release_freed_memory
from nmtlib.progress import Progress, log
from nmtlib.text.translating import Translator, translate_in_pieces
from nmtlib.translators.hf import source, t5
from nmtlib.translators.hf.conversion import converted
from nmtlib.translators.hf.direction import set_direction
from nmtlib.translators.hf.engines import CTranslate2Engine, TransformersEngine
from nmtlib.translators.hf.options import ModelOptions

# Short input is where a bad conversion shows, as one word repeated up to the cap.
_TRIAL_PHRASES = ["Anna", "the old house", "12 km", "Berlin, Paris."]


class HuggingFaceTranslator(Translator):
    """Translates sentence by sentence, since such models leave out parts of longer passages."""

    def __init__(
        self, name: str, src_lang: str, tgt_lang: str, device: str = "auto", **options: Any
    ) -> None:
        super().__init__(src_lang, tgt_lang)
        self.name, self.options = source.resolve(name), ModelOptions.read(options)
        self.version = source.version(self.name)
        config = transformers.AutoConfig.from_pretrained(self.name, trust_remote_code=False)
        if not config.is_encoder_decoder:
            raise ValueError(f"hf:{name} is a {config.model_type} model, not an encoder-decoder")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(
            self.name, trust_remote_code=False
        )
        settings = config.to_dict() | source.generation_settings(self.name)
        self.direction = set_direction(
            self.tokenizer, settings, src_lang, tgt_lang, self.options.prefix
        )
        positions = min(getattr(config, "max_position_embeddings", 512), 1024)
        self.max_input = positions // 2  # So that a longer translation still has positions.
        self.max_output = positions - len(self.direction.start)
        self.engine = self._start(config.model_type, pick_device(device))

    def encode(self, texts: list[str]) -> list[list[int]]:
        """The ids that the model reads, with its prefix and language tokens."""
        prefixed = [self.direction.prefix + text for text in texts]
        return self.tokenizer(prefixed, verbose=False, return_attention_mask=False).input_ids

    def _start(
        self, family: str, device: torch.device
    ) -> t5.T5Engine | CTranslate2Engine | TransformersEngine:
        start, engine, precision = self.direction.start, self.options.engine, self.options.precision
        wanted = engine == "nmtlib" or (engine == "auto" and t5.is_likely_faster())
        if wanted and t5.suits(family, device, precision):
            return t5.T5Engine(self.name, start, precision)
        if engine == "nmtlib":
            raise ValueError(
                "the engine nmtlib runs T5 and mT5 on an x86 CPU, in float32 or (with VNNI) int8; "
                f"this is {family} in {precision} on {device}"
            )
        if engine != "transformers":
            trial = self.encode(_TRIAL_PHRASES), [min(12, self.max_output)] * len(_TRIAL_PHRASES)
            try:
                folder = converted(self.name, self.version, start, trial)
                fast = CTranslate2Engine(folder, start, device, precision)
                if device.type != "cpu":  # cuBLAS is not looked for until the first product.
                    list(fast.search([trial], beam=1))
                return fast
            except (RuntimeError, ValueError) as error:
                if engine == "ctranslate2":
                    raise RuntimeError(f"CTranslate2 cannot run {self.name}: {error}") from error
                log.warning(
                    "Using transformers, as CTranslate2 cannot run %s: %s", self.name, error
                )
        return TransformersEngine(self.name, start, device, precision)

    def _translate(self, texts: list[str], batch_size: int | None) -> list[str]:
        return translate_in_pieces(
            texts,
            lambda pieces: self._search(pieces, batch_size),
            lambda pieces: map(len, self.encode(pieces)),
            self.max_input,
            self.src_lang,
            self.tgt_lang,
            self.options.by_sentence,
            self.unfinished,
        )

    def _search(self, texts: list[str], batch_size: int | None) -> list[str]:
        sources = self.encode(texts)
        lengths = np.array([len(ids) for ids in sources])
        caps = (3 * lengths + 48).clip(max=self.max_output)
        budget = self.engine.batch_tokens
        costs = lengths.clip(min=budget // self.engine.batch_rows)  # Short rows cost memory too.
        plan = for_workers(costs, budget, self.engine.workers(len(texts)), batch_size)
        batches = [([sources[row] for row in rows], caps[rows].tolist()) for rows in plan]
        outputs: list[list[int]] = [[] for _ in texts]
        with Progress("Translating", len(texts)) as progress:
            results = self.engine.search(batches, self.options.beam)
            for rows, found in zip(plan, results, strict=True):
                for row, ids in zip(rows, found, strict=True):
                    outputs[row] = ids[: caps[row]]  # A loop ends alike in any batch.
                progress.advance(len(rows))
        if len(plan) > 4:  # After a short job, getting it again for the next would cost too much.
            release_freed_memory()
        eos = [self.tokenizer.eos_token_id]
        self._report_unfinished(
            [text for text, ids in zip(texts, outputs, strict=True) if ids[-1:] != eos]
        )
        return self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
