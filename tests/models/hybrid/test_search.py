"""The batched search against ordinary beam search, and against one hypothesis at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from nmtlib.models.hybrid.alignment import Bitext
from nmtlib.models.hybrid.language_model import train_language_model
from nmtlib.models.hybrid.search import Search
from nmtlib.models.hybrid.settings import PLAIN, Settings
from nmtlib.models.hybrid.table import extract_phrases
from nmtlib.models.search import beam_search
from nmtlib.models.shape import Shape
from nmtlib.models.transformer import Source, Transformer
from nmtlib.text.subwords import EOS, PAD, UNK

VOCAB = 10
MIXED = Settings(0.4, 0.02, -1.5, 2.0, 0.2, 0.1, focus=0.25, coverage=0.7)


def batch(sentences):
    rows = [torch.tensor([*sentence, EOS]) for sentence in sentences]
    return Source(pad_sequence(rows, batch_first=True, padding_value=PAD))


def make(seed, settings, beam=3, penalty=1.0, linked=True):
    """A search with random weights and tables, and sentences for it."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    shape = Shape(VOCAB, VOCAB, layers=2, width=16, heads=2, ffn_width=16, shared_embeddings=False)
    network = Transformer(shape).eval()
    for layer in network.decoder.layers:  # Or the network only repeats its input.
        layer.fc2.weight.data *= 8
    source, target = (
        np.column_stack([rng.integers(4, VOCAB, (80, 6)), np.full(80, EOS)]).ravel() for _ in "st"
    )
    places = np.flatnonzero((source != EOS) & (rng.random(len(source)) < 0.7 * linked))
    table = extract_phrases(Bitext(source, target), np.column_stack([places, places]), 3, keep=3)
    search = Search(network, table, train_language_model(target, VOCAB, 3), settings, beam, penalty)
    return search, [rng.integers(4, VOCAB, size).tolist() for size in (5, 1, 3, 6, 2)]


class Hypothesis(NamedTuple):
    score: float
    tokens: tuple
    rest: tuple
    attention: np.ndarray
    phrases: tuple


@torch.no_grad()
def next_step(search, sentence, tokens):
    """Both models' log-probabilities of the next token and the attention, with no cached state."""
    network, lm, seen = search.network, search.lm, []
    with network.decoder.layers[-1].encoder_attn.register_forward_pre_hook(
        lambda attn, inputs: seen.append(attn.weights(*inputs))
    ):
        states = network.decode(torch.tensor([[EOS, *tokens]]), network.start(batch([sentence])))
    context = lm.start(VOCAB)
    for token in tokens:
        _, context = lm.advance(context, np.full(VOCAB, token))
    neural = (states[0, -1] @ network.output_weight.T).log_softmax(0).double().numpy()
    return neural, lm.advance(context, np.arange(VOCAB))[0], seen[0][0, :, -1, :-1].mean(0).numpy()


def literal(search, sentence):
    w, table, beam = search.settings, search.table, search.beam
    spelled = table.trie.spell(table.sources, table.longest, PAD)
    pairs = [
        (f[f != PAD].tolist(), e[e != PAD].tolist(), *p.tolist())
        for f, e, p in zip(spelled, table.targets, table.log_probs, strict=True)
    ]
    beams, finished = [Hypothesis(0.0, (), (), np.zeros(len(sentence)), ())], []
    limit = 3 * (len(sentence) + 1) + 20
    for step in range(1, limit + 2):
        grown = []
        for old in beams:
            neural, lm, attention = next_step(search, sentence, old.tokens)
            words = [EOS] * (step > 1) + list(range(UNK + 1, VOCAB))
            options = [(old.rest, 0, None)] if old.rest else [([word], 0, None) for word in words]
            peak = int(attention.argmax())
            for f, e, direct, inverse in (
                pairs if attention[peak] > w.focus and not old.rest else []
            ):
                span = slice(peak, peak + len(f))
                if sentence[span] == f and (old.attention[span] <= w.coverage).all():
                    bonus = w.phrases + w.source_tokens * len(f)
                    options.append((e, bonus + w.direct * direct + w.inverse * inverse, span))
            for (token, *rest), bonus, span in options:
                total, phrases = old.attention + attention, old.phrases
                if span:
                    total[span] = np.inf
                    phrases += ((span, slice(step - 1, step + len(rest))),)
                score = old.score + neural[token] + w.lm * lm[token] + bonus
                if step <= limit or token == EOS:
                    grown.append(Hypothesis(score, (*old.tokens, token), rest, total, phrases))
        main = {}
        grown.sort(key=lambda each: -each.score)
        for each in grown:
            if not each.rest:
                main.setdefault(each.tokens, each)
        main = list(main.values())
        for each in main[:beam]:
            if each.tokens[-1] == EOS and len(finished) < beam:
                score = each.score / step**search.length_penalty + w.tokens * step
                finished.append((score, list(each.tokens[:-1]), list(each.phrases)))
        if len(finished) == beam:
            break
        beams = [each for each in main if each.tokens[-1] != EOS][:beam]
        beams += [each for each in grown if each.rest][:beam]
    return sorted(finished, reverse=True)


@pytest.mark.parametrize("beam, penalty", [(1, 1.0), (3, 0.6), (8, 1.0)])
@pytest.mark.parametrize("settings, linked", [(Settings(focus=0.0), False), (PLAIN, True)])
def test_without_phrases_it_is_ordinary_beam_search(settings, linked, beam, penalty):
    search, sentences = make(beam, settings, beam, penalty, linked)
    assert bool(len(search.table)) == linked
    expected = beam_search(search.network, batch(sentences), beam, penalty)
    for (found, *_), plain in zip(search.run(batch(sentences)), expected, strict=True):
        assert (found.tokens, found.capped) == (plain.tokens, plain.capped)
        assert found.score == pytest.approx(plain.score, abs=1e-4)


@pytest.mark.parametrize("seed, beam, penalty", [(0, 1, 1.0), (1, 2, 0.0), (2, 3, 0.6)])
def test_batched_equals_one_at_a_time_and_the_literal_search(seed, beam, penalty):
    search, sentences = make(seed, MIXED, beam, penalty)
    together = search.run(batch(sentences))
    for sentence, found in zip(sentences, together, strict=True):
        expected = literal(search, sentence)
        for ours in (found, search.run(batch([sentence]))[0]):
            assert [(x.tokens, x.phrases) for x in ours] == [x[1:] for x in expected]
            assert [x.score for x in ours] == pytest.approx([x[0] for x in expected], abs=1e-4)
    lengths = {e.stop - e.start for found in together for x in found for _, e in x.phrases}
    assert max(lengths) > 1


def test_features_are_those_of_the_translation_and_add_up_to_its_score():
    search, sentences = make(3, MIXED, penalty=0.6)
    for sentence, (found, *_) in zip(sentences, search.run(batch(sentences)), strict=True):
        tokens = [*found.tokens, EOS]
        steps = [np.array(next_step(search, sentence, tokens[:i])[:2]) for i in range(len(tokens))]
        neural, lm = sum(step[:, token] for step, token in zip(steps, tokens, strict=True))
        read = [i for span, _ in found.phrases for i in range(span.start, span.stop)]
        assert len(read) == len(set(read))
        norm = len(tokens) ** 0.6
        expected = [lm / norm, len(tokens), len(found.phrases) / norm, len(read) / norm]
        assert found.features[:4] == pytest.approx(expected, abs=1e-4)
        assert found.neural == pytest.approx(neural / norm, abs=1e-4)
        assert found.score == pytest.approx(found.neural + found.features @ MIXED.weights)


def test_a_translation_that_never_ends_is_capped_outside_a_phrase():
    search, sentences = make(4, replace(MIXED, lm=1.0, focus=0.0, coverage=99.0))
    search.lm.unigrams[EOS] = -1000
    for sentence, found in zip(sentences, search.run(batch(sentences)), strict=True):
        assert len(found[0].tokens) == 3 * (len(sentence) + 1) + 20
        assert all(x.capped and e.stop <= len(x.tokens) for x in found for _, e in x.phrases)


def test_learned_positions_cap_the_length_and_broken_weights_are_named():
    search, sentences = make(4, replace(MIXED, lm=1.0))
    search.lm.unigrams[EOS] = -1000
    shape = replace(search.network.shape, decoder_positions=9)
    search = replace(search, network=Transformer(shape).eval())
    assert {len(found[0].tokens) for found in search.run(batch(sentences))} == {8}
    search.network.output_weight.data[5] = torch.nan
    with pytest.raises(FloatingPointError):
        search.run(batch(sentences))
