"""Batched beam search, with fairseq's rules for finishing and ranking hypotheses."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmtlib.models.state import DecoderState, close_gaps
from nmtlib.models.transformer import Mask, Source, Transformer
from nmtlib.products import for_reuse, linear
from nmtlib.text.subwords import BOS, EOS, PAD, UNK

BLOCK = 64


class Hypothesis(NamedTuple):
    score: float  # Log-probability over length ** length_penalty.
    tokens: list[int]  # Without EOS.
    capped: bool  # Ended by the length limit, not by the model.


class Decoder(NamedTuple):
    """What a search needs of a model."""

    decode: Callable[[Tensor, DecoderState], Tensor]  # Tokens (B * K, 1) to states (B * K, 1, D).
    project: Callable[[Tensor], Tensor]  # States to logits.
    start: int
    eos: int
    banned: list[int]
    may_be_empty: bool


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)` of (B, N), faster: the k best lie in the k blocks with the best maxima."""
    if scores.shape[1] < BLOCK * k:
        return scores.topk(k)
    whole, slots = scores.shape[1] // BLOCK * BLOCK, torch.arange(BLOCK, device=scores.device)
    blocks = scores[:, :whole].unflatten(1, (-1, BLOCK)).amax(2).topk(k, sorted=False).indices
    rest = (whole + slots[: scores.shape[1] - whole]).expand(len(scores), -1)
    columns = torch.cat([(blocks[..., None] * BLOCK + slots).flatten(1), rest], 1)
    best, places = scores.gather(1, columns).topk(k)
    return best, columns.gather(1, places)


def length_limits(network: Transformer, source: Source) -> np.ndarray:
    """The most tokens that each translation may have before its EOS."""
    limits = 3 * (source.tokens != PAD).sum(1).cpu().numpy() + 20
    positions = network.shape.decoder_positions
    return limits.clip(max=positions - 1) if positions else limits


def _candidates(
    logits: Tensor, scores: Tensor, banned: list[int], capped: np.ndarray, eos: int, count: int
) -> tuple[Tensor, Tensor]:
    """Each sentence's `count` best next steps: their scores, and their places in (K, V)."""
    totals = torch.log_softmax(logits, 2, out=logits).add_(scores[..., None])  # (B, K, V)
    for token in banned:
        totals[..., token] = -torch.inf
    for row in np.flatnonzero(capped):
        totals[row, :, :eos] = totals[row, :, eos + 1 :] = -torch.inf
    return top(totals.flatten(1), min(count, totals[0].numel()))


def search(
    decoder: Decoder, state: DecoderState, limits: np.ndarray, beam: int, length_penalty: float
) -> list[Hypothesis]:
    """The best translation of each sentence. A sentence leaves the batch once `beam` have ended.

    The choices are made in numpy, whose calls cost less. A step waits for a GPU to get them.
    """
    device, eos = state.source_bias.device, decoder.eos
    active = np.arange(len(limits))  # The B sentences still searched.
    ended = np.zeros_like(active)  # How many of each one's hypotheses have ended.
    # (B * K, steps); K is 1 at first.
    tokens: np.ndarray = np.full((len(limits), 1), decoder.start)
    scores = np.zeros((len(limits), 1), np.float32)  # (B, K)
    found = [Hypothesis(-np.inf, [], False)] * len(limits)

    while len(active):
        step, (size, width) = tokens.shape[1], scores.shape
        capped = limits[active] < step
        banned = decoder.banned + [eos] * (step == 1 and not decoder.may_be_empty)
        states = decoder.decode(torch.tensor(tokens[:, -1:], device=device), state)
        states, so_far = states.view(size, width, -1), torch.tensor(scores, device=device)
        # On a CPU, logits come in parts: a small model's then stay in cache.
        most = max(1, max(states.shape[2] // 2, 128) // width) if states.is_cpu else size
        parts = []
        for rows in (slice(first, first + most) for first in range(0, size, most)):
            logits = decoder.project(states[rows]).float()
            # Twice the beam, so that a full beam is left even if half of the candidates end.
            parts.append(_candidates(logits, so_far[rows], banned, capped[rows], eos, 2 * beam))
        best, places = (torch.cat(each).cpu().numpy() for each in zip(*parts, strict=True))
        if np.isnan(best).any():
            raise FloatingPointError(
                "the model's scores are not numbers; its training has diverged"
            )
        parents, words = np.divmod(places, logits.shape[2])
        parents += width * np.arange(size)[:, None]

        ending = words == eos
        for row, rank in np.argwhere((ending & (best > -np.inf))[:, :beam]).tolist():
            ended[row] += 1
            score = float(best[row, rank] / step**length_penalty)
            if score > found[active[row]].score:
                ids = tokens[parents[row, rank], 1:].tolist()
                found[active[row]] = Hypothesis(score, ids, bool(capped[row]))

        kept = close_gaps((ended < beam) & ~capped)
        best[ending] = -np.inf
        chosen = kept[:, None], ending[kept].argsort(1, kind="stable")[:, :beam]
        scores, parents = best[chosen], parents[chosen].ravel()
        tokens = np.column_stack([tokens[parents], words[chosen].ravel()])
        state.select(parents, kept)
        active, ended = active[kept], ended[kept]
    return found


@torch.inference_mode()
def beam_search(
    network: Transformer, source: Source, beam: int, length_penalty: float, mask: Mask = None
) -> list[Hypothesis]:
    """`search` with one of our Transformers."""
    project = partial(linear, weight=for_reuse(network.output_weight))
    decoder = Decoder(network.decode, project, EOS, EOS, [BOS, PAD, UNK], may_be_empty=False)
    limits = length_limits(network, source)
    return search(decoder, network.start(source, mask), limits, beam, length_penalty)
