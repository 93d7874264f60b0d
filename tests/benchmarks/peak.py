"""How far training and search are from the machine's matrix-product peak, and where time goes.

The peak is the best rate seen on one large product. Rates use all threads; the profiles are CPU
time on one.
"""

import re
import time
from collections import Counter
from functools import partial

import torch
from _script import MODEL
from harness import ROOT, THREADS, first_lines, save, stamped
from torch.utils._python_dispatch import TorchDispatchMode
from train import new_trainer

import nmtlib
from nmtlib.hardware import keep_compiled_kernels, keep_freed_memory, pick_dtype
from nmtlib.products import linear

BASELINE = ROOT.parent / "shared" / "fairseq-baseline" / "checkpoint.pt"
PRODUCTS, ATTENTION = "products with weights", "products in attention"
OPERATIONS = {
    PRODUCTS: "mm|addmm|linear|_linear_pointwise",
    ATTENTION: "bmm|matmul",
    "softmax": ".*softmax.*",
    "layer norm": ".*layer_norm.*",
    "copies and casts": "clone|contiguous|copy_|_to_copy|to|cat|index_select|index_copy_|.*pad.*",
    "choosing candidates": "topk|amax",
    "Adam": "_fused_adam_",
    "other": ".*",
}


class Profile(TorchDispatchMode):
    """CPU seconds by kind of operation, and the floating-point operations of all products."""

    def __init__(self):
        super().__init__()
        self.seconds, self.flop = Counter(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        start = time.thread_time()
        result = function(*args, **(kwargs or {}))
        seconds, name = time.thread_time() - start, function.__name__.partition(".")[0]
        kind = next(kind for kind, pattern in OPERATIONS.items() if re.fullmatch(pattern, name))
        self.seconds[kind] += seconds
        if kind in (PRODUCTS, ATTENTION):
            self.flop += 2 * result.numel() * args[name == "addmm"].shape[-1]
        return result


def fastest(work, repeats):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def peak(dtype):
    x = torch.randn(2048, 2048).to(dtype)
    return 2 * 2048**3 / min(fastest(partial(f, x, x), 6) for f in (linear, torch.matmul))


def profiled(work):
    torch.set_num_threads(1)
    work()  # Compiles the kernels for one thread.
    with Profile() as profile:
        work()
    torch.set_num_threads(THREADS)
    return profile.seconds, profile.flop


def training(arch, precision, updates):
    trainer = new_trainer(arch, precision, part=slice(updates))

    def work():
        for _ in range(updates):
            trainer.step()

    shares, flop = profiled(work)
    return trainer.dtype, flop, fastest(work, 3), shares


def searching():
    model = nmtlib.load_model(f"fairseq:{BASELINE}", "cpu", beam=5)
    work = partial(model.translate, first_lines("multi30k:test.en"))
    shares, flop = profiled(work)
    return torch.float32, flop, fastest(work, 2), shares


def t5():
    system = nmtlib.load_translator(f"hf:{MODEL}", "en", "de", "cpu")
    work = partial(system.translate, first_lines("ntrex:en", 64))
    shares, flop = profiled(work)
    return torch.float32, flop, fastest(work, 2), shares


WORK = {
    "training tiny, precision auto": partial(training, "tiny", "auto", 4),
    "training tiny, precision float32": partial(training, "tiny", "float32", 2),
    "training base, precision auto": partial(training, "base", "auto", 1),
    "beam 5, tiny, 1,000 captions": searching,
    "hf: t5-small, beam 4, 64 lines of news": t5,
}

if __name__ == "__main__":
    keep_freed_memory()
    keep_compiled_kernels()
    torch.set_num_threads(THREADS)
    peaks = {dtype: peak(dtype) for dtype in {torch.float32, pick_dtype(torch.device("cpu"))}}
    rates, profiles = [], []
    for case, measure in WORK.items():
        dtype, flop, seconds, shares = measure()
        found = {
            "case": case,
            "arithmetic": str(dtype).removeprefix("torch."),
            "gflop_per_s": round(flop / seconds / 1e9),
            "peak_gflop_per_s": round(peaks[dtype] / 1e9),
            "percent_of_peak": round(100 * flop / seconds / peaks[dtype]),
        }
        rates.append(stamped(found))
        for part, share in shares.most_common():
            percent = round(100 * share / shares.total(), 1)
            profiles.append({"case": case, "part": part, "percent": percent})
    save("profiles/peak", rates)
    save("profiles/parts", profiles)
