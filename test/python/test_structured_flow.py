"""`torch.cond` and `torch.while_loop` become regions."""

import re

import pytest
import torch
import uncompiled
from agreement import assert_agrees, on
from torch import nn
from torch.export import Dim

import graft

INPUTS = [torch.tensor([[a, b, 0.5, 1.0]] * 2) for a in (-9.0, 0.1, 7.0) for b in (-1.0, 2.0)]


def cond(x):
    return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1


def nested_cond(x):
    def positive(y, z):
        return torch.cond(y[0, 1] > 0, lambda: (y + z, z.t() * 2), lambda: (y * 3, y.t() + 1))

    return torch.cond(x[0, :1] > 0, positive, lambda y, z: (y.clone(), z.t() - 1), (x, x.exp()))


def loop(x):
    def step(count, y):
        return count + 1, y / 2

    start = torch.zeros((), dtype=torch.long, device=x.device)
    return torch.while_loop(lambda count, y: y.abs().max() > 1.5, step, (start, x))


def swapping_loop(x):
    def step(count, a, b):
        return count - 1, b.flip(1), a + b.sum()

    return torch.while_loop(lambda count, a, b: count > 0, step, (x[0, 1].clone(), x, x.cos()))[1:]


def nested_loop(x):
    def outer(count, y):
        def inner(z):
            return (torch.cond(z.sum() > 0, lambda: z * 0.5, lambda: z * -0.25),)

        return count + 1, torch.while_loop(lambda z: z.abs().sum() > 2, inner, (y + x,))[0]

    return torch.while_loop(lambda count, y: count < 3, outer, (x.new_zeros(()), x * 2))[1]


def scattering_loop(x):
    def step(position, table):
        return position + 1, table.index_copy(1, position, table.sum(1, keepdim=True))

    start = torch.zeros(1, dtype=torch.long, device=x.device)
    return torch.while_loop(lambda position, table: position[0] < 3, step, (start, x))[1], x * 1


FUNCTIONS = [cond, nested_cond, loop, swapping_loop, nested_loop, scattering_loop]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_in_a_program(function, target):
    shapes = ({0: Dim("rows", min=1)},)
    graph = graft.trace(function, on(target, (INPUTS[0],)), dynamic_shapes=shapes)
    program = graft.compile(graph, target=target, fallback=False)
    for x in [*INPUTS, INPUTS[0][:1], torch.cat(INPUTS)]:
        assert_agrees(program, function, x)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_under_torch_compile(function, target):
    options = {"target": target, "fallback": False}
    compiled = torch.compile(function, backend="graft", options=options, fullgraph=True)
    for x in INPUTS:
        expected = function(x)
        torch.testing.assert_close(compiled(on(target, x)), expected, check_device=False)


def test_a_condition_on_a_size(target):
    def choose(x):
        return torch.cond(x.shape[0] > 2, torch.sin, torch.cos, (x,))

    shapes = ({0: Dim("rows")},)
    program = graft.compile(
        choose, (torch.ones(4),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for rows in range(5):
        assert_agrees(program, choose, torch.randn(rows))


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.left, self.right = nn.Linear(4, 4), nn.Linear(4, 4)

    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda y: self.left(y).tanh(), self.right, (x,))


@pytest.mark.parametrize("route", ["program", "torch.compile"])
def test_ops_in_an_arm_have_the_enclosing_scope(route, imported):
    model = nn.Sequential(nn.Identity(), Gated())
    is_program = route == "program"
    run = (
        graft.compile(model, (INPUTS[0],)) if is_program else torch.compile(model, backend="graft")
    )
    with torch.no_grad():
        torch.testing.assert_close(run(INPUTS[-1]), model(INPUTS[-1]))
    alias = re.search(r"aten.tanh.*fused<(#module\d+)>.*test_structured_flow.py", imported[0])[1]
    assert re.search(rf'{alias} = #graft.module<"\w+\[1\]", "Gated"', imported[0])


def test_gradients_through_cond():
    model = Gated()
    compiled = torch.compile(model, backend="graft", options={"fallback": False})
    for x in INPUTS[0], INPUTS[-1]:
        weights = list(model.parameters())
        actual, expected = (
            torch.autograd.grad(run(x).sum(), weights, materialize_grads=True)
            for run in (compiled, model)
        )
        torch.testing.assert_close(actual, expected)


def test_a_region_of_pytorch_inside_a_loop(target):
    def shrink(x):
        def step(y):
            return (y / 2 + uncompiled.positives(y - 1).sum() / 100 + uncompiled.exp(-y.abs()) / 9,)

        return torch.while_loop(lambda y: y.max() > 1, step, (x,))[0]

    program = graft.compile(shrink, (INPUTS[0],), target=target)
    assert "while" not in str(program.explain().fallbacks)
    for x in INPUTS:
        assert_agrees(program, shrink, x)


def test_cond_within_a_plain_branch(target):
    def both(x):
        return cond(x * 2 if x[0, 1] > 0 else x).exp()

    graph = graft.trace(both, (INPUTS[0],))
    assert str(graph).count("aten.sin") == 1
    program = graft.compile(graph, target=target, fallback=False)
    for x in INPUTS:
        assert_agrees(program, both, x)
