"""The time that `tiny` takes on Multi30k to reach the validation BLEU with which fairseq ends.

fairseq trains for 50 epochs and averages the last 10. nmtlib trains with its default recipe, and
has arrived once the weights that it would keep, if stopped there, score as much. Both have beam 5.

    train_to_bleu.py          an estimate, in seconds: each side's recorded epochs, at the speeds
                              that train.py has just measured side by side
    train_to_bleu.py record   run our whole recipe, and record its curve and its test BLEU
    train_to_bleu.py full     train and time both sides from the start (over an hour)
"""

import sys
import tempfile
import time
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from harness import OUT, RESULTS, ROOT, Laps, Timed, first_lines, race, row, save, stamped
from train import fairseq_train, multi30k

import nmtlib
from nmtlib.files import read_json
from nmtlib.tables import read_table

BASELINE = ROOT.parent / "shared" / "fairseq-baseline" / "checkpoint.pt"
REFERENCE = RESULTS.parent / "multi30k" / "train"
EPOCHS, AVERAGED, GOAL = 50, 10, 5
CASE = "tiny, to fairseq's final validation BLEU"


def pairs(split):
    return first_lines(f"multi30k:{split}.en"), first_lines(f"multi30k:{split}.de")


def bleu(model, split="valid"):
    sources, references = pairs(split)
    return nmtlib.bleu(model.translate(sources), references, "de").score


def our_curve(target):
    """The model and a row at each validation. `seconds` includes validations and checkpoints."""
    from nmtlib.hardware import pick_dtype
    from nmtlib.training.loop import Trainer
    from nmtlib.training.recipe import DEFAULTS, Recipe
    from nmtlib.training.setup import new_model
    from nmtlib.training.translation import TranslationTask

    corpus, tiny = multi30k(), DEFAULTS["tiny"]
    recipe = Recipe(**{f.name: tiny[f.name] for f in fields(Recipe) if f.name in tiny})
    model = new_model(corpus, dropout=tiny["dropout"], device="cpu")
    task = TranslationTask(model, corpus, pairs("valid"), tiny["max_tokens"])
    with tempfile.TemporaryDirectory() as folder:
        for update in range(recipe.validate_every, recipe.max_updates + 1, recipe.validate_every):
            # It goes on from its checkpoint, and ends with the weights that a user would get.
            trainer = Trainer(task, replace(recipe, max_updates=update), pick_dtype(model.device))
            at = trainer.run(Path(folder))
            if at.update < update:  # It has stopped early.
                return
            point = {"update": update, "epochs": at.tokens / corpus.target.lengths.sum()}
            point |= {"seconds": at.seconds, "valid_bleu": bleu(model), "target": target}
            print(point, flush=True)
            yield model, point


def first_arrival(curve):
    return next(point for point in curve if point["valid_bleu"] >= point["target"])


def record():
    """Also shows that the speed costs no quality: the reference run's score stands beside ours."""
    target = bleu(nmtlib.load_model(f"fairseq:{BASELINE}", "cpu", beam=5))
    models, curve = zip(*our_curve(target), strict=True)
    save("curves/train_to_bleu", curve)
    found = {
        "updates": curve[-1]["update"],
        "minutes": round(curve[-1]["seconds"] / 60, 1),
        "minutes_to_fairseq": round(first_arrival(curve)["seconds"] / 60, 1),
        "valid_bleu": curve[-1]["valid_bleu"],
        "test_bleu": bleu(models[-1], "test"),
        "reference_test_bleu": read_json(REFERENCE / "metrics.json")["test_bleu"],
    }
    save("curves/whole_run", [stamped(found)])


def ours(target_file):
    def train():
        point = first_arrival(point for _, point in our_curve(float(target_file.read_text())))
        return Timed(point["seconds"], point)

    return train


def peer(target_file):
    import torch

    from nmtlib.models.fairseq.checkpoint import read_checkpoint
    from nmtlib.training.setup import new_model

    def train():
        folder, start = target_file.parent, time.perf_counter()
        flags = f"--max-epoch={EPOCHS}", f"--keep-last-epochs={AVERAGED}", f"--save-dir={folder}"
        fairseq_train("tiny", *flags)
        seconds, model = time.perf_counter() - start, new_model(multi30k(), device="cpu")
        last = [read_checkpoint(path).weights for path in folder.glob("checkpoint[0-9]*.pt")]
        names = model.network.state_dict()
        model.network.load_state_dict({n: torch.stack([w[n] for w in last]).mean(0) for n in names})
        target_file.write_text(str(bleu(model)))
        return Timed(seconds)

    return train


def arrival(point):
    ours = f"{point['valid_bleu']:.1f} BLEU after {point['epochs']:.0f} epochs"
    return f"{ours} against {point['target']:.1f} after {EPOCHS}"


def full():
    with tempfile.TemporaryDirectory() as scratch:
        target_file = Path(scratch, "target.txt")
        theirs, our = race([partial(peer, target_file), partial(ours, target_file)], 1)
    return row(CASE, our, theirs, "fairseq-train", arrival(our.output), GOAL)


def estimate():
    """Neither side's start-up, validation or checkpoints are counted."""
    point = first_arrival(read_table(RESULTS / "curves" / "train_to_bleu.csv").to_dict("records"))
    speeds = read_table(OUT / "train.csv").set_index("case")
    later = speeds.loc["tiny, precision auto, own batches"]
    first = speeds.loc["tiny, precision auto, own batches, first epoch"]
    epoch = multi30k().target.lengths.sum() / later["tokens"]  # In timed stretches.
    our = epoch * (first["ours_s"] + (point["epochs"] - 1) * later["ours_s"])
    sides = (
        Laps([our], None, later["ours_peak_mb"]),
        Laps([epoch * EPOCHS * later["peer_s"]], None, later["peer_peak_mb"]),
    )
    case = f"{CASE}: estimated from recorded epochs and measured speeds"
    return row(case, *sides, "fairseq-train", arrival(point), GOAL)


if __name__ == "__main__":
    if sys.argv[1:] == ["record"]:
        record()
    else:
        save("train_to_bleu", [full() if sys.argv[1:] == ["full"] else estimate()])
