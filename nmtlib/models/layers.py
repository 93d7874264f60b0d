"""Transformer layers, with fairseq's weight names.

B sentences, T query and S key positions, H heads, width D = H * d.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from nmtlib.lanes import lane
from nmtlib.models.shape import Shape, Side
from nmtlib.models.state import Keys, Store
from nmtlib.products import Linear

REGISTER = 16  # A CPU softmax is ten times slower on rows that do not fill a vector register.
ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_accurate": partial(F.gelu, approximate="tanh"),
}


def attention_bias(visible: Tensor) -> Tensor:
    """Turn a mask (B or 1, T or 1, S), true where a key may be read, into 0 and -inf scores."""
    return torch.where(visible, 0.0, -torch.inf)[:, None]


@lru_cache(maxsize=16)
@torch.inference_mode(False)  # Training may read what a search has cached.
def _keep_masks(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(size, generator=torch.Generator().manual_seed(size))
    return (draws >= rate).to(dtype) / (1 - rate)


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout. On a CPU, where drawing a mask costs more than a layer's products, the mask is a
    window at a random offset into a fixed sequence of draws that is at least twice as long."""
    if rate == 0:
        return x
    if not x.is_cpu:
        return F.dropout(x, rate)
    masks = _keep_masks(max(2 << x.numel().bit_length(), 1 << 21), rate, x.dtype)
    start = int(torch.randint(len(masks) - x.numel(), (), generator=lane.generator))
    return x * masks[start : start + x.numel()].view(x.shape)


def linear(inputs: int, outputs: int, gain: float = 1.0) -> Linear:
    layer = Linear(inputs, outputs)
    nn.init.xavier_uniform_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def attention_weights(queries: Tensor, keys: Tensor, bias: Tensor, scale: float) -> Tensor:
    """Attention of each head, (B, H, T, S), in float32."""
    scores, size = torch.add(bias, (queries @ keys.mT).float(), alpha=scale), keys.shape[2]
    if size < REGISTER:
        return F.pad(scores, (0, REGISTER - size), value=-torch.inf).softmax(3)[..., :size]
    return scores.softmax(3)


def attend(queries: Tensor, memory: Keys, bias: Tensor, scale: float) -> Tensor:
    """What `queries` (B, H, T, d) read, with the heads joined: (B, T, D)."""
    if queries.is_cpu:  # There, explicit products beat the fused kernel on short sentences.
        weights = attention_weights(queries, memory.keys, bias, scale)
        mixed = weights.to(memory.values.dtype) @ memory.values
    else:
        bias = bias.to(queries.dtype)
        mixed = F.scaled_dot_product_attention(queries, *memory, bias, scale=scale)
    return mixed.transpose(1, 2).flatten(2)


class Attention(nn.Module):
    def __init__(
        self, shape: Shape, key_width: int | None = None, heads: int | None = None
    ) -> None:
        super().__init__()
        self.heads = heads or shape.heads
        self.scale = (shape.width // self.heads) ** -0.5
        self.q_proj = linear(shape.width, shape.width, 0.5**0.5)
        self.k_proj = linear(key_width or shape.width, shape.width, 0.5**0.5)
        self.v_proj = linear(key_width or shape.width, shape.width, 0.5**0.5)
        self.out_proj = linear(shape.width, shape.width)

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)  # (B, H, T, d)

    def keys(self, memory: Tensor) -> Keys:
        return Keys(self._split(self.k_proj(memory)), self._split(self.v_proj(memory)))

    def weights(self, x: Tensor, memory: Keys, bias: Tensor) -> Tensor:
        return attention_weights(self._split(self.q_proj(x)), memory.keys, bias, self.scale)

    def forward(self, x: Tensor, memory: Keys, bias: Tensor) -> Tensor:
        return self.out_proj(attend(self._split(self.q_proj(x)), memory, bias, self.scale))


def fuse(share: float, own: Callable[[], Tensor], bert: Callable[[], Tensor]) -> Tensor:
    """`share` of self-attention and the rest of BERT-Enc. A branch with no weight is not run."""
    if share in (0, 1):
        return own() if share else bert()
    first = own()
    return torch.lerp(bert(), first, share)


def self_share(drop_net: float, training: bool) -> float:
    """The weight of self-attention in a fused layer. Drop-net makes it 0 or 1 now and then."""
    draw = float(torch.rand((), generator=lane.generator)) if training else 0.5
    return 1.0 if draw < drop_net else 0.0 if draw > 1 - drop_net else 0.5


class Layer(nn.Module):
    """What encoder and decoder layers share: self-attention and the feed-forward block."""

    def __init__(self, shape: Shape, side: Side) -> None:
        super().__init__()
        self.pre_norm, self.activation = side.pre_norm, ACTIVATIONS[shape.activation]
        self.self_attn = Attention(shape, heads=side.heads)
        self.self_attn_layer_norm = nn.LayerNorm(shape.width)
        self.fc1 = Linear(shape.width, side.ffn_width)
        self.fc2 = Linear(side.ffn_width, shape.width)
        self.final_layer_norm = nn.LayerNorm(shape.width)

    def before(self, norm: nn.LayerNorm, x: Tensor) -> Tensor:
        """What a block reads."""
        return norm(x) if self.pre_norm else x

    def after(self, norm: nn.LayerNorm, x: Tensor) -> Tensor:
        """What a block hands on, of the sum of its input and its output."""
        return x if self.pre_norm else norm(x)

    def feed_forward(self, x: Tensor, rate: float) -> Tensor:
        hidden = self.activation(self.fc1(self.before(self.final_layer_norm, x)))
        return self.after(self.final_layer_norm, x + dropout(self.fc2(hidden), rate))


class EncoderLayer(Layer):
    def __init__(self, shape: Shape, side: Side) -> None:
        super().__init__(shape, side)
        if shape.bert_width:
            self.bert_attn = Attention(shape, shape.bert_width)

    def forward(
        self, x: Tensor, bias: Tensor, bert: tuple[Tensor, Tensor] | None, share: float, rate: float
    ) -> Tensor:
        """`share` weighs self-attention, and `1 - share` attention to BERT's (states, bias)."""
        queries = self.before(self.self_attn_layer_norm, x)

        def read(attention: Attention, memory: tuple[Tensor, Tensor] | None) -> Tensor:
            assert memory is not None
            return dropout(attention(queries, attention.keys(memory[0]), memory[1]), rate)

        mixed = fuse(
            share, lambda: read(self.self_attn, (queries, bias)), lambda: read(self.bert_attn, bert)
        )
        return self.feed_forward(self.after(self.self_attn_layer_norm, x + mixed), rate)


class DecoderLayer(Layer):
    def __init__(self, shape: Shape, side: Side) -> None:
        super().__init__(shape, side)
        self.encoder_attn = Attention(shape, heads=side.heads)
        self.encoder_attn_layer_norm = nn.LayerNorm(shape.width)

    def forward(
        self, x: Tensor, past: Store, bias: Tensor, source: Keys, source_bias: Tensor, rate: float
    ) -> Tensor:
        """Adds the keys of `x` to `past`. In a search, T spans all hypotheses of a sentence."""
        queries = self.before(self.self_attn_layer_norm, x)
        keys = past.add(self.self_attn.keys(queries))
        x = x + dropout(self.self_attn(queries, keys, bias), rate)
        x = self.after(self.self_attn_layer_norm, x)
        queries = self.before(self.encoder_attn_layer_norm, x)
        x = x + dropout(self.encoder_attn(queries, source, source_bias), rate)
        return self.feed_forward(self.after(self.encoder_attn_layer_norm, x), rate)
