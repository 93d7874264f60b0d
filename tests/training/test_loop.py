from dataclasses import replace

import numpy as np
import pytest
import torch
from filelock import FileLock

from nmtlib.data.corpus import read_pairs
from nmtlib.training import translation
from nmtlib.training.bert_states import BertStates
from nmtlib.training.checkpoints import Checkpoints
from nmtlib.training.loop import Trainer
from nmtlib.training.recipe import Recipe
from nmtlib.training.setup import checkpoint_folder, new_model
from nmtlib.training.translation import TranslationTask

RECIPE = Recipe(9, 0.001, warmup=4, accumulate=2, validate_every=3, average=2)


@pytest.fixture
def make_task(toy_corpus, toy_files):
    valid = tuple(side[:2] for side in read_pairs(*toy_files))

    def make(budget_gb=1, **options):
        model = new_model(toy_corpus, device="cpu", **options)
        states = model.bert and BertStates(model.bert, toy_corpus, budget_gb)
        return TranslationTask(model, toy_corpus, valid, 256, bert_states=states)

    return make


def scores(position):
    return [{k: v for k, v in row.items() if k != "seconds"} for row in position.history]


@pytest.mark.usefixtures("in_two_lanes")
@pytest.mark.parametrize("fused, dtype", [(False, torch.float32), (True, torch.bfloat16)])
def test_a_stop_and_a_resume_equal_an_unbroken_run(tmp_path, make_task, tiny_bert, fused, dtype):
    whole, broken, resumed = (make_task(bert=tiny_bert if fused else None) for _ in range(3))
    expected = Trainer(whole, RECIPE, dtype).run(tmp_path / "whole")

    trainer = Trainer(broken, RECIPE, dtype)
    step = trainer.step
    trainer.step = lambda: step() if trainer.position.update < 5 else 1 / 0
    with pytest.raises(ZeroDivisionError):
        trainer.run(tmp_path / "broken")
    found = Trainer(resumed, RECIPE, dtype).run(tmp_path / "broken")

    assert scores(found) == scores(expected) and expected.epoch > 0
    torch.testing.assert_close(
        resumed.module.state_dict(), whole.module.state_dict(), atol=0, rtol=0
    )


def test_accumulated_batches_give_the_gradient_of_the_joint_batch(make_task):
    gradients = []
    for batches in ([np.arange(3), np.arange(3, 20)], [np.arange(20)]):
        task = make_task(dropout=0)
        task.batches = lambda seed, batches=batches: batches
        trainer = Trainer(task, replace(RECIPE, accumulate=len(batches)))
        trainer.optimizer.zero_grad = lambda: None
        trainer.step()
        gradients.append([weight.grad for weight in task.module.parameters()])
    torch.testing.assert_close(*gradients)


@pytest.fixture
def in_two_lanes(monkeypatch):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    monkeypatch.setattr(translation, "LANE_TOKENS", 1)
    yield
    torch.set_num_threads(before)


@pytest.mark.usefixtures("in_two_lanes")
@pytest.mark.parametrize("fused", [False, True])
def test_two_lanes_give_the_loss_and_the_gradient_of_one(make_task, tiny_bert, fused):
    task, found = make_task(bert=tiny_bert if fused else None), []
    task.module.eval()
    for threads in (2, 1):
        torch.set_num_threads(threads)
        loss = task.loss(np.arange(21)) / 100
        found.append([loss, *torch.autograd.grad(loss, list(task.module.parameters()))])
    torch.testing.assert_close(*found)


def test_training_stops_early_and_keeps_the_best_weights(tmp_path, make_task):
    task, bleus = make_task(), iter([1, 2, 9, 3, 4, 5])
    task.validate = lambda: {"valid_loss": 1.0, "valid_bleu": next(bleus)}
    recipe = Recipe(99, 0.001, warmup=1, validate_every=1, patience=2, average=2)
    assert Trainer(task, recipe).run(tmp_path).update == 5
    torch.testing.assert_close(task.module.state_dict(), Checkpoints(tmp_path).weights(3))
    assert len(list(tmp_path.glob("weights-*"))) == 3


def test_the_mean_of_the_last_checkpoints_is_kept_if_it_is_no_worse(tmp_path, make_task):
    task = make_task()
    task.validate = lambda: {"valid_loss": 1.0, "valid_bleu": 1.0}
    Trainer(task, replace(RECIPE, max_updates=3, validate_every=1)).run(tmp_path)
    second, third = map(Checkpoints(tmp_path).weights, (2, 3))
    expected = {name: (second[name] + third[name]) / 2 for name in second}
    torch.testing.assert_close(task.module.state_dict(), expected)


def test_only_the_same_settings_resume(tmp_path, make_task):
    task, recipe = make_task(), replace(RECIPE, max_updates=2)
    folder = checkpoint_folder(tmp_path, task, recipe)
    Trainer(task, recipe).run(folder)
    assert checkpoint_folder(tmp_path, task, replace(recipe, max_updates=5)) == folder
    assert checkpoint_folder(tmp_path, task, replace(recipe, max_updates=1)) != folder
    assert checkpoint_folder(tmp_path, task, replace(recipe, seed=2)) != folder
    assert checkpoint_folder(tmp_path, task, recipe, precision="float32") != folder
    assert checkpoint_folder(tmp_path, make_task(dropout=0.2), recipe) != folder


def test_a_folder_in_use_and_a_diverged_run_are_errors(tmp_path, make_task):
    with FileLock(tmp_path / ".lock"), pytest.raises(RuntimeError, match="another run"):
        Trainer(make_task(), RECIPE).run(tmp_path)
    with pytest.raises(FloatingPointError, match="lower learning_rate"):
        Trainer(make_task(), replace(RECIPE, learning_rate=1e30)).run(tmp_path)
    assert Checkpoints(tmp_path).state() is None


def test_a_base_size_model_takes_steps(make_task):
    task = make_task(arch="base", dropout=0)
    task.batches = lambda seed: [np.arange(4)]
    trainer = Trainer(task, Recipe(3, 1e-4, warmup=1))
    losses = [float(trainer.step()[0]) for _ in range(3)]
    assert losses[2] < losses[0]
    assert sum(weight.numel() for weight in task.module.parameters()) > 44e6


def test_stored_and_fresh_bert_states_give_the_same_loss(make_task, tiny_bert):
    stored, fresh = (make_task(budget, bert=tiny_bert) for budget in (1, 0))
    assert stored.bert_states.stored and fresh.bert_states.stored is None
    rows = np.array([200, 3, 77])
    # BERT's 16-bit products may round differently in another batch.
    torch.testing.assert_close(stored.loss(rows), fresh.loss(rows), rtol=1e-4, atol=0)


def test_validation_runs_bert_once_and_scores_as_the_model_does(make_task, tiny_bert):
    task = make_task(bert=tiny_bert)
    expected = np.concatenate(task.model.token_losses(*task.valid)).mean()
    first = task.validate()
    task.model.bert.last_states = None
    assert task.validate() == first and first["valid_loss"] == pytest.approx(expected, abs=1e-4)


def test_states_over_the_budget_are_not_stored(tmp_path, monkeypatch, make_task, tiny_bert):
    monkeypatch.setenv("NMTLIB_CACHE", str(tmp_path))
    assert make_task(1e-6, bert=tiny_bert).bert_states.stored is None
    assert not list(tmp_path.rglob("*.bin"))


def test_a_warm_start_brings_its_shape(toy_corpus, toy_model):
    assert new_model(toy_corpus, "base", warm_start=toy_model).network.shape.width == 128
