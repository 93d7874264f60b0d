"""Matrix products that take the faster library on an x86 CPU, and torch's own anywhere else.

torch gives float32 products to MKL, which uses AVX-512 only on Intel's processors. oneDNN, which
torch also ships, uses it on AMD's too, and there is more than twice as fast.
"""

import copy
import platform
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

ON_X86 = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
HAS_INT8 = ON_X86 and torch.cpu._is_vnni_supported()  # Without VNNI, 8-bit sums overflow.
Module = TypeVar("Module", bound=nn.Module)
SMALL = 1 << 20  # Multiplications below which the call costs more than oneDNN saves.


def _for_onednn(x: Tensor, weight: Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return ON_X86 and plain and x.numel() * weight.shape[0] >= SMALL


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def outer_sum(left: Tensor, right: Tensor) -> Tensor:
    """`left.T @ right` of (N, A) and (N, B), as in the gradient of a weight. It has no gradient."""
    if not _for_onednn(left, right.T):
        return left.T @ right
    # oneDNN reads its second factor in place but copies the first, so that is the smaller one.
    if left.shape[1] <= right.shape[1]:
        return _onednn(left.T, right.T)
    return _onednn(right.T, left.T).T


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        rows = grad.reshape(-1, len(weight)).contiguous()
        return (
            _onednn(rows, weight.T).view(x.shape) if wanted[0] else None,
            outer_sum(rows, x.reshape(len(rows), -1)).contiguous() if wanted[1] else None,
            rows.sum(0) if wanted[2] else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`: `x @ weight.T + bias`."""
    if not _for_onednn(x, weight):
        return F.linear(x, weight, bias)
    return _Linear.apply(x, weight, bias) if torch.is_grad_enabled() else _onednn(x, weight, bias)


def for_reuse(weight: Tensor) -> Tensor:
    """A frozen weight, stored by columns on a CPU: products with few rows are then faster."""
    return weight.detach().T.contiguous().T if weight.is_cpu else weight


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def frozen(module: Module) -> Module:
    """A copy for many products with few rows. Tensors that keep their layout are shared."""
    weights = {id(weight): weight for weight in module.parameters()}
    for layer in module.modules():
        if isinstance(layer, Linear):
            weights[id(layer.weight)] = nn.Parameter(for_reuse(layer.weight), requires_grad=False)
    return copy.deepcopy(module, weights)


class Fixed(nn.Module):
    """`x @ weight.T` for inference on an x86 CPU, with the weight in oneDNN's own layout.

    With `int8`, each row of both factors is rounded to 255 levels of its own.
    """

    weight = None  # transformers looks for one.

    def __init__(self, weight: Tensor, int8: bool) -> None:
        super().__init__()
        self.steps = _steps(weight)[:, 0] if int8 else None
        if self.steps is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 128)
        else:
            levels = (weight / self.steps[:, None]).round().to(torch.int8)
            self.packed = torch.ops.onednn.qlinear_prepack(levels, None)
            self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        if self.steps is None:
            return _onednn(x, self.packed)
        steps = _steps(x)
        levels = (x / steps).add_(128.5).to(torch.uint8)  # Zero is level 128.
        factors = levels, 1.0, 128, self.packed, self.steps, self.zeros
        y = torch.ops.onednn.qlinear_pointwise(*factors, None, 1.0, 0, x.dtype, "none", [], "")
        return y.mul_(steps)


def _steps(x: Tensor) -> Tensor:
    return x.abs().amax(-1, keepdim=True).clamp_(min=1e-20) / 127
