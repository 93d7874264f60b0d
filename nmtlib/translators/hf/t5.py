"""T5 and mT5 on an x86 CPU, with nmtlib's products and beam search.

CTranslate2 rearranges every weight at every step; here that is done once. B sentences of S tokens,
N without padding; K hypotheses; H heads of width d.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nmtlib.hardware import keep_freed_memory
from nmtlib.hub import load_encoder_decoder
from nmtlib.lanes import in_lanes, lanes
from nmtlib.models.layers import attend, attention_bias
from nmtlib.models.search import Decoder, search
from nmtlib.models.state import DecoderState, Keys
from nmtlib.products import HAS_INT8, ON_X86, Fixed
from nmtlib.translators.hf.engines import Batch, cpu_threads

CPU = torch.device("cpu")


def suits(model_type: str, device: torch.device, precision: str) -> bool:
    arithmetic = precision == "float32" or (precision == "int8" and HAS_INT8)
    return model_type in ("t5", "mt5") and device.type == "cpu" and ON_X86 and arithmetic


def is_likely_faster() -> bool:
    """CTranslate2 has a worker for each core, which suits many cores or a container's quota."""
    return torch.get_num_threads() <= min(8, cpu_threads())


@dataclass
class _Attention:
    norm: nn.Module
    inward: Fixed  # Makes the queries, and in self-attention also the keys and values.
    outward: Fixed
    of_source: Fixed | None = None


class T5Engine:
    """Takes its norms, feed-forward blocks and position biases from transformers' model."""

    name = "nmtlib"

    @torch.no_grad()
    def __init__(self, name: str, start: list[int], precision: str) -> None:
        keep_freed_memory()
        model = load_encoder_decoder(name)
        config, self.int8 = model.config, precision == "int8"
        # Smaller weights need fewer sentences to share them, and larger keys leave room for fewer.
        keys = config.num_decoder_layers * config.num_heads * config.d_kv
        self.batch_rows = min(128, max(16, 2**19 // keys))
        self.batch_tokens = self.batch_rows * (16 if self.int8 else 32)
        self.heads, self.head_width = config.num_heads, config.d_kv
        self.encoder, self.decoder = model.encoder, model.decoder
        self.positions = self.encoder.block[0].layer[0].SelfAttention.compute_bias
        reach = config.relative_attention_max_distance + 1
        biases = self.decoder.block[0].layer[0].SelfAttention.compute_bias(reach, reach)
        self.by_age = biases[0, :, :, 0].clone()  # (H, reach); any greater age is like the last.
        self.encoder_blocks = [self._block(*block.layer) for block in self.encoder.block]
        self.decoder_blocks = [self._block(*block.layer) for block in self.decoder.block]
        scale = config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1
        project = Fixed(model.lm_head.weight * scale, self.int8)
        self.rules = Decoder(self._decode, project, start[0], config.eos_token_id, [], True)

    def workers(self, sentences: int) -> int:
        return lanes(CPU) if sentences >= 32 else 1  # One batch reads the weights only once.

    def _joined(self, attention: nn.Module, names: str) -> Fixed:
        """The named projections as one. They leave `attention`, so that memory holds them once."""
        weight = torch.cat([getattr(attention, name).weight for name in names])
        for name in names:
            delattr(attention, name)
        return Fixed(weight, self.int8)

    def _block(self, first: Any, *rest: Any) -> tuple[Any, ...]:
        """Self-attention, in the decoder also attention to the source, and the feed-forward."""
        *middle, feed_forward = rest
        own = (self._joined(first.SelfAttention, names) for names in ("qkv", "o"))
        attentions = [_Attention(first.layer_norm, *own)]
        for layer in middle:
            parts = (self._joined(layer.EncDecAttention, names) for names in ("q", "o", "kv"))
            attentions.append(_Attention(layer.layer_norm, *parts))
        for name, layer in list(feed_forward.DenseReluDense.named_children()):
            if isinstance(layer, nn.Linear):
                setattr(feed_forward.DenseReluDense, name, Fixed(layer.weight, self.int8))
        return *attentions, feed_forward

    def _split(self, x: Tensor) -> Tensor:
        """(B, T, n * H * d) as n of (B, H, T, d)."""
        return x.unflatten(2, (-1, self.heads, self.head_width)).permute(2, 0, 3, 1, 4)

    def _start(self, sources: list[list[int]]) -> DecoderState:
        """Encode. Only attention sees padding, where it finds copies of real tokens, masked."""
        lengths = torch.tensor([len(source) for source in sources])
        real = torch.arange(int(lengths.max())) < lengths[:, None]  # (B, S)
        places = real.flatten().cumsum(0).view(real.shape) - 1
        source_bias = attention_bias(real[:, None])
        bias = source_bias + self.positions(real.shape[1], real.shape[1])

        def padded(x: Tensor) -> Tensor:
            return self._split(nn.functional.embedding(places, x))

        x = self.encoder.embed_tokens(torch.tensor([i for ids in sources for i in ids]))  # (N, D)
        for own, feed_forward in self.encoder_blocks:
            queries, *keys = padded(own.inward(own.norm(x)))
            x = feed_forward(x + own.outward(attend(queries, Keys(*keys), bias, 1.0)[real]))
        x = self.encoder.final_layer_norm(x)
        source = [padded(cross.of_source(x)) for _, cross, _ in self.decoder_blocks]
        return DecoderState([Keys(*each).for_reuse() for each in source], source_bias)

    def _decode(self, tokens: Tensor, state: DecoderState) -> Tensor:
        visible = state.advance(1)  # (B, K, slots)
        counts = visible.cumsum(2)
        ages = (counts[..., -1:] - counts).clamp(max=self.by_age.shape[1] - 1)
        by_age = self.by_age.index_select(1, ages.flatten()).view(-1, *ages.shape)
        bias = attention_bias(visible) + by_age.transpose(0, 1).contiguous()
        x = self.decoder.embed_tokens(tokens.view(len(visible), -1))  # (B, K, D)
        layers = zip(self.decoder_blocks, state.past, state.source, strict=True)
        for (own, cross, feed_forward), past, source in layers:
            queries, *keys = self._split(own.inward(own.norm(x)))
            x += own.outward(attend(queries, past.add(Keys(*keys)), bias, 1.0))
            [queries] = self._split(cross.inward(cross.norm(x)))
            x = feed_forward(x + cross.outward(attend(queries, source, state.source_bias, 1.0)))
        return self.decoder.final_layer_norm(x)

    def search(self, batches: Sequence[Batch], beam: int) -> Iterator[list[list[int]]]:
        @torch.inference_mode()
        def translate(batch: Batch) -> list[list[int]]:
            found = search(self.rules, self._start(batch[0]), np.array(batch[1]), beam, 1.0)
            return [best.tokens + [self.rules.eos] * (not best.capped) for best in found]

        return in_lanes(translate, batches, CPU)
