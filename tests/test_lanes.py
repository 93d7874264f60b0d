import multiprocessing
import threading

import pytest
import torch

import nmtlib
from nmtlib.lanes import in_lanes, lane, sum_in_lanes

CPU = torch.device("cpu")


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield torch.set_num_threads
    torch.set_num_threads(before)


def test_lanes_keep_the_order_and_share_the_threads(threads):
    found = list(in_lanes(lambda i: (i, torch.get_num_threads()), range(9), CPU))
    assert found == [(i, 1) for i in range(9)]
    later = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
    later.start()
    later.join()
    assert found[-1] == torch.get_num_threads() == 2


def test_an_error_in_a_lane_reaches_the_caller(threads):
    with pytest.raises(ZeroDivisionError):
        list(in_lanes(lambda i: 1 / i, range(3), CPU))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_lanes_of_its_own(threads):
    def work():
        assert list(in_lanes(abs, [-1, -2], CPU)) == [1, 2]

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_translations_do_not_depend_on_the_lanes(threads, toy_model, toy_files):
    model, lines = nmtlib.load_model(toy_model, "cpu"), nmtlib.read_lines(toy_files[0])[:40]
    in_two = model.translate(lines, batch_size=8)
    threads(1)
    assert in_two == model.translate(lines, batch_size=8)


def test_a_sum_in_lanes_has_the_gradients_of_a_plain_sum(threads):
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(torch.nn.Linear(3, 3) for _ in range(4))  # The last is unused.
    x, found = torch.randn(5, 3), []

    def loss(index):
        return layers[index](layers[0](x)).square().sum()

    for total in (sum_in_lanes(loss, [1, 2], layers), loss(1) + loss(2)):
        layers.zero_grad()
        (total / 7).backward()
        found.append([total, *(each.grad for each in layers.parameters())])
    torch.testing.assert_close(*found)
    assert found[0][-1] is None


def test_lanes_draw_apart_and_follow_the_seed(threads):
    layer, draws = torch.nn.Linear(1, 1), [{}, {}]
    for drawn in draws:

        def loss(item, drawn=drawn):
            drawn[item] = float(torch.rand((), generator=lane.generator))
            return layer.bias.sum()

        torch.manual_seed(0)
        sum_in_lanes(loss, "ab", layer)
    assert draws[0] == draws[1] and draws[0]["a"] != draws[0]["b"]
