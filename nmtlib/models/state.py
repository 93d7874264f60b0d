"""What a decoder remembers between the steps of a search.

B sentences have K hypotheses each, which add T tokens a step. A sentence's hypotheses share one
store of N slots, and each sees only the slots of its own tokens. So choosing hypotheses copies no
keys, and a prefix that several have in common is stored and read once.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

SPARE_STEPS = 6  # The least room that a store gains when it is full.


class Keys(NamedTuple):
    """What an attention reads: keys and values, (B, H, S, d) each."""

    keys: Tensor
    values: Tensor

    def for_reuse(self) -> "Keys":
        """A copy in the layout that is read fastest: on a CPU, keys by columns."""
        keys = self.keys.mT.contiguous().mT if self.keys.is_cpu else self.keys.contiguous()
        return Keys(keys, self.values.contiguous())


@dataclass
class Store:
    """One layer's keys of the target so far. The first `used` slots are filled."""

    held: Keys | None = None
    used: int = 0

    def add(self, more: Keys) -> Keys:
        """All keys, ending with `more`."""
        start, self.used = self.used, self.used + more.keys.shape[2]
        if self.held is None:
            self.held = more
            return more
        keys, values = self.held
        keys[:, :, start : self.used], values[:, :, start : self.used] = more
        return Keys(keys[:, :, : self.used], values[:, :, : self.used])


@dataclass
class DecoderState:
    source: list[Keys]  # For each layer.
    source_bias: Tensor
    steps: int = 0  # Tokens in each hypothesis.
    past: list[Store] = field(init=False)
    seen: Tensor = field(init=False)  # (B * K, N), true at a hypothesis's own slots.

    def __post_init__(self) -> None:
        self.past = [Store() for _ in self.source]
        self.seen = self.source_bias.new_zeros(len(self.source_bias), 0, dtype=torch.bool)

    def advance(self, length: int) -> Tensor:
        """Make room for T = `length` more tokens. Gives the slots that they see, (B, K * T, N)."""
        batch, first = len(self.source_bias), self.past[0]
        beam = len(self.seen) // batch
        if first.held and first.used + beam * length > first.held.keys.shape[2]:
            self._repack(beam * (length + max(SPARE_STEPS, self.steps // 8)))
        causal = self.seen.new_ones(length, length).tril()
        own = torch.eye(beam, dtype=torch.bool, device=causal.device).kron(causal)
        old = self.seen.repeat_interleave(length, 0).unflatten(0, (batch, -1))
        visible = torch.cat([old, own.expand(batch, -1, -1)], 2)
        self.seen, self.steps = visible[:, length - 1 :: length].flatten(0, 1), self.steps + length
        return visible

    def _repack(self, room: int) -> None:
        """Drop the slots that no hypothesis sees, keeping the order, and add `room` free ones."""
        seen = self.seen.unflatten(0, (len(self.source_bias), -1))  # (B, K, N)
        live = seen.any(1)
        used = int(live.sum(1).max())
        slots = live.byte().argsort(dim=1, descending=True, stable=True)[:, :used]
        self.seen = seen.gather(2, slots[:, None].expand(-1, seen.shape[1], -1)).flatten(0, 1)
        assert self.past[0].held
        batch, heads, size, width = self.past[0].held.keys.shape
        starts = size * torch.arange(batch * heads, device=slots.device).view(batch, heads, 1)
        rows = (starts + F.pad(slots, (0, room))[:, None]).flatten()
        for store in self.past:
            packed = (each.reshape(-1, width).index_select(0, rows) for each in store.held or ())
            store.held = Keys(*(each.view(batch, heads, -1, width) for each in packed))
            store.used = used

    def select(self, hypotheses: np.ndarray, sentences: np.ndarray) -> None:
        """Go on with these rows (B' * K',) of the hypotheses, which are of these `sentences` (B',).

        Only a sentence that changes place is copied; see `close_gaps`.
        """
        device, count = self.seen.device, len(sentences)
        self.seen = self.seen.index_select(0, torch.as_tensor(hypotheses, device=device))
        moved = np.flatnonzero(sentences != np.arange(count))
        if count == len(self.source_bias) and not len(moved):
            return
        old, new = (torch.as_tensor(rows, device=device) for rows in (sentences[moved], moved))

        def keep(x: Tensor) -> Tensor:
            return (x.index_copy_(0, new, x.index_select(0, old)) if len(moved) else x)[:count]

        self.source_bias = keep(self.source_bias)
        self.source = [Keys(*map(keep, keys)) for keys in self.source]
        for store in self.past:
            store.held = store.held and Keys(*map(keep, store.held))


def close_gaps(going: np.ndarray) -> np.ndarray:
    """The places where `going` is true, in an order that moves as few as possible.

    >>> close_gaps(np.array([True, False, True, True])).tolist()
    [0, 3, 2]
    """
    kept = np.arange(going.sum())
    kept[~going[: len(kept)]] = len(kept) + np.flatnonzero(going[len(kept) :])
    return kept
