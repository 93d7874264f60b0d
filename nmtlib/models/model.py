"""A Transformer with its subwords: raw text in, raw text out, and a look inside."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from nmtlib.data.batches import by_length, for_workers
from nmtlib.files import read_json
from nmtlib.lanes import in_lanes, lanes
from nmtlib.models.folder import WORD_COUNTS
from nmtlib.models.pooling import pool_words
from nmtlib.models.search import Hypothesis, beam_search
from nmtlib.models.transformer import Mask, Source, Transformer, decoder_input
from nmtlib.products import frozen, linear
from nmtlib.progress import Progress
from nmtlib.text.reading import as_texts
from nmtlib.text.subwords import EOS, PAD, Subwords, join_words
from nmtlib.text.translating import Translator, translate_in_pieces
from nmtlib.text.words import split_words

if TYPE_CHECKING:
    from nmtlib.models.pretrained import PretrainedEncoder

BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}
SEARCH_TOKENS = {"cpu": 4096, "cuda": 8192}  # Of the source.
FEW = 16  # With fewer sentences, neither a second lane nor a copy with faster weights pays.


class AttentionMaps(NamedTuple):
    """Attention of one sentence pair, (layers, heads, queries, keys), beside the tokens."""

    source: list[str]
    target: list[str]  # Row t of a decoder map is the step that predicts `target[t]`.
    encoder: np.ndarray | None  # Source to source, unless self-attention is masked.
    decoder: np.ndarray  # Target to the decoder's input: a start symbol, then the target.
    cross: np.ndarray  # Target to source.
    bert: np.ndarray | None = None  # Source to BERT's tokens, in a fused model.


@dataclass(eq=False, repr=False)
class Model(Translator):
    """A trained Transformer with its subwords, as `load_model` gives it."""

    network: Transformer
    src_lang: str
    tgt_lang: str
    src_subwords: Subwords
    tgt_subwords: Subwords
    bert: "PretrainedEncoder | None" = None
    beam: int = 5
    length_penalty: float = 1.0
    max_length: int = 256  # The longest sentence that training allowed, in tokens.
    mask: Mask = field(default=None, kw_only=True)  # A branch to switch off while translating.
    folder: Path | None = field(default=None, kw_only=True)
    quiet: bool = field(default=False, kw_only=True)  # For a model in training, which may ramble.

    def __post_init__(self) -> None:
        super().__init__(self.src_lang, self.tgt_lang)
        self._check_mask(self.mask)
        if not isinstance(self.beam, int) or self.beam < 1:
            raise ValueError(f"beam must be a positive integer, not {self.beam!r}")

    def __repr__(self) -> str:
        size = sum(weight.numel() for weight in self.network.parameters())
        kind = "BERT-fused" if self.is_fused else "plain"
        return f"<{kind} Transformer, {self.src_lang} to {self.tgt_lang}, {size:,} parameters>"

    @property
    def is_fused(self) -> bool:
        return self.bert is not None

    @property
    def n_layers(self) -> int:
        return self.network.shape.layers

    @property
    def device(self) -> torch.device:
        return self.network.output_weight.device

    def _check_mask(self, mask: Mask) -> None:
        if mask not in (None, "self", "bert"):
            raise ValueError(f"mask must be None, 'self' or 'bert', not {mask!r}")
        if mask and not self.is_fused:
            raise ValueError(f"mask={mask!r} needs a BERT-fused model, and this one is plain")

    def _padded(self, ids: Iterable[list[int]]) -> Tensor:
        rows = list(ids)
        padded = np.full((len(rows), max(map(len, rows)) + 1), PAD, np.int64)
        for slots, row in zip(padded, rows, strict=True):
            slots[: len(row) + 1] = *row, EOS
        return torch.from_numpy(padded).to(self.device)

    def source_batch(self, ids: Iterable[list[int]], lines: list[str], mask: Mask) -> Source:
        """What the network reads for these `lines`, whose subwords are `ids`."""
        if self.bert is None or mask == "bert":
            return Source(self._padded(ids))
        return Source(self._padded(ids), *bert_batch(self.bert, lines))

    def _batches(self, lengths: Iterable[int], max_rows: int | None = None) -> list[np.ndarray]:
        budget = BATCH_TOKENS.get(self.device.type, BATCH_TOKENS["cpu"])
        return by_length([length + 1 for length in lengths], budget, max_rows)

    def _translate(self, texts: list[str], batch_size: int | None) -> list[str]:
        return translate_in_pieces(
            texts,
            lambda pieces: self._search(pieces, batch_size),
            lambda pieces: [len(ids) + 1 for ids in self.src_subwords.encode(pieces)],
            self.max_length,
            self.src_lang,
            self.tgt_lang,
            unfinished=self.unfinished,
        )

    def _search(self, texts: list[str], batch_size: int | None) -> list[str]:
        ids, outputs, capped = self.src_subwords.encode(texts), [""] * len(texts), []
        network = self.network if len(texts) < FEW else frozen(self.network)

        def search(rows: np.ndarray) -> list[Hypothesis]:
            source = self.source_batch((ids[i] for i in rows), [texts[i] for i in rows], self.mask)
            return beam_search(network, source, self.beam, self.length_penalty, self.mask)

        alone = self.bert or self.network.training  # BERT's memo and dropout's draws are shared.
        workers = 1 if alone or len(texts) < FEW else lanes(self.device)
        budget = SEARCH_TOKENS.get(self.device.type, SEARCH_TOKENS["cpu"])
        plan = for_workers([len(each) + 1 for each in ids], budget, workers, batch_size)
        with Progress("Translating", len(texts)) as progress:
            results = map(search, plan) if alone else in_lanes(search, plan, self.device)
            for rows, found in zip(plan, results, strict=True):
                for row, best in zip(rows, found, strict=True):
                    outputs[row] = self.tgt_subwords.decode(best.tokens)
                    capped += [texts[row]] * best.capped
                progress.advance(len(rows))
        if not self.quiet:
            self._report_unfinished(capped)
        return outputs

    @torch.no_grad()
    def token_losses(self, sources: Iterable[str], targets: Iterable[str]) -> list[pd.Series]:
        """For each pair, -log P of each target token and EOS, indexed by the token's spelling."""
        sources, targets = as_texts(sources, "sources"), as_texts(targets, "targets")
        if len(sources) != len(targets):
            raise ValueError(f"there are {len(sources)} sources but {len(targets)} targets")
        src_ids, tgt_ids = self.src_subwords.encode(sources), self.tgt_subwords.encode(targets)
        found = {}
        for rows in self._batches(map(max, map(len, src_ids), map(len, tgt_ids))):
            source = self.source_batch(
                (src_ids[i] for i in rows), [sources[i] for i in rows], self.mask
            )
            target = self._padded(tgt_ids[i] for i in rows)
            states = self.network.decode(
                decoder_input(target), self.network.start(source, self.mask)
            )
            logits = linear(states, self.network.output_weight).flatten(0, 1)
            losses = F.cross_entropy(logits, target.flatten(), reduction="none").view(target.shape)
            for row, values in zip(rows, losses.cpu().numpy(), strict=True):
                tokens = _spell(self.tgt_subwords, tgt_ids[row])
                found[row] = pd.Series(values[: len(tokens)], tokens, name="loss")
        return [found[row] for row in range(len(sources))]

    @torch.no_grad()
    def word_states(self, word_lists: Sequence[Sequence[str]], mask: Mask = None) -> Tensor:
        """Each word's mean subword state, (n_layers + 1, total words, D), for one batch."""
        self._check_mask(mask)
        pieces = [self.src_subwords.encode_words(words) for words in word_lists]
        ids = [[token for word in words for token in word] for words in pieces]
        lines = [join_words(words) for words in word_lists]
        source = self.source_batch(ids, lines, mask)
        real = (source.tokens != PAD) & (source.tokens != EOS)
        states = torch.stack([each[real] for each in self.network.encoder_states(source, mask)])
        sizes = torch.tensor([len(word) for words in pieces for word in words], dtype=torch.long)
        return pool_words(states, torch.repeat_interleave(sizes), len(sizes))

    def encode(
        self, sentences: Iterable[str], layer: int = -1, mask: Mask = None
    ) -> list[pd.DataFrame]:
        """For each sentence, its word vectors (words, D), indexed by word. Layer 0 is the
        embeddings. `mask` switches off one branch of a fused encoder: "self" or "bert"."""
        if not -self.n_layers - 1 <= layer <= self.n_layers:
            raise ValueError(f"layer is {layer}, but the encoder has layers 0 to {self.n_layers}")
        words = [split_words(text, self.src_lang) for text in as_texts(sentences, "sentences")]
        found = {}
        for rows in self._batches(2 * len(each) for each in words):
            states = self.word_states([words[i] for i in rows], mask or self.mask)[layer].cpu()
            for row, vectors in zip(rows, states.split([len(words[i]) for i in rows]), strict=True):
                found[row] = pd.DataFrame(vectors.numpy(), words[row], copy=True)
        return [found[row] for row in range(len(words))]

    @torch.no_grad()
    def attention(self, source: str, target: str | None = None) -> AttentionMaps:
        """Every attention map for one pair; without `target`, for the model's own translation."""
        target = self.translate([source])[0] if target is None else target
        src_ids, tgt_ids = self.src_subwords.encode([source]), self.tgt_subwords.encode([target])
        maps: dict[str, list[Tensor]] = {}

        def keep(kind: str, module: torch.nn.Module) -> torch.utils.hooks.RemovableHandle:
            return module.register_forward_pre_hook(
                lambda attn, inputs: maps.setdefault(kind, []).append(attn.weights(*inputs)[0])
            )

        encoder, decoder = self.network.encoder.layers, self.network.decoder.layers
        hooks = [keep("encoder", layer.self_attn) for layer in encoder]
        hooks += [keep("bert", layer.bert_attn) for layer in encoder if self.is_fused]
        hooks += [keep("decoder", layer.self_attn) for layer in decoder]
        hooks += [keep("cross", layer.encoder_attn) for layer in decoder]
        try:
            state = self.network.start(self.source_batch(src_ids, [source], self.mask), self.mask)
            self.network.decode(decoder_input(self._padded(tgt_ids)), state)
        finally:
            for hook in hooks:
                hook.remove()
        found = {kind: torch.stack(layers).cpu().numpy() for kind, layers in maps.items()}
        read, written = _spell(self.src_subwords, src_ids[0]), _spell(self.tgt_subwords, tgt_ids[0])
        own, bert = found.get("encoder"), found.get("bert")
        return AttentionMaps(read, written, own, found["decoder"], found["cross"], bert)

    def untrained(self, seed: int) -> "Model":
        """The same subwords and shape with random weights, BERT's included: a probe's control."""
        other = copy.copy(self)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            other.network = Transformer(self.network.shape).to(self.device).eval()
        other.bert = self.bert and self.bert.untrained(seed)
        return other

    def target_word_counts(self) -> dict[str, int]:
        """How often each word stood in the training targets."""
        if self.folder is None:
            raise ValueError("word counts are kept in a model's folder, and this model has none")
        return read_json(self.folder / WORD_COUNTS)


def bert_batch(bert: "PretrainedEncoder", lines: list[str]) -> tuple[Tensor, Tensor]:
    """BERT's last states (B, S, width), padded with zeros, and their lengths (B,)."""
    states, lengths = bert.last_states(lines)
    return pad_sequence(states.split(lengths.tolist()), batch_first=True), lengths.to(bert.device)


def _spell(subwords: Subwords, ids: list[int]) -> list[str]:
    return [subwords.pieces[token] for token in (*ids, EOS)]
