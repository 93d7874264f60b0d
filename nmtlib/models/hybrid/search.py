"""Batched beam search in which a hypothesis grows by a token or by a phrase.

Each of B sentences has W rows: the main beam, and then the beam of hypotheses that are inside a
phrase. An empty row has the score -inf. Scores over the vocabulary stay on the network's device,
and the bookkeeping is NumPy's. Hypotheses finish and are ranked as in `models.search`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nmtlib.models.hybrid.language_model import LanguageModel
from nmtlib.models.hybrid.settings import FEATURES, LM, OF_PHRASES, TOKENS, Settings
from nmtlib.models.hybrid.table import PhrasePairs
from nmtlib.models.hybrid.trie import ranks
from nmtlib.models.search import length_limits, top
from nmtlib.models.state import DecoderState, close_gaps
from nmtlib.models.transformer import Mask, Source, Transformer
from nmtlib.products import for_reuse, linear
from nmtlib.text.subwords import BOS, EOS, PAD, UNK


class Derivation(NamedTuple):
    """A finished translation. Its `score` is `neural + features @ settings.weights`."""

    score: float
    tokens: list[int]  # Without EOS.
    capped: bool
    phrases: list[tuple[slice, slice]]  # The source tokens and the target tokens of each.
    neural: float  # This, and each feature but the token count, is over length ** length_penalty.
    features: np.ndarray


class Beams(NamedTuple):
    """R = B * W hypotheses."""

    score: np.ndarray  # (R,) the weighted sum so far, but for the token count, which all share
    features: np.ndarray  # (R, F)
    history: np.ndarray  # (R, steps, 4): a token, and the `span` of a phrase that it starts
    rest: np.ndarray  # (R, L) tokens that a phrase has yet to write, then PAD
    attention: np.ndarray  # (R, S) summed over the steps; inf where a phrase has translated
    context: np.ndarray  # The language model's.
    text: np.ndarray  # (R,) a number that is equal where sentence and tokens are


class Moves(NamedTuple):
    """C ways to extend a hypothesis by one token."""

    parent: np.ndarray  # (C,)
    score: np.ndarray  # (C,)
    tokens: np.ndarray  # (C, L) the token to write, the rest of its phrase, then PAD
    span: np.ndarray  # (C, 3) a new phrase's source position and its two lengths, or zeros
    features: np.ndarray  # (C, 4) of a new phrase

    @classmethod
    def plain(cls, parent: np.ndarray, score: np.ndarray, tokens: np.ndarray) -> "Moves":
        """Moves that start no phrase."""
        size = len(parent)
        return cls(parent, score, tokens, np.zeros((size, 3), int), np.zeros((size, 4)))

    def take(self, index: np.ndarray) -> "Moves":
        return Moves(*(each[index] for each in self))


@dataclass(frozen=True, eq=False)
class Search:
    network: Transformer
    table: PhrasePairs
    lm: LanguageModel
    settings: Settings
    beam: int
    length_penalty: float

    @property
    def phrase_beam(self) -> int:
        return self.beam if len(self.table) and self.settings.focus < 1 else 0

    @torch.no_grad()
    def run(self, source: Source, mask: Mask = None) -> list[list[Derivation]]:
        """Up to `beam` distinct translations of each sentence, best first."""
        state = self.network.start(source, mask)
        ids, output = source.tokens.cpu().numpy(), for_reuse(self.network.output_weight)
        limits = length_limits(self.network, source)
        spans, real = self.table.spans(ids), (ids != PAD) & (ids != EOS)
        finished: list[list[Derivation]] = [[] for _ in ids]
        active: np.ndarray = np.arange(len(ids))  # The sentences still searched.
        beams = self._start(*ids.shape)

        while True:
            width = len(beams.score) // len(active)
            capped = limits[active] < beams.history.shape[1]
            totals, attention = self._step(beams, state, output, capped)
            attention = attention * real[active].repeat(width, 0)
            kinds = [self._by_token(totals, width), self._forced(beams, totals)]
            if self.phrase_beam:
                kinds.append(self._by_phrase(beams, totals, attention, spans[active], width))
            moves = Moves(*map(np.concatenate, zip(*kinds, strict=True)))
            if np.isnan(moves.score).any():
                raise FloatingPointError("the model's scores are not numbers")
            ended, kept, slots = self._prune(moves, beams.text, width)

            done = self._extend(beams, moves.take(ended), attention)
            for index, row in enumerate(moves.parent[ended] // width):
                if len(finished[active[row]]) < self.beam:
                    finished[active[row]].append(self._finish(done, index, bool(capped[row])))
            going = close_gaps([len(finished[i]) < self.beam for i in active] & ~capped)
            if not len(going):
                return [sorted(each, key=lambda found: -found.score) for each in finished]

            # An empty row repeats its sentence's best move, which gives the decoder valid input.
            grid = np.full((len(active), self.beam + self.phrase_beam), -1)
            grid[moves.parent[kept] // width, slots] = kept
            moves = moves.take(np.where(grid < 0, grid[:, :1], grid)[going].ravel())
            moves.score[grid[going].ravel() < 0] = -np.inf
            beams = self._extend(beams, moves, attention)
            state.select(moves.parent, going)
            active = active[going]

    def _start(self, rows: int, source_length: int) -> Beams:
        return Beams(
            np.zeros(rows, np.float32),
            np.zeros((rows, len(FEATURES))),
            np.tile([EOS, 0, 0, 0], (rows, 1, 1)),
            np.full((rows, self.table.longest), PAD),
            np.zeros((rows, source_length), np.float32),
            self.lm.start(rows),
            np.arange(rows),
        )

    def _step(
        self, beams: Beams, state: DecoderState, output: Tensor, capped: np.ndarray
    ) -> tuple[Tensor, np.ndarray]:
        """Each row's score after each next token (R, V), and the attention of this step (R, S)."""
        device = output.device
        inputs = torch.from_numpy(beams.history[:, -1, :1].copy()).to(device)
        states, attention = decode_with_attention(self.network, inputs, state)
        totals = linear(states[:, 0], output).float().log_softmax(1)
        totals += torch.from_numpy(beams.score).to(device)[:, None]
        if self.settings.lm:
            self.lm.add_to(totals, beams.context, self.settings.lm)
        totals[:, [BOS, PAD, UNK] + [EOS] * (beams.history.shape[1] == 1)] = -torch.inf
        if capped.any():
            over = torch.from_numpy(capped).to(device)
            totals.unflatten(0, (len(capped), -1))[over, :, UNK:] = -torch.inf
        return totals, attention

    def _by_token(self, totals: Tensor, width: int) -> Moves:
        """The main beam's best tokens: twice the beam, since half of them may be EOS."""
        scores = totals.unflatten(0, (-1, width))[:, : self.beam].flatten(1)
        best, places = (x.cpu().numpy() for x in top(scores, min(2 * self.beam, scores.shape[1])))
        slots, words = np.divmod(places, totals.shape[1])
        tokens = np.full((words.size, self.table.longest), PAD)
        tokens[:, 0] = words.ravel()
        parent = slots + width * np.arange(len(slots))[:, None]
        return Moves.plain(parent.ravel(), best.ravel(), tokens)

    def _forced(self, beams: Beams, totals: Tensor) -> Moves:
        parent = np.flatnonzero(beams.rest[:, 0] != PAD)
        return Moves.plain(parent, _pick(totals, parent, beams.rest[parent, 0]), beams.rest[parent])

    def _by_phrase(
        self, beams: Beams, totals: Tensor, attention: np.ndarray, spans: np.ndarray, width: int
    ) -> Moves:
        """Every phrase that begins where a free hypothesis looks and is wholly uncovered."""
        free = (beams.rest[:, 0] == PAD) & np.isfinite(beams.score)
        rows = np.flatnonzero(free & (attention.max(1) > self.settings.focus))
        peak = attention[rows].argmax(1)
        places = (peak[:, None] + np.arange(self.table.longest)).clip(max=attention.shape[1] - 1)
        uncovered = beams.attention[rows[:, None], places] <= self.settings.coverage
        which, last = np.logical_and.accumulate(uncovered, 1).nonzero()
        index, entry = self.table.entries(spans[rows[which] // width, peak[which], last])
        which, length, tokens = which[index], last[index] + 1, self.table.targets[entry]
        span = np.column_stack([peak[which], length, (tokens != PAD).sum(1)])
        features = np.column_stack([np.ones(len(entry)), length, self.table.log_probs[entry]])
        bonus = (features @ self.settings.weights[OF_PHRASES]).astype(np.float32)
        score = _pick(totals, rows[which], tokens[:, 0]) + bonus
        return Moves(rows[which], score, tokens, span, features)

    def _prune(
        self, moves: Moves, text: np.ndarray, width: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The moves that finish, those that stay in a beam, and the row of each in its sentence."""
        sentence, token = moves.parent // width, moves.tokens[:, 0]
        order = np.lexsort((-moves.score, sentence))
        order = order[np.isfinite(moves.score[order])]
        is_inside = (moves.tokens[order, 1:] != PAD).any(1)
        main, inside = order[~is_inside], order[is_inside]
        # Many derivations write the same tokens, and would fill the beam. The best one stays.
        written = text[moves.parent[main]] * len(self.lm.unigrams) + token[main]
        main = main[np.sort(np.unique(written, return_index=True)[1])]
        ended = main[(token[main] == EOS) & (ranks(sentence[main]) < self.beam)]
        main = main[token[main] != EOS]
        main = main[ranks(sentence[main]) < self.beam]
        inside = inside[ranks(sentence[inside]) < self.phrase_beam]
        slots = np.append(ranks(sentence[main]), self.beam + ranks(sentence[inside]))
        return ended, np.append(main, inside), slots

    def _extend(self, beams: Beams, moves: Moves, attention: np.ndarray) -> Beams:
        old, token = Beams(*(each[moves.parent] for each in beams)), moves.tokens[:, 0]
        log_probs, context = self.lm.advance(old.context, token)
        old.features[:, LM] += log_probs
        old.features[:, OF_PHRASES] += moves.features
        offset = np.arange(attention.shape[1]) - moves.span[:, :1]
        translated = (offset >= 0) & (offset < moves.span[:, 1:2])
        return Beams(
            moves.score,
            old.features,
            np.concatenate([old.history, np.column_stack([token, moves.span])[:, None]], 1),
            np.pad(moves.tokens[:, 1:], ((0, 0), (0, 1)), constant_values=PAD),
            np.where(translated, np.inf, old.attention + attention[moves.parent]),
            context,
            np.unique(old.text * len(self.lm.unigrams) + token, return_inverse=True)[1],
        )

    def _finish(self, done: Beams, row: int, capped: bool) -> Derivation:
        steps, weights = done.history[row, 1:].tolist(), self.settings.weights
        norm = len(steps) ** self.length_penalty
        features = done.features[row] / norm
        score = float(done.score[row]) / norm
        neural = score - float(features @ weights)
        features[TOKENS] = len(steps)  # Divided by the length, the count would say nothing.
        phrases = [
            (slice(start, start + read), slice(step, step + written))
            for step, (_, start, read, written) in enumerate(steps)
            if read
        ]
        score += self.settings.tokens * len(steps)
        return Derivation(score, [s[0] for s in steps[:-1]], capped, phrases, neural, features)


@torch.no_grad()
def decode_with_attention(
    network: Transformer, inputs: Tensor, state: DecoderState
) -> tuple[Tensor, np.ndarray]:
    """The states after `inputs` (R, T), and the last layer's mean attention (R * T, S)."""
    seen: list[Tensor] = []
    *_, layer = network.decoder.layers
    with layer.encoder_attn.register_forward_pre_hook(
        lambda attn, arguments: seen.append(attn.weights(*arguments).mean(1))
    ):
        states = network.decode(inputs, state)
    return states, seen[0].flatten(0, 1).cpu().numpy()


def _pick(totals: Tensor, rows: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    places = torch.from_numpy(rows * totals.shape[1] + tokens).to(totals.device)
    return totals.take(places).cpu().numpy()
