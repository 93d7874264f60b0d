"""Translation as a task for the training loop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from nmtlib.data.batches import shuffled_pairs
from nmtlib.data.prepared import PreparedCorpus
from nmtlib.data.ragged import Ragged
from nmtlib.lanes import lanes, sum_in_lanes
from nmtlib.models.model import Model
from nmtlib.models.transformer import Source, decoder_input
from nmtlib.scoring.surface import bleu
from nmtlib.text.subwords import PAD
from nmtlib.training.bert_states import BertStates, remembering
from nmtlib.training.loss import smoothed_loss
from nmtlib.training.objectives import Objective

Noise = Callable[[list[str], np.random.Generator], list[str]]
LANE_TOKENS = 256  # Target tokens that make a lane worth its calls.


@dataclass
class TranslationTask:
    model: Model
    corpus: PreparedCorpus
    valid: tuple[list[str], list[str]]  # Raw sources and references.
    max_tokens: int = 4096
    smoothing: float = 0.1
    bert_states: BertStates | None = None
    objective: Objective = field(default_factory=Objective)
    noise: Noise | None = None  # Alters raw sources, anew each time that they are drawn.

    def __post_init__(self) -> None:
        self.module: nn.Module = self.model.network
        bert = self.model.bert and remembering(self.model.bert)
        self._greedy = replace(self.model, bert=bert, beam=1, quiet=True)

    def batches(self, seed: tuple[int, int]) -> list[np.ndarray]:
        lengths = self.corpus.source.lengths, self.corpus.target.lengths
        return shuffled_pairs(*lengths, self.max_tokens, seed)

    def tokens(self, rows: np.ndarray) -> int:
        return int(self.corpus.target.lengths[rows].sum())

    def _ids(self, side: Ragged, rows: np.ndarray) -> Tensor:
        return torch.from_numpy(side.padded(rows, PAD)).to(self.model.device, torch.long)

    def _source(self, rows: np.ndarray) -> Source:
        if self.noise:  # Seeded by torch's generator, whose state a checkpoint holds.
            rng = np.random.default_rng(int(torch.randint(2**62, ())))
            lines = self.noise(self.corpus.source_lines(rows), rng)
            return self.model.source_batch(self.model.src_subwords.encode(lines), lines, None)
        bert = self.bert_states.batch(rows) if self.bert_states else ()
        return Source(self._ids(self.corpus.source, rows), *bert)

    def _pair(self, rows: np.ndarray) -> tuple[Source, Tensor, Tensor]:
        """The source, the decoder's inputs (B, T) and the target (B, T)."""
        target = self._ids(self.corpus.target, rows)
        inputs = self.objective.inputs(rows, decoder_input(target))
        return self._source(rows), inputs, target

    def states(self, rows: np.ndarray) -> tuple[Tensor, Tensor]:
        """The decoder's states (B, T, D) under teacher forcing, and the target (B, T)."""
        source, inputs, target = self._pair(rows)
        return self.model.network(source, inputs), target

    def loss(self, rows: np.ndarray) -> Tensor:
        network, (source, inputs, target) = self.model.network, self._pair(rows)
        weights = self.objective.weights(rows, target)

        def of(part: slice) -> Tensor:
            some = Source(*(each[part] for each in source if each is not None))
            states = network(some, inputs[part]).flatten(0, 1)
            gold, *both = (each[part].flatten() for each in (target, *weights))
            return smoothed_loss(states, network.output_weight, gold, self.smoothing, *both)

        count = min(lanes(target.device), len(rows), target.numel() // LANE_TOKENS)
        scaled = torch.get_autocast_dtype("cpu") == torch.float16  # The loop must scale it first.
        if count < 2 or scaled or not torch.is_grad_enabled():
            return of(slice(None))
        # Equal halves need fewer compiled kernels. A row that is in both counts half in each.
        half = (len(rows) + 1) // 2
        shares = torch.ones(len(rows), 1)
        shares[-half:half] = 0.5
        weights = weights[0] * shares, weights[1] * shares
        return sum_in_lanes(of, [slice(half), slice(-half, None)], network)

    def validate(self) -> dict[str, float]:
        """The mean token loss without smoothing, and the BLEU of greedy search."""
        (sources, references), greedy = self.valid, self._greedy
        tokenized = self.corpus.preparation.scheme == "tokenized"
        score = bleu(greedy.translate(sources), references, self.model.tgt_lang, tokenized).score
        losses = np.concatenate(greedy.token_losses(sources, references))
        return {"valid_loss": float(losses.mean()), "valid_bleu": float(score)}
