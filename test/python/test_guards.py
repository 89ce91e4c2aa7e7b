"""A branch that tracing resolved leaves a guard, and sizes vary only as far as they may."""

import inspect

import pytest
import torch
from agreement import assert_agrees, on
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend
from torch.export import Dim

import graft


class Inner(nn.Module):
    def forward(self, h, doubled):
        rank = h.dim()
        if rank == 2:
            h = h + 1
        return h * 2 if doubled else h


class Branchy(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x, like, mode="sum", twice=True, mask=None):
        if x.shape[0] > 2:
            x = x - 1
        if like.dtype == torch.float32:
            x = x * 3
        if mask is not None:
            x = x * mask
        x = self.inner(x, twice)
        return x.sum() if mode == "sum" else x.mean()


def find_line(text):
    lines, _ = inspect.getsourcelines(inspect.getmodule(Branchy))
    return next(number for number, line in enumerate(lines, 1) if f"if {text}" in line)


@pytest.mark.parametrize(
    ("change", "condition"),
    [
        ({"x": torch.ones(3, 4, 1)}, "rank == 2"),
        ({"x": torch.ones(2, 4)}, "x.shape[0] > 2"),
        ({"like": torch.ones(1).double()}, "like.dtype == torch.float32"),
        ({"mode": "mean"}, 'mode == "sum"'),
        ({"twice": False}, "doubled"),
        ({"mask": torch.ones(4)}, "mask is not None"),
    ],
)
def test_a_broken_guard_names_the_branch(change, condition, tmp_path):
    call = {
        "x": torch.ones(3, 4),
        "like": torch.ones(1),
        "mode": "sum",
        "twice": True,
        "mask": None,
    }
    graph = graft.trace(Branchy(), (), call)
    text = f"`{condition}` (test_guards.py:{find_line(condition)})".replace('"', "'")
    assert text in str(graph)
    graft.compile(graph).save(tmp_path / "m.graft")
    with pytest.raises(graft.GraftError) as caught:
        graft.load(tmp_path / "m.graft")(**call | change)
    assert text in str(caught.value)


def test_a_tensor_that_only_lends_its_shape_is_checked():
    program = graft.compile(lambda x, y: x * len(y), (torch.ones(2), torch.ones(3)))
    with pytest.raises(graft.GraftError, match="y has shape"):
        program(torch.ones(2), torch.ones(4))


def by_size(x):
    if x.shape[0] > 4:
        return x + 1
    return x - 1


def by_parity(x):
    if x.shape[0] % 2 == 0:
        return x + 1
    return x - 1


def by_one(x):
    if x.shape[0] == 1:
        return x + 1
    return x - 1


def by_emptiness(x):
    if x.numel() == 0:
        return x.sum() + 1
    return x.sum()


@pytest.mark.parametrize("dim", [Dim("rows", max=64), Dim.AUTO], ids=["named", "auto"])
@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [(by_size, 9, 4), (by_parity, 2, 7), (by_emptiness, 1, 0)],
)
def test_a_branch_on_a_dynamic_size(function, good, bad, dim):
    program = graft.compile(function, (torch.ones(6, 2),), dynamic_shapes=({0: dim},))
    assert_agrees(program, function, torch.randn(good, 2))
    with pytest.raises(
        graft.GraftError, match=f"test_guards.py:{function.__code__.co_firstlineno + 1}"
    ):
        program(torch.ones(bad, 2))


@pytest.mark.parametrize("example", [1, 3])
@pytest.mark.parametrize(
    "function",
    [by_one, lambda x: x.squeeze(0) * 2, lambda x: x.squeeze() * 2],
    ids=["if", "dim", "all"],
)
def test_a_size_of_one_that_changes_a_branch_or_a_rank_gets_a_variant(function, example, tmp_path):
    shapes = ({0: Dim("rows", min=1), 1: Dim.AUTO},)
    graft.compile(function, (torch.ones(example, 2),), dynamic_shapes=shapes).save(
        tmp_path / "m.graft"
    )
    program = graft.load(tmp_path / "m.graft")
    for sizes in (2, 2), (1, 5), (4, 1), (1, 1), (5, 3):
        assert_agrees(program, function, torch.randn(sizes))


def test_an_exported_program_refuses_a_size_that_would_change_a_rank():
    class Squeeze(nn.Module):
        def forward(self, x):
            return x.squeeze(0) * 2

    shapes = ({0: Dim("rows", min=1)},)
    program = graft.compile(
        torch.export.export(Squeeze(), (torch.ones(3, 2),), dynamic_shapes=shapes)
    )
    assert_agrees(program, Squeeze(), torch.randn(2, 2))
    with pytest.raises(graft.GraftError, match=r"shape\[0\] != 1"):
        program(torch.ones(1, 2))


def test_a_size_that_tracing_fixes_is_reported():
    with pytest.warns(UserWarning, match=r"x.shape\[0\] is declared dynamic"):
        program = graft.compile(
            lambda x: sum(x.unbind()), (torch.ones(3),), dynamic_shapes=({0: Dim("n")},)
        )
    with pytest.raises(graft.GraftError, match="must have"):
        program(torch.ones(4))


@pytest.mark.parametrize("example", [1, 3])
def test_sizes_of_zero_and_one(example, target):
    model = nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Softmax(1), nn.Flatten(0, 1))
    shapes = ({0: Dim.AUTO, 1: Dim.AUTO},)
    x = torch.ones(example, example + 1, 4)
    program = graft.compile(model, (x,), dynamic_shapes=shapes, target=target, fallback=False)
    for sizes in (0, 3), (1, 1), (3, 0), (1, 5), (4, 1), (2, 2):
        assert_agrees(program, model, torch.randn(*sizes, 4))


def test_batch_height_and_width(target):
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, stride=2, padding=1),
        nn.BatchNorm2d(4),
        nn.ReLU(),
        nn.Conv2d(4, 5, 3),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    ).eval()
    shapes = ({0: Dim("batch"), 2: Dim("height", min=5, max=99), 3: Dim("width", min=5)},)
    x = torch.ones(2, 3, 12, 14)
    program = graft.compile(model, (x,), dynamic_shapes=shapes, target=target, fallback=False)
    for batch, height, width in (1, 5, 5), (3, 8, 21), (0, 9, 9), (2, 33, 6):
        assert_agrees(program, model, torch.randn(batch, 3, height, width))
    with pytest.raises(graft.GraftError, match="at most 99"):
        program(on(target, torch.ones(1, 3, 100, 8)))


def test_derived_sizes(target):
    def pair(x, y):
        return torch.cat([x, y[1:].view(-1, 2).sum(1) * x, y])

    half = Dim("half", max=16)
    args, shapes = (torch.ones(3), torch.ones(7)), ({0: half}, {0: 2 * half + 1})
    program = graft.compile(pair, args, dynamic_shapes=shapes, target=target, fallback=False)
    for size in 1, 2, 16:
        assert_agrees(program, pair, torch.randn(size), torch.randn(2 * size + 1))
    with pytest.raises(graft.GraftError, match=r"y has shape \[8\]"):
        program(*on(target, (torch.ones(3), torch.ones(8))))


@pytest.mark.parametrize("dynamic", [None, True])
def test_no_more_compilations_than_aot_eager(dynamic, imported):
    model = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1), nn.Flatten(2), nn.Softmax(-1)).eval()
    inputs = [
        torch.randn(n, 2, h, w)
        for n, h, w in [(2, 4, 5), (3, 4, 5), (5, 6, 7), (1, 8, 3), (7, 9, 9)]
    ]
    counter = CompileCounterWithBackend("aot_eager")
    for backend in counter, "graft":
        torch.compiler.reset()
        compiled = torch.compile(model, backend=backend, dynamic=dynamic)
        with torch.no_grad():
            for x in inputs:
                torch.testing.assert_close(compiled(x), model(x))
    assert len(imported) <= counter.frame_count


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.nonzero() * 2,
        lambda x: x[x > 0].exp() + 1,
        lambda x: x * x.sum().item(),
        lambda x: torch.ones((x > 0).sum().item(), 2, device=x.device).cumsum(0),
    ],
    ids=["nonzero", "mask", "item", "size from item"],
)
def test_sizes_that_depend_on_data(function, target):
    x = on(target, torch.ones(4))
    program = graft.compile(function, (x,), dynamic_shapes=({0: Dim("n")},), target=target)
    for x in torch.zeros(3), torch.ones(1), torch.randn(40).relu(), torch.ones(0):
        assert_agrees(program, function, x)


def test_a_length_that_a_table_of_positions_bounds(target):
    table = torch.randn(12, 3)

    def add_positions(x):
        return x + table[: x.shape[0]]

    shapes = ({0: torch.export.Dim.AUTO},)
    program = graft.compile(
        add_positions, (torch.ones(5, 3),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for length in 2, 12:
        assert_agrees(program, add_positions, torch.randn(length, 3))
    with pytest.raises(graft.GraftError, match="traced assuming"):
        program(on(target, torch.ones(13, 3)))
