"""Beam search over token ids, by CTranslate2 or by transformers, with the same settings."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ctranslate2
import torch
import transformers

from nmtlib.files import read_json
from nmtlib.hardware import keep_freed_memory
from nmtlib.hub import load_encoder_decoder
from nmtlib.processes import cores

# Sources, and the most tokens to produce for each. An engine yields each batch's outputs in turn;
# an output leaves out the start tokens and ends with EOS unless it reached that cap.
Batch = tuple[list[list[int]], list[int]]


def cpu_threads() -> int:
    """The cores that affinity, a container's quota and OMP_NUM_THREADS leave to this process."""
    setting = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores(), int(setting) if setting.isdigit() and int(setting) else 1 << 30)


class CTranslate2Engine:
    """Runs a model from `conversion.converted`, whose tokens are named by their ids."""

    name, batch_rows = "ctranslate2", 64

    def __init__(
        self, folder: Path, start: list[int], device: torch.device, precision: str
    ) -> None:
        keep_freed_memory()
        # Workers with a batch each scale better than threads within one small matrix product.
        threads = cpu_threads() if device.type == "cpu" else 1
        workers = min(threads, 16)
        self.batch_tokens = 2560 if device.type == "cpu" else 4096
        self.translator = ctranslate2.Translator(
            str(folder),
            device.type,
            device_index=device.index or 0,
            compute_type=precision,
            inter_threads=workers,
            intra_threads=threads // workers,
            max_queued_batches=-1,
        )
        # A converted mBART takes its first token from the prefix; the others know theirs.
        starts_itself = read_json(folder / "config.json")["decoder_start_token"] is not None
        self.prefix = list(map(str, start[starts_itself:]))
        self.given = len(start) - 1  # Start tokens that come back in the output.

    def workers(self, sentences: int) -> int:
        return self.translator.num_translators

    def search(self, batches: Iterable[Batch], beam: int) -> Iterator[list[list[int]]]:
        # Only a few batches wait in the queue, so that an interrupt takes effect soon.
        running: deque[list[Any]] = deque()
        for sources, caps in batches:
            running.append(self._submit(sources, max(caps), beam))
            if len(running) > 3 * self.translator.num_translators:
                yield self._collect(running.popleft())
        yield from map(self._collect, running)

    def _submit(self, sources: list[list[int]], cap: int, beam: int) -> list[Any]:
        return self.translator.translate_batch(
            [list(map(str, source)) for source in sources],
            [self.prefix] * len(sources) if self.prefix else None,
            asynchronous=True,
            beam_size=beam,
            max_input_length=0,  # The default cuts the input without a word.
            min_decoding_length=0,
            max_decoding_length=self.given + cap,
            return_end_token=True,
        )

    def _collect(self, results: list[Any]) -> list[list[int]]:
        outputs = (result.result().hypotheses[0][self.given :] for result in results)
        return [list(map(int, output)) for output in outputs]


class TransformersEngine:
    name, batch_rows = "transformers", 64

    def __init__(self, name: str, start: list[int], device: torch.device, precision: str) -> None:
        if precision == "int8":
            raise ValueError(f"int8 needs CTranslate2, which is not running {name}; use float32")
        model = load_encoder_decoder(name, getattr(torch, precision))
        self.model, self.start = model.to(device).eval(), start
        self.batch_tokens = 1024 if device.type == "cpu" else 4096
        self.eos, self.pad = model.config.eos_token_id, model.config.pad_token_id
        # The model's own settings may sample, or force an EOS that would hide a cut.
        is_marian = model.config.model_type == "marian"  # Its padding token was never trained.
        model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=start[0],
            eos_token_id=self.eos,
            pad_token_id=self.pad,
            suppress_tokens=[self.pad] if is_marian else None,
            renormalize_logits=is_marian,
        )

    def workers(self, sentences: int) -> int:
        return 1

    def search(self, batches: Iterable[Batch], beam: int) -> Iterator[list[list[int]]]:
        for sources, caps in batches:
            rows = [torch.tensor(source, device=self.model.device) for source in sources]
            pad = torch.nn.utils.rnn.pad_sequence
            outputs = self.model.generate(
                input_ids=pad(rows, batch_first=True, padding_value=self.pad),  # (B, S)
                attention_mask=pad([torch.ones_like(row) for row in rows], batch_first=True),
                decoder_input_ids=rows[0].new_tensor([self.start] * len(rows)),
                num_beams=beam,
                max_new_tokens=max(caps),
                early_stopping=beam > 1,  # CTranslate2's rule: stop once `beam` outputs are whole.
            )[:, len(self.start) :]  # (B, T)
            yield [
                output[: output.index(self.eos) + 1] if self.eos in output else output
                for output in outputs.tolist()
            ]
