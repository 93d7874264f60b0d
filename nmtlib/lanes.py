"""Two batches at a time on a CPU, each in a lane with half of torch's threads.

A small model's step, in search or training, is hundreds of operations, too short to divide well
among threads. In two lanes, one computes while the other is in Python.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, reduce
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Lane(threading.local):
    generator: torch.Generator | None = None  # For random draws. None is torch's own.


lane = _Lane()


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child does not have its parent's threads."""
    both = threading.Barrier(2)

    def enter(_: int) -> None:
        torch.get_num_threads()  # A thread's first call into torch would undo the next line.
        torch.set_num_threads(threads // 2)
        both.wait()

    pool = ThreadPoolExecutor(2, "lane")
    list(pool.map(enter, range(2)))
    torch.set_num_threads(threads)  # The lanes have also set the default for later threads.
    return pool


def _threads() -> ThreadPoolExecutor:
    return _pool(os.getpid(), torch.get_num_threads())


def lanes(device: torch.device) -> int:
    """Two on a CPU with an even number of threads, and otherwise one."""
    return 2 if device.type == "cpu" and torch.get_num_threads() % 2 == 0 else 1


def in_lanes(
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """`map(work, items)`, in lanes if `device` has two.

    `work` may not draw from torch's own generator, change anything shared, or call this function.
    The caller's `no_grad` does not reach into a lane.
    """
    if lanes(device) == 1 or len(items) < 2 or torch.is_autocast_enabled("cpu"):
        return map(work, items)
    return _threads().map(work, items)


def aside(work: Callable[[], Result], device: torch.device) -> Result:
    """`work()` in a lane, if there are any. Had the caller's own threads done it, they would spin
    for a while afterwards, on the cores that the lanes need next."""
    return work() if lanes(device) == 1 else _threads().submit(work).result()


class _KnownGradients(torch.autograd.Function):
    """A sum whose terms' gradients by each parameter have been taken already."""

    @staticmethod
    def forward(ctx: Any, total: Tensor, terms: list[list[Tensor]], *parameters: Tensor) -> Tensor:
        ctx.terms = terms
        return total.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        terms = vars(ctx).pop("terms")  # With no other holder, torch need not copy the gradients.
        sums = aside(lambda: [reduce(Tensor.add_, each).mul_(grad) for each in terms], grad.device)
        return None, None, *sums


def sum_in_lanes(
    loss: Callable[[Item], Tensor], items: Sequence[Item], module: nn.Module
) -> Tensor:
    """`sum(map(loss, items))` where there are lanes, for one backward pass through `module`.

    Each item's passes, forward and backward, run in a lane, and `loss` draws from `lane.generator`.
    """
    parameters = [each for each in module.parameters() if each.requires_grad]
    dtype, cast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def work(item: Item, seed: int) -> tuple[Tensor, tuple[Tensor | None, ...]]:
        lane.generator = torch.Generator().manual_seed(seed)
        with torch.autocast("cpu", dtype, cast, cache_enabled=False):  # Threads share that cache.
            value = loss(item)
        return value.detach(), torch.autograd.grad(value, parameters, allow_unused=True)

    seeds = torch.randint(2**62, (len(items),)).tolist()
    values, gradients = zip(*_threads().map(work, items, seeds), strict=True)
    terms = {
        parameter: used
        for parameter, *found in zip(parameters, *gradients, strict=True)
        if (used := [each for each in found if each is not None])  # Drop-net skips some.
    }
    return _KnownGradients.apply(sum(values), list(terms.values()), *terms)
