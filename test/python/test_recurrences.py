"""Recurrent layers, scans and maps become loops of any length."""

import pytest
import torch
from agreement import assert_agrees, on
from torch import nn
from torch._higher_order_ops import associative_scan, map, scan
from torch.export import Dim

import graft

LAYERS = {
    "lstm": lambda: nn.LSTM(6, 20, 2),
    "projected": lambda: nn.LSTM(6, 8, 2, bidirectional=True, proj_size=5, bias=False),
    "gru": lambda: nn.GRU(6, 9, 2, bidirectional=True),
    "tanh": lambda: nn.RNN(6, 7, dropout=0.5, num_layers=2),
    "relu": lambda: nn.RNN(6, 7, nonlinearity="relu"),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("name", LAYERS)
def test_a_dynamic_length_and_batch(name, target):
    layer, shapes = LAYERS[name]().eval(), ({0: Dim("steps", min=1), 1: Dim("rows", min=1)},)
    program = graft.compile(
        layer, (torch.randn(4, 3, 6),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for steps, rows in (4, 3), (1, 1), (19, 2), (4, 3), (4, 3):
        assert_agrees(program, layer, torch.randn(steps, rows, 6))


class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 8, batch_first=True)
        self.register_buffer("hidden", torch.zeros(1, 2, 8))
        self.register_buffer("memory", torch.zeros(1, 2, 8))

    def forward(self, x):
        y, (self.hidden, self.memory) = self.lstm(x, (self.hidden, self.memory))
        return y


def test_a_state_that_is_kept_between_calls(target):
    model, shapes = Streaming(), ({1: Dim("steps")},)
    program = graft.compile(
        model, (torch.randn(2, 3, 6),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for steps in 3, 300, 2:
        assert_agrees(program, model, torch.randn(2, steps, 6))


def test_the_program_does_not_grow_with_the_length():
    layer = nn.LSTM(4, 4)
    launches = [
        len(graft.compile(layer, (torch.randn(steps, 1, 4),), fallback=False).explain().launches)
        for steps in (5, 5000)
    ]
    assert launches[0] == launches[1]


def test_an_exported_program_and_a_saved_one(tmp_path):
    layer, x = nn.GRU(4, 5), torch.randn(7, 4)
    graft.compile(torch.export.export(layer, (x,)), fallback=False).save(tmp_path / "gru.graft")
    assert_agrees(graft.load(tmp_path / "gru.graft", weights=layer), layer, x)


@torch.no_grad()
def test_under_torch_compile(target):
    x = on(target, torch.randn(9, 2, 4))
    layer, options = nn.LSTM(4, 5).to(x.device), {"target": target, "fallback": False}
    with torch._dynamo.config.patch(allow_rnn=True):
        compiled = torch.compile(layer, backend="graft", fullgraph=True, options=options)
        torch.testing.assert_close(compiled(x), layer(x))


def scanned(x):
    def step(state, row):
        state = (state * 0.5 + row).tanh()
        return state, (state.sum(), state * x[0])

    return scan(step, torch.zeros_like(x[0]), x)


def scanned_backwards(x):
    return scan(lambda a, b: (a + b, a * b), x.new_ones(3), x, reverse=True)


def mapped(x):
    return map(lambda row, other: row.softmax(0) + other, x, x[0] * 2)


def associate_in_eager(x):
    factors, sums = x.sigmoid(), [x[0]]
    for factor, row in zip(factors[1:], x[1:], strict=True):
        sums.append(sums[-1] * factor + row)
    return factors.cumprod(0), torch.stack(sums)


def counted(x):
    def step(count, total):
        return count + 1, total + x.select(0, count % 2) * count

    start = 0, torch.zeros_like(x[0])
    return torch.while_loop(lambda count, _: count < x.shape[0], step, start)


@pytest.mark.parametrize("function", [scanned, scanned_backwards, mapped, counted])
def test_a_higher_order_operator(function, target):
    shapes = ({0: Dim("steps", min=2)},)
    program = graft.compile(
        function, (torch.randn(4, 3),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for steps in 4, 2, 11:
        assert_agrees(program, function, torch.randn(steps, 3))


def combine(first, second):
    return first[0] * second[0], first[1] * second[0] + second[1]


def associate_generically(x):
    return associative_scan(combine, (x.sigmoid(), x), 0, combine_mode="generic")


def associate_pointwise(x):
    """This is the operator behind the other mode, whose wrapper takes only a GPU's tensors."""
    operator = torch.ops.higher_order.associative_scan
    return tuple(operator(lambda *all: combine(all[:2], all[2:]), [x.sigmoid(), x], ()))


@pytest.mark.parametrize("function", [associate_generically, associate_pointwise])
def test_an_associative_scan(function, target):
    x = torch.randn(6, 3)
    program = graft.compile(function, (x,), target=target, fallback=False)
    assert_agrees(program, associate_in_eager, x)


def test_a_loop_that_only_computes_with_its_integer_reads_only_its_condition():
    def add_up(x):
        return torch.while_loop(lambda at, _: at < 5, lambda at, y: (at + 1, y + at), (0, x))[1]

    x = torch.ones(2)
    program = graft.compile(add_up, (x,), fallback=False)
    assert_agrees(program, add_up, x)
    steps = program._entry.executable.signature.steps
    assert [step["control"] for step in steps if "control" in step] == ["while"]
