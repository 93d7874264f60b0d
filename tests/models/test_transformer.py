import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from nmtlib.models import search
from nmtlib.models.layers import Attention, attention_bias, dropout
from nmtlib.models.shape import Shape
from nmtlib.models.transformer import Source, Transformer, decoder_input
from nmtlib.text.subwords import EOS, PAD

TOKENS = torch.tensor([[4, 5, 6, 4, EOS], [6, EOS, PAD, PAD, PAD]])
TARGET = torch.tensor([[5, 4, EOS], [6, 6, EOS]])


def network(bert_width=None, seed=0, **options):
    torch.manual_seed(seed)
    return Transformer(Shape(7, 7, 2, 16, 2, 32, bert_width=bert_width), **options).eval()


def fused_source(seed):
    states = torch.randn(2, 6, 12, generator=torch.Generator().manual_seed(seed))
    return Source(TOKENS, states, torch.tensor([6, 3]))


def test_attention_matches_the_kernel_of_torch():
    torch.manual_seed(0)
    attention, x = Attention(network().shape), torch.randn(2, 5, 16)
    visible, keys = (TOKENS != PAD)[:, None], attention.keys(x)
    queries = attention.q_proj(x).view(2, 5, 2, 8).transpose(1, 2)
    mixed = F.scaled_dot_product_attention(queries, *keys, visible[:, None])
    expected = attention.out_proj(mixed.transpose(1, 2).flatten(2))
    torch.testing.assert_close(attention(x, keys, attention_bias(visible)), expected)


def test_padding_changes_nothing():
    model, source = network(12), fused_source(0)
    alone = Source(TOKENS[1:, :2], source.bert_states[1:, :3], torch.tensor([3]))
    torch.testing.assert_close(model(source, TARGET)[1:], model(alone, TARGET[1:]))


def test_decoding_step_by_step_equals_teacher_forcing():
    model = network()
    state = model.start(Source(TOKENS))
    steps = [model.decode(column, state) for column in TARGET.split(1, 1)]
    torch.testing.assert_close(torch.cat(steps, 1), model(Source(TOKENS), TARGET))


@pytest.mark.parametrize("mask, reads_bert", [("bert", False), ("self", True), (None, True)])
def test_the_output_depends_on_bert_unless_it_is_masked(mask, reads_bert):
    one, other = (list(network(12).encoder_states(fused_source(seed), mask)) for seed in (0, 1))
    assert torch.equal(one[-1], other[-1]) != reads_bert


def test_a_fused_layer_is_the_formula():
    model, source = network(12), fused_source(0)
    x, found, _ = (states[:1] for states in model.encoder_states(source))
    layer, free = model.encoder.layers[0], torch.zeros(())
    own = layer.self_attn(x, layer.self_attn.keys(x), free)
    bert = layer.bert_attn(x, layer.bert_attn.keys(source.bert_states[:1]), free)
    r = layer.self_attn_layer_norm(x + 0.5 * own + 0.5 * bert)
    torch.testing.assert_close(found, layer.final_layer_norm(r + layer.fc2(layer.fc1(r).relu())))


def test_drop_net_picks_each_branch_alone_at_its_ratio():
    model = network(12, drop_net=0.25).train()
    shares = [model._self_share(None) for _ in range(4000)]
    rates = [shares.count(share) / 4000 for share in (1.0, 0.5, 0.0)]
    assert rates == pytest.approx([0.25, 0.5, 0.25], abs=0.03)  # Four standard errors.


def test_dropout_keeps_the_mean_and_its_masks_are_unrelated():
    torch.manual_seed(0)
    masks = torch.stack([dropout(torch.ones(40_000), 0.3) for _ in range(20)])
    assert masks.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert masks.mean(1).sub(1).abs().max() < 0.015  # The standard error is 0.003.
    assert masks.corrcoef().triu(1).abs().max() < 0.025  # And here 0.005.


@pytest.mark.parametrize("columns", [100, 6400, 7001])
def test_top_equals_topk(columns):
    scores = torch.randn(5, columns, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(search.top(scores, 10), tuple(scores.topk(10)))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("penalty", [0.6, 2.0])
def test_a_wide_beam_finds_the_best_of_all_translations(monkeypatch, seed, penalty):
    monkeypatch.setattr(search, "length_limits", lambda *_: np.array([3, 3]))
    model = network(seed=seed)

    def score(row, ids):
        target = torch.tensor([[*ids, EOS]])
        logits = model(Source(TOKENS[row, None]), decoder_input(target)) @ model.output_weight.T
        total = -F.cross_entropy(logits[0], target[0], reduction="sum").item()
        return total / target.numel() ** penalty

    candidates = [list(ids) for n in (1, 2, 3) for ids in itertools.product([4, 5, 6], repeat=n)]
    for row, found in enumerate(search.beam_search(model, Source(TOKENS), 60, penalty)):
        best = max(candidates, key=lambda ids: score(row, ids))
        assert (found.tokens, found.capped) == (best, len(best) == 3)
        assert found.score == pytest.approx(score(row, best), abs=1e-5)


def test_a_search_stays_within_learned_positions():
    torch.manual_seed(0)
    model = Transformer(Shape(7, 7, 1, 16, 2, 32, decoder_positions=3, tied_output=False)).eval()
    for found in search.beam_search(model, Source(TOKENS), 60, length_penalty=9.0):
        assert len(found.tokens) == 2 and found.capped


def test_a_diverged_model_is_an_error_and_not_an_empty_translation():
    model = network()
    model.output_weight.data[4] = torch.nan
    with pytest.raises(FloatingPointError, match="diverged"):
        search.beam_search(model, Source(TOKENS), 2, 1.0)


@pytest.mark.parametrize("seed", range(4))
@torch.no_grad()
def test_a_state_follows_any_choice_of_hypotheses_and_sentences(seed):
    model, rng = network(), np.random.default_rng(seed)
    sources, written = TOKENS.repeat(3, 1), torch.empty(6, 0, dtype=torch.long)
    sources[:, 0] = torch.arange(6) % 3 + 4
    state = model.start(Source(sources))
    for step in range(30):  # Long enough to fill the store several times.
        width = len(written) // len(sources)
        inputs = torch.from_numpy(rng.integers(4, 7, (len(written), rng.integers(1, 3))))
        written = torch.cat([written, inputs], 1)
        expected = model(Source(sources.repeat_interleave(width, 0)), written)
        torch.testing.assert_close(model.decode(inputs, state), expected[:, -inputs.shape[1] :])
        kept = np.arange(len(sources))
        kept = rng.permutation(kept)[1:] if step % 7 == 0 else kept
        slots = rng.integers(width, size=(len(kept), rng.integers(1, 5)))
        parents = (width * kept[:, None] + slots).ravel()
        state.select(parents, kept)
        sources, written = sources[kept], written[parents]
    assert state.past[0].used < 2 * state.steps  # What no hypothesis sees has been dropped.


def test_a_search_does_not_depend_on_the_batch():
    model, generator = network(), torch.Generator().manual_seed(0)
    rows = [torch.randint(4, 7, (n % 9 + 1,), generator=generator) for n in range(40)]
    tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=PAD)
    together = search.beam_search(model, Source(tokens), 5, 1.0)  # Its logits come in two parts.
    for row, found in zip(rows, together, strict=True):
        [alone] = search.beam_search(model, Source(row[None]), 5, 1.0)
        assert found == (pytest.approx(alone.score, abs=1e-5), *alone[1:])
