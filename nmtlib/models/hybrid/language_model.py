"""An n-gram model with interpolated Kneser-Ney smoothing, which scores all next tokens at once.

With h' for the context h less its first token, p(w|h) = seen(h w) + gamma(h) p(w|h'). In logarithms
this is a sum over the orders, log p(w|h) = log p(w|h') + backoff(h) + gain(h w), where the gain is
0 for all but the few tokens that were seen after h. EOS both ends a sentence and starts the next.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtlib.models.hybrid.trie import ABSENT, Trie, run_lengths
from nmtlib.text.subwords import EOS

DISCOUNT = 0.75


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """A context (R, order - 1) holds the nodes of the last 1, 2, ... tokens of R hypotheses."""

    trie: Trie
    order: int
    unigrams: np.ndarray  # (V,) log p(w)
    backoff: np.ndarray  # For each node, and a last 0 for ABSENT.
    gain: np.ndarray  # Likewise.

    def start(self, rows: int) -> np.ndarray:
        nothing = np.full((rows, self.order - 1), ABSENT)
        return self.advance(nothing, np.full(rows, EOS))[1]

    def advance(self, context: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-probability (R,) of each hypothesis's next token, and the context after it."""
        grams = self.trie.child(np.pad(context, ((0, 0), (1, 0))), tokens[:, None])
        higher = (self.backoff[context] + self.gain[grams[:, 1:]]).sum(1)
        return self.unigrams[tokens] + higher, grams[:, :-1]

    def add_to(self, scores: Tensor, context: np.ndarray, weight: float) -> None:
        """Add `weight` * log p(w|context) to `scores` (R, V), for every token w."""
        index, grams, tokens = self.trie.children(context.ravel())
        rows = np.repeat(np.arange(len(context)), context.shape[1])
        parts = self.unigrams, self.backoff[context].sum(1, keepdims=True), self.gain[grams]
        unigrams, backoff, gain = (torch.from_numpy(each).to(scores.device) for each in parts)
        places = torch.from_numpy(rows[index] * scores.shape[1] + tokens).to(scores.device)
        scores.add_(unigrams, alpha=weight).add_(backoff, alpha=weight)
        scores.view(-1).index_add_(0, places, weight * gain)

    def perplexity(self, sentences: list[list[int]]) -> float:
        """For each token, the EOS of each sentence included."""
        rows = sorted(([*sentence, EOS] for sentence in sentences), key=len, reverse=True)
        context, total = self.start(len(rows)), 0.0
        for step in range(len(rows[0])):
            tokens = np.array([row[step] for row in rows if step < len(row)])
            log_probs, context = self.advance(context[: len(tokens)], tokens)
            total += float(log_probs.sum())
        return float(np.exp(-total / sum(map(len, rows))))


def train_language_model(tokens: np.ndarray, vocab: int, order: int = 4) -> LanguageModel:
    """From sentences end to end (T,), with EOS after each."""
    if order < 2:
        raise ValueError(f"the language model's order must be at least 2, not {order}")
    tokens = np.concatenate([[EOS], tokens])
    room = np.append(run_lengths(tokens[1:] != EOS) + 2, 1)  # Up to the next EOS, which is in.
    trie, nodes = Trie.build(tokens, room, order, vocab)

    # The longest n-grams count their occurrences, and so do those that start a sentence. The others
    # count the distinct tokens that precede them.
    counts, shorter = np.zeros(len(trie)), np.zeros(len(trie), np.int32)
    for n in range(2, order + 1):
        at = np.flatnonzero(room >= n)
        shorter[nodes[n, at]] = nodes[n - 1, at + 1]  # The n-gram less its first token.
        at = at if n == order else at[tokens[at] == EOS]
        counts += np.bincount(nodes[n, at], minlength=len(trie))
    counts[1:] += np.bincount(shorter, minlength=len(trie))[1:]
    ends = np.maximum.accumulate(nodes.max(1)) + 1  # Of each order's nodes.
    del nodes

    parents, last = np.divmod(np.append(0, trie.keys), vocab)
    totals = np.bincount(parents[1:], counts[1:], len(trie))
    kinds = np.bincount(parents[1:], minlength=len(trie))
    gamma = np.where(kinds > 0, DISCOUNT * kinds / totals.clip(min=1), 1)
    probs, gain = np.full(len(trie), 1 / vocab), np.zeros(len(trie) + 1, np.float32)
    for level in map(slice, ends, ends[1:]):
        passed_on = gamma[parents[level]] * probs[shorter[level]]
        probs[level] = (counts[level] - DISCOUNT) / totals[parents[level]] + passed_on
        gain[level] = np.log(probs[level] / passed_on)
    unigrams = np.full(vocab, gamma[0] / vocab)
    unigrams[last[1 : ends[1]]] = probs[1 : ends[1]]
    backoff = np.log(np.append(gamma, 1)).astype(np.float32)
    return LanguageModel(trie, order, np.log(unigrams).astype(np.float32), backoff, gain)
