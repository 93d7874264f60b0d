"""Label-smoothed cross-entropy, fused with the output projection."""

from typing import Any

import torch
from torch import Tensor

from nmtlib.products import linear, outer_sum

CPU_CHUNK = 1 << 21  # Logits held at a time: few enough to stay in the processor's cache.
GPU_CHUNK = 1 << 28


class _SmoothedLoss(torch.autograd.Function):
    """Takes the gradients while each chunk of logits is at hand, so (N, V) is never stored."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, targets: Tensor, sharp: Tensor, flat: Tensor
    ) -> Tensor:
        # The loss is sum_t sharp_t (lse_t - z_t[target]) + flat_t (lse_t - mean z_t).
        device, vocab = states.device.type, len(weight)
        cast = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if cast else states.dtype
        exact = weight.dtype
        rows = max(256, (CPU_CHUNK if device == "cpu" else GPU_CHUNK) // vocab // 64 * 64)
        with torch.autocast(device, enabled=False):
            mass, mean_weight = sharp + flat, weight.mean(0)
            share = sharp / mass.clamp(min=1e-30)
            full, low, low_weight = states.to(exact), states.to(dtype), weight.to(dtype)
            weighted = (full * mass[:, None]).to(dtype)
            grad_states = torch.empty_like(full)
            grad_weight = (-(flat @ full) / vocab).repeat(vocab, 1)
            chosen, nll = torch.empty_like(mass), torch.empty_like(mass)
            for start in range(0, len(states), rows):
                part = slice(start, start + rows)
                logits = linear(low[part], low_weight)  # (rows, V)
                # Indexing, as gather and scatter copy a whole 16-bit tensor on a CPU.
                gold = torch.arange(len(logits), device=logits.device), targets[part]
                # float16 cannot hold a small probability; bfloat16 can.
                probs = logits.softmax(1, dtype=exact if dtype == torch.float16 else dtype)
                p_gold = probs[gold].to(exact)
                chosen[part], nll[part] = logits[gold], -p_gold.clamp(min=1e-37).log()
                probs[gold] = (p_gold - share[part]).to(probs.dtype)
                errors = probs.to(dtype)
                grad_states[part] = linear(errors, low_weight.T)
                grad_weight += outer_sum(errors, weighted[part])
            grad_states.mul_(mass[:, None]).addr_(flat, mean_weight, alpha=-1)
            ctx.save_for_backward(grad_states, grad_weight)
            return mass @ nll + flat @ (chosen - full @ mean_weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_states, grad_weight = ctx.saved_tensors
        return grad_states * grad, grad_weight * grad, None, None, None


def smoothed_loss(
    states: Tensor,
    weight: Tensor,
    targets: Tensor,
    smoothing: float,
    nll_weights: Tensor,
    smooth_weights: Tensor,
) -> Tensor:
    """Sum over N tokens of `(1 - eps) w nll + (eps / V) w' sum_v -log p_v`.

    `states` (N, D) and `weight` (V, D) give the logits. The weights `w` and `w'` are (N,), and 0
    for padding.
    """
    sharp = (1 - smoothing) * nll_weights.to(weight.dtype)
    flat = smoothing * smooth_weights.to(weight.dtype)
    return _SmoothedLoss.apply(states, weight, targets, sharp, flat)
