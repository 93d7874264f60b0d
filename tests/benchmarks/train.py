"""Training on Multi30k En-De against `fairseq-train`, with the same token ids and `max_tokens`.

Start-up and the first updates are timed on neither side. Where each side makes its own batches,
our time is scaled to the peer's number of target tokens. oneDNN compiles a kernel for each new
shape, which slows our first epoch; the other rows time shapes that have been seen once.
"""

import json
import re
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path

from harness import Timed, race, row, run_program, save

from nmtlib.models.shape import ARCHITECTURES

MAX_TOKENS, REPEATS = 4096, 2
UPDATES = {"tiny": (6, 24), "base": (1, 2)}  # Untimed, and then timed: a multiple of the first.
# Precision, batches, whether their shapes are new, and the goal.
CASES = {
    "tiny": [
        ("auto", "own", False, 4),
        ("auto", "own", True, None),
        ("auto", "fairseq's", False, None),
        ("float32", "own", False, 1.5),
    ],
    "base": [("auto", "fairseq's", False, 2.5)],
}
FLAGS = f"""--cpu --arch transformer --share-all-embeddings --dropout 0.3 --optimizer adam
--adam-betas (0.9,0.98) --lr 0.005 --lr-scheduler inverse_sqrt --warmup-updates 2000
--criterion label_smoothed_cross_entropy --label-smoothing 0.1 --max-tokens {MAX_TOKENS}
--num-workers 0 --seed 1 --disable-validation --log-format json""".split()
SIZES = {
    "layers": "layers",
    "width": "embed-dim",
    "heads": "attention-heads",
    "ffn_width": "ffn-embed-dim",
}


def multi30k():
    from nmtlib.data.datasets import locate
    from nmtlib.data.prepared import Preparation, prepare

    return prepare(
        locate("multi30k:train.en"), locate("multi30k:train.de"), Preparation("en", "de")
    )


def fairseq_train(arch, *flags):
    from nmtlib.fairseq_engine.data_bins import write_data_bin

    sizes = [
        f"--{side}-{flag}={ARCHITECTURES[arch][name]}"
        for side in ("encoder", "decoder")
        for name, flag in SIZES.items()
    ]
    program = Path(sys.executable).with_name("fairseq-train")
    return run_program(program, write_data_bin(multi30k()), *FLAGS, *sizes, *flags)


def fairseq_batches():
    """The rows of each batch of fairseq's first epoch."""
    from fairseq.tasks.translation import TranslationConfig, TranslationTask

    from nmtlib.fairseq_engine.data_bins import write_data_bin

    folder = str(write_data_bin(multi30k()))
    config = TranslationConfig(data=folder, dataset_impl="mmap", required_seq_len_multiple=1)
    task = TranslationTask.setup_task(config)
    task.load_dataset("train")
    epochs = task.get_batch_iterator(
        task.dataset("train"), MAX_TOKENS, required_batch_size_multiple=8
    )
    return [batch["id"].numpy() for batch in islice(epochs.next_epoch_itr(), 50)]


def new_trainer(arch, precision, batches=None, part=slice(None)):
    """A trainer that goes round `part` of these batches, or of its own first epoch."""
    from nmtlib.hardware import pick_dtype
    from nmtlib.training.loop import Trainer
    from nmtlib.training.recipe import Recipe
    from nmtlib.training.setup import new_model
    from nmtlib.training.translation import TranslationTask

    corpus = multi30k()
    model = new_model(corpus, arch, dropout=0.3, device="cpu")
    task = TranslationTask(model, corpus, ([], []), MAX_TOKENS)
    chosen = (batches or task.batches((1, 0)))[part]
    task.batches = lambda seed: chosen
    task.module.train()
    return Trainer(task, Recipe(10**6, 0.005, 2000), pick_dtype(model.device, precision))


def ours(arch, precision, batches, new_shapes):
    untimed, timed = UPDATES[arch]
    part = slice(None) if new_shapes else slice(untimed, untimed + timed)
    trainer, counts = new_trainer(arch, precision, batches, part), []
    for _ in range(0 if new_shapes else timed):
        trainer.step()

    def train():
        for _ in range(untimed):  # As on the other side, each turn starts warm.
            trainer.step()
        start = time.perf_counter()
        counts.append(sum(trainer.step()[1] for _ in range(timed)))
        return Timed(time.perf_counter() - start, counts)

    return train


def peer(arch):
    untimed, timed = UPDATES[arch]

    def train():
        flags = "--no-save", f"--log-interval={untimed}", f"--max-update={untimed + timed}"
        logs = re.findall(r"train_inner.*?(\{.*\})", fairseq_train(arch, *flags))
        lines = [json.loads(line) for line in logs[1:]]
        sizes = [untimed * float(line["wpb"]) for line in lines]
        seconds = sum(size / float(line["wps"]) for size, line in zip(sizes, lines, strict=True))
        return Timed(seconds, round(sum(sizes)))

    return train


def measure(arch, batches):
    sides = [
        partial(ours, arch, precision, None if whose == "own" else batches, new_shapes)
        for precision, whose, new_shapes, _ in CASES[arch]
    ]
    *results, theirs = race([*sides, partial(peer, arch)], REPEATS)
    tokens = theirs.output
    for (precision, whose, new_shapes, goal), laps in zip(CASES[arch], results, strict=True):
        if whose != "own":  # fairseq logs rounded means.
            assert abs(laps.output[0] - tokens) <= 5, (laps.output, tokens)
        scaled = [time * tokens / n for time, n in zip(laps.seconds, laps.output, strict=True)]
        rates = [tokens * REPEATS / sum(seconds) for seconds in (scaled, theirs.seconds)]
        case = f"{arch}, precision {precision}, {whose} batches" + ", first epoch" * new_shapes
        agreement = "{:,.0f} against {:,.0f} target tokens a second".format(*rates)
        found = row(case, laps._replace(seconds=scaled), theirs, "fairseq-train", agreement, goal)
        yield found | {"tokens": tokens}


if __name__ == "__main__":
    batches = fairseq_batches()
    save("train", [found for arch in sys.argv[1:] or CASES for found in measure(arch, batches)])
