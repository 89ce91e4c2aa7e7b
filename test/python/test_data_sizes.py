"""Sizes that depend on data compile, at the cost of one read by the host."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, on
from torch.export import Dim

import graft


def make_inputs(rows=4):
    """Some, none and all of the elements are positive."""
    some = [torch.randn(rows, 5).mul(2).round() for _ in range(2)]
    return [*some, -torch.ones(rows, 5), torch.arange(1.0, 5 * rows + 1).view(rows, 5)]


def write_masked(x):
    y = x.clone()
    y[x > 0] = x[x > 0].cumsum(0)
    return y


def write_rows(x):
    y = x.clone()
    y[x[:, 0] > 0] = x[0] * 2
    y[:, x[1] > 0] += 1
    return y


def slice_by_tensors(x):
    y, ends = x.clone(), x[0].long()
    y[:, ends[0] : ends[1]] = 7
    return y, x[:, ends[2] :].sum(1)


def fill_by_item(x):
    count = (x > 0).sum().item()
    return torch.full((count + 1, 2), 3.0, device=x.device).cumsum(0), count


def narrow_by_item(x):
    start = x[0, 0].long().clamp(-5, -2).item()
    return x.narrow(1, start, 2), x[x[0, 1].long().clamp(-4, 3).item()]


def copy_between_tensors(x):
    y, ends = torch.zeros_like(x), x[0].long()
    y[:, ends[0] : ends[1]] = x[:, ends[0] : ends[1]].exp()
    return y


def add_parts_back(x):
    count = (x[:, 0] > 0).sum().item()
    first, second = x.split([count, (x[:, 0] <= 0).sum().item()])
    places = torch.arange(x.shape[0], device=x.device).flip(0)
    return x.index_add(0, places, torch.cat([first * 2, second]))


FUNCTIONS = {
    "one size, read twice": lambda x: x[~(x > 0)] + x[x <= 0].exp(),
    "copy between slices": copy_between_tensors,
    "parts that sum to a known size": add_parts_back,
    "nonzero": lambda x: (x > 0).nonzero(),
    "where": lambda x: torch.where(x > 0),
    "mask": lambda x: x[x > 0].exp(),
    "mask of rows": lambda x: x[x[:, 0] > 0] @ x.T,
    "mask of columns": lambda x: x[:, x[0] > 0].softmax(0),
    "masked_select": lambda x: x.masked_select(x[0] > 0),
    "two sizes": lambda x: x[x > 0][:, None] * x[x < 0],
    "attention": lambda x: F.scaled_dot_product_attention(*[x[x[:, 0] > 0][None]] * 3),
    "unique": lambda x: x.unique(return_inverse=True, return_counts=True),
    "unique rows": lambda x: (x[:, :2] > 0).long().unique(dim=0, return_inverse=True),
    "unique_consecutive": lambda x: (x > 0).unique_consecutive(return_counts=True),
    "repeat_interleave": lambda x: x.repeat_interleave(x[:, 0].clamp(0, 3).long(), dim=0),
    "bincount": lambda x: x.flatten().abs().long().bincount(x.flatten(), minlength=3),
    "write": write_masked,
    "write of rows": write_rows,
    "slice": slice_by_tensors,
    "item as a size": fill_by_item,
    "item as a position": narrow_by_item,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_eager(name, target):
    inputs = make_inputs()
    program = graft.compile(FUNCTIONS[name], (inputs[0],), target=target, fallback=False)
    for x in inputs * 2:
        assert_agrees(program, FUNCTIONS[name], x)


@pytest.mark.parametrize("name", ["nonzero", "mask of rows", "unique", "write"])
def test_with_a_dynamic_size(name, target):
    function, shapes = FUNCTIONS[name], ({0: Dim("rows", min=2)},)
    program = graft.compile(
        function, (make_inputs()[0],), dynamic_shapes=shapes, target=target, fallback=False
    )
    for x in make_inputs(2) + make_inputs(300):
        assert_agrees(program, function, x / 8)


def test_under_torch_compile(target):
    compiled = torch.compile(
        write_masked, backend="graft", fullgraph=True, options={"target": target, "fallback": False}
    )
    for x in on(target, make_inputs()):
        torch.testing.assert_close(compiled(x), write_masked(x))


def count_waits(function, *args):
    """Return how often the host reads from the device."""
    steps = graft.compile(function, args, fallback=False)._entry.executable.signature.steps
    return sum(step.get("control") in ("read_size", "check") for step in steps)


def test_a_size_costs_one_read():
    assert count_waits(FUNCTIONS["mask of rows"], make_inputs()[0]) == 1


def test_a_number_in_a_kernel_costs_no_read(target):
    def scale(x):
        return x * (x[0, 0].long().item() // 2 + 1) + x[0, 1].item() / 3

    def write(x):
        return x.index_put((x[:, 0] > 0,), x[0] * 2)

    for function in scale, write:
        inputs = make_inputs()
        assert count_waits(function, inputs[0]) == 0
        program = graft.compile(function, (inputs[0],), target=target, fallback=False)
        for x in inputs:
            assert_agrees(program, function, x)


def test_a_number_that_cannot_be_a_size_fails_only_that_call(target):
    def take(x, count):
        return x.narrow(0, 0, count.item()) * 2

    x = torch.arange(6.0)
    program = graft.compile(take, (x, torch.tensor(2)), target=target, fallback=False)
    for count in -1, 7, 2**62:
        with pytest.raises(graft.GraftError, match=r"test_data_sizes.py:\d+"):
            program(*on(target, (x, torch.tensor(count))))
        assert_agrees(program, take, x, torch.tensor(6))


def test_two_sizes_that_must_be_equal_are_checked(target):
    x = torch.tensor([1.0, 2, -3, -4, 0, 0])
    program = graft.compile(lambda x: x[x > 0] + x[x < 0], (x,), target=target, fallback=False)
    with pytest.raises(graft.GraftError):
        program(on(target, x + 1))
    assert program(on(target, x)).tolist() == [-2, -2]


def test_values_that_do_not_fit_a_mask_are_an_error(target):
    def write(x, values):
        return x.index_put((x > 0,), values)

    x, values = torch.tensor([1.0, -1, 2]), torch.tensor([5.0, 6])
    program = graft.compile(write, (x, values), target=target, fallback=False)
    assert_agrees(program, write, x, values)
    with pytest.raises(graft.GraftError, match="size that depends on data"):
        program(*on(target, (x.abs(), values)))


def test_an_item_that_is_asserted_to_be_a_size_is_checked():
    def take(x, count):
        size = count.item()
        torch._check(size == x.shape[0])
        return x + size

    x = torch.ones(3)
    program = graft.compile(take, (x, torch.tensor(3)), fallback=False)
    assert_agrees(program, take, x, torch.tensor(3))
    with pytest.raises(graft.GraftError):
        program(x, torch.tensor(4))


def test_a_result_of_such_a_size_after_a_branch(target):
    def pick(x):
        y = x - 1 if x.sum() > 0 else -x
        return y[y > 0].exp() * 2

    inputs = make_inputs()
    graph = graft.trace(pick, (inputs[0],))
    assert str(graph).count("aten.exp") == 1
    program = graft.compile(graph, target=target, fallback=False)
    for x in inputs:
        assert_agrees(program, pick, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x, scale_factor=1.5, mode="linear"),
        lambda x: F.interpolate(x, scale_factor=0.7),
        lambda x: x[..., : math.ceil(x.shape[-1] / 3)].flip(-1),
        lambda x: torch.arange(math.floor(x.shape[-1] * 0.3) + 1, device=x.device) * x.sum(),
    ],
    ids=["three halves", "seven tenths", "ceil", "floor"],
)
def test_sizes_computed_through_floats(function, target):
    shapes = ({2: Dim.DYNAMIC},)
    program = graft.compile(
        function, (torch.randn(1, 2, 20),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for length in 10, 20, 21, 30, 49:
        assert_agrees(program, function, torch.randn(1, 2, length))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, at: x.narrow(2, at, 2),
        lambda x, at: x[1:, at.item() :],
        lambda x, at: x.select(1, at.item())[1:],
        lambda x, at: (y := x + 1, y[:, at.item() :, 1]),
    ],
    ids=["narrow", "slice", "select", "of a result"],
)
def test_a_returned_view_that_starts_where_the_data_says(function):
    compiled = torch.compile(function, backend="graft", fullgraph=True, options={"fallback": False})
    x = torch.randn(5, 5, 5)
    for at in map(torch.tensor, (1, 2, -2, 0)):
        torch.testing.assert_close(compiled(x, at), function(x, at))
