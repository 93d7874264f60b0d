import pytest
import torch
import torch.nn.functional as F

from nmtlib.products import HAS_INT8, ON_X86, Fixed, Linear, frozen, linear, outer_sum


def drawn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize("shape, outputs", [((3, 8), 5), ((300, 64), 96), ((40, 9, 96), 64)])
def test_linear_and_its_gradients_equal_torch_in_float64(shape, outputs, biased):
    tensors = [drawn(*shape), drawn(outputs, shape[-1], seed=1), drawn(outputs, seed=2)]
    results = []
    for function, dtype in ((linear, torch.float32), (F.linear, torch.float64)):
        inputs = [tensor.to(dtype).requires_grad_() for tensor in tensors[: 2 + biased]]
        y = function(*inputs)
        results.append([y, *torch.autograd.grad(y, inputs, drawn(*y.shape, seed=3).to(dtype))])
    torch.testing.assert_close(*results, check_dtype=False, atol=1e-4, rtol=1e-5)


@torch.no_grad()
def test_linear_reads_slices_and_transposes():
    x, weight, bias = drawn(400, 200)[::2, 3:131], drawn(300, 256, seed=1), drawn(256, seed=2)
    for view in (weight[:128, :128].T, weight[100:228, ::2], weight[7:135, 5:133]):
        expected = F.linear(x, view, bias[::2])
        torch.testing.assert_close(linear(x, view, bias[::2]), expected, atol=1e-4, rtol=1e-5)


def test_linear_follows_autocast():
    with torch.autocast("cpu", torch.bfloat16):
        assert linear(drawn(300, 64), drawn(96, 64)).dtype == torch.bfloat16


@pytest.mark.parametrize("widths", [(64, 200), (200, 64), (2, 3)])
def test_outer_sum(widths):
    left, right = drawn(150, widths[0]), drawn(150, widths[1], seed=1)
    torch.testing.assert_close(outer_sum(left, right), left.T @ right, atol=1e-4, rtol=1e-5)


@torch.no_grad()
def test_a_frozen_copy_computes_the_same_and_leaves_the_original():
    module = torch.nn.Sequential(Linear(64, 96), torch.nn.LayerNorm(96))
    torch.testing.assert_close(frozen(module)(drawn(300, 64)), module(drawn(300, 64)))
    assert module[0].weight.is_contiguous() and module[0].weight.requires_grad


@pytest.mark.parametrize("int8", [False] * ON_X86 + [True] * HAS_INT8)
@torch.no_grad()
def test_a_fixed_weight_keeps_rows_of_any_size_precise(int8):
    sizes = torch.logspace(-4, 4, 9)[:, None]
    x, weight = drawn(2, 9, 200) * sizes, drawn(9, 200, seed=1) * sizes
    # Rounding to 255 levels errs by about 1% of a sum whose standard deviation is 14.
    error = (Fixed(weight, int8)(x) - x @ weight.T) / sizes / sizes.T
    assert error.abs().max() < (0.6 if int8 else 1e-4)
    assert not Fixed(weight, int8)(torch.zeros(1, 200)).any()
