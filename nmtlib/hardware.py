"""The choice of device and precision."""

import ctypes
import os
import platform
from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16", "float16"]


def pick_device(device: str | torch.device = "auto") -> torch.device:
    """CUDA if there is one and `device` is "auto"; a device that is not there is an error."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device is '{device}', but torch sees {torch.cuda.device_count()} GPUs")
    return chosen


def pick_dtype(device: torch.device, precision: Precision = "auto") -> torch.dtype:
    """The type for matrix products: with "auto", 16 bits where the hardware is faster at them."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Have glibc reuse freed tensors' memory; faulting it in anew costs a third of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-4, 0)  # M_MMAP_MAX
        mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
        mallopt(-2, 1 << 26)  # M_TOP_PAD, without which other threads give back whole heaps


def release_freed_memory() -> None:
    """Give back what has been kept. What one thread has freed is of no use to the others."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_compiled_kernels() -> None:
    """oneDNN compiles a kernel for each shape of product, and an epoch has more shapes than the
    1,024 that it keeps. This must come before the first 16-bit product on a CPU."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "8192")
