"""The Transformer, whose encoder may also attend to a frozen BERT."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from nmtlib.models.layers import DecoderLayer, EncoderLayer, attention_bias, dropout, self_share
from nmtlib.models.shape import Shape, Side
from nmtlib.models.state import DecoderState
from nmtlib.text.subwords import EOS, PAD

Mask = Literal["self", "bert"] | None  # The branch of a fused encoder that is switched off.


class Source(NamedTuple):
    """A batch of source sentences, padded on the right."""

    tokens: Tensor  # (B, S), each ending in EOS
    bert_states: Tensor | None = None  # (B, S', BERT's width)
    bert_lengths: Tensor | None = None  # (B,)


def sinusoids(start: int, length: int, width: int, device: torch.device) -> Tensor:
    """Position vectors (length, width) as fairseq has them: sines, then cosines, counted from 2."""
    positions = torch.arange(start + 2, start + 2 + length, device=device)
    rates = torch.exp(torch.arange(width // 2, device=device) * -(math.log(1e4) / (width // 2 - 1)))
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


def decoder_input(target: Tensor) -> Tensor:
    """The target (B, T) shifted right, behind the EOS that starts every translation."""
    return nn.functional.pad(target[:, :-1], (1, 0), value=EOS)


def _table(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=width**-0.5)
    return table


def _norm(width: int, wanted: bool) -> nn.Module:
    return nn.LayerNorm(width) if wanted else nn.Identity()


class Stack(nn.Module):
    def __init__(self, shape: Shape, side: Side, layer: type[EncoderLayer | DecoderLayer]) -> None:
        super().__init__()
        self.scale = shape.width**0.5 if shape.scaled_embeddings else 1.0
        self.embed_tokens = _table(side.vocab, shape.width)
        self.embed_positions = _table(side.positions + 2, shape.width) if side.positions else None
        self.layernorm_embedding = _norm(shape.width, shape.embedding_norm)
        self.layers: Iterable[Any] = nn.ModuleList(layer(shape, side) for _ in range(side.layers))
        self.layer_norm = _norm(shape.width, side.pre_norm)  # Of the last layer's output.

    def _positions(self, start: int, x: Tensor) -> Tensor:
        if self.embed_positions is None:
            return sinusoids(start, x.shape[1], x.shape[2], x.device)
        table, end = self.embed_positions.weight[2:], start + x.shape[1]
        if end > len(table):
            raise ValueError(
                f"a sentence has {end} tokens, but the model has {len(table)} positions"
            )
        return table[start:end]

    def embed(self, tokens: Tensor, rate: float, start: int = 0) -> Tensor:
        x = self.embed_tokens(tokens)
        x = self.layernorm_embedding(torch.add(self._positions(start, x), x, alpha=self.scale))
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        return dropout(x, rate)


class Transformer(nn.Module):
    """`dropout` and `drop_net` act in training mode only."""

    def __init__(self, shape: Shape, dropout: float = 0.0, drop_net: float = 0.0) -> None:
        super().__init__()
        self.shape, self.dropout, self.drop_net = shape, dropout, drop_net
        self.encoder = Stack(shape, shape.side("encoder"), EncoderLayer)
        self.decoder = Stack(shape, shape.side("decoder"), DecoderLayer)
        if shape.shared_embeddings:
            self.decoder.embed_tokens = self.encoder.embed_tokens
        if not shape.tied_output:
            self.decoder.output_projection = _table(shape.tgt_vocab, shape.width)

    @property
    def output_weight(self) -> Tensor:
        name = "embed_tokens" if self.shape.tied_output else "output_projection"
        return getattr(self.decoder, name).weight  # (V, D)

    @property
    def rate(self) -> float:
        return self.dropout if self.training else 0.0

    def _self_share(self, mask: Mask) -> float:
        """The weight of self-attention in one encoder layer; the rest goes to BERT-Enc."""
        if not self.shape.bert_width or mask == "bert":
            return 1.0
        return 0.0 if mask == "self" else self_share(self.drop_net, self.training)

    def encoder_states(self, source: Source, mask: Mask = None) -> Iterator[Tensor]:
        """The embeddings and then each layer's output, (B, S, D) each. The last is what the
        decoder reads, so in a pre-norm encoder it is normalised."""
        x = self.encoder.embed(source.tokens, self.rate)
        bias = attention_bias(source.tokens[:, None] != PAD)
        bert = None
        if source.bert_states is not None and source.bert_lengths is not None:
            slots = torch.arange(source.bert_states.shape[1], device=x.device)
            visible = slots < source.bert_lengths[:, None, None]
            bert = source.bert_states.to(x.dtype), attention_bias(visible)
        for layer in self.encoder.layers:
            yield x
            x = layer(x, bias, bert, self._self_share(mask), self.rate)
        yield self.encoder.layer_norm(x)

    def start(self, source: Source, mask: Mask = None) -> DecoderState:
        """Encode the source for `decode`."""
        *_, memory = self.encoder_states(source, mask)
        keys = [layer.encoder_attn.keys(memory).for_reuse() for layer in self.decoder.layers]
        return DecoderState(keys, attention_bias(source.tokens[:, None] != PAD))

    def decode(self, inputs: Tensor, state: DecoderState) -> Tensor:
        """Decoder states (B * K, T, D) for the next T inputs, which are added to `state`."""
        x = self.decoder.embed(inputs, self.rate, state.steps)
        bias = attention_bias(state.advance(inputs.shape[1]))
        x = x.view(len(bias), -1, x.shape[2])  # (B, K * T, D)
        for layer, past, source in zip(self.decoder.layers, state.past, state.source, strict=True):
            x = layer(x, past, bias, source, state.source_bias, self.rate)
        return self.decoder.layer_norm(x).view(*inputs.shape, -1)

    def forward(self, source: Source, inputs: Tensor) -> Tensor:
        """Decoder states (B, T, D) under teacher forcing; `output_weight` makes them logits."""
        return self.decode(inputs, self.start(source))
