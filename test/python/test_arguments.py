"""Anything may stand among a program's arguments and results."""

import collections
import dataclasses

import pytest
import torch
from agreement import assert_agrees, check
from torch import nn
from torch.export import Dim

import graft
from graft import GraftError

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Batch:
    tokens: torch.Tensor
    scale: float
    label: str = "a"


class Doubled(nn.Embedding):
    def forward(self, tokens):
        return super().forward(tokens) * 2


def mixed(unused, table, batch, activation, nested, *, mode):
    rows = activation(table(batch.tokens)) * batch.scale + nested["pair"].left
    return {"rows": rows.sum(nested["dims"][0]), "mode": mode, "nothing": None, "count": 3}


def make_call():
    nested = {"pair": Pair(torch.randn(3), None), "dims": [0, "ignored"]}
    return [torch.randn(2), Doubled(5, 3), Batch(torch.tensor([4, 0]), 0.5), torch.tanh, nested]


def run_both(program, args):
    actual, expected = program(*args, mode="sum"), mixed(*args, mode="sum")
    torch.testing.assert_close(actual.pop("rows"), expected.pop("rows"))
    assert actual == expected


def test_every_kind_of_argument(target, default_device):
    args = make_call()
    program = graft.compile(mixed, args, {"mode": "sum"}, target=target, fallback=False)
    run_both(program, args)
    args[1].weight.data.neg_()
    args[0], args[2] = torch.randn(9), Batch(torch.tensor([1, 1]), 0.5)
    run_both(program, args)
    passed = {each.path: each.passed_as for each in program.explain().inputs}
    assert passed["unused"] == "dropped"
    assert (
        passed["table.weight"]
        == passed["batch.tokens"]
        == passed["nested['pair'].left"]
        == "tensor"
    )
    assert passed["activation"] == passed["batch.scale"] == passed["nested['dims'][0]"] == "guarded"


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (1, Doubled(5, 3), "table is .*another object"),
        (2, Batch(torch.tensor([0, 0]), 0.25), "batch.scale is 0.25, but .* traced with 0.5"),
        (2, Batch(torch.tensor([0, 0]), 0.5, "b"), "batch.label is 'b', but .* traced with 'a'"),
        (3, torch.relu, "activation is .*relu.*, but .* traced with .*tanh"),
        (4, {"pair": Pair(torch.ones(3), None)}, "nested is not nested as it was"),
    ],
)
def test_broken_guard_names_the_argument_and_both_values(position, value, message):
    args = make_call()
    program = graft.compile(mixed, args, {"mode": "sum"})
    args[position] = value
    with pytest.raises(GraftError, match=message):
        program(*args, mode="sum")


def test_integers_at_run_time(target, default_device):
    def shift(x, count, rows):
        return x.add(x, alpha=count) + count // 2 - count % 3, count * 2, x.reshape(rows, 2)

    shapes = {"x": {0: Dim.DYNAMIC}, "count": Dim.DYNAMIC, "rows": Dim.DYNAMIC}
    example = torch.randn(4, 2), 5, 4
    program = graft.compile(shift, example, dynamic_shapes=shapes, target=target, fallback=False)
    assert [each.passed_as for each in program.explain().inputs] == ["tensor", "scalar", "size"]
    assert_agrees(program, shift, torch.randn(6, 2), 11, 6)
    with pytest.raises(GraftError, match=r"rows is 5, but must equal x.shape\[0\], which is 6"):
        program(torch.randn(6, 2), 11, 5)
    with pytest.raises(GraftError, match=r"count is 1\.5, but must be an int"):
        program(torch.randn(6, 2), 1.5, 6)


def test_results_share_memory_as_in_eager(target, default_device):
    def fan_out(x):
        y, hidden = x.exp(), x.sin()
        return x, x[1], x.clone(), y, y, y.T, x.exp(), hidden[0], hidden[:, 1]

    def sharing(tensors):
        storages = [tensor.untyped_storage().data_ptr() for tensor in tensors]
        return [storages.index(storage) for storage in storages]

    x = torch.randn(2, 3)
    program = check(fan_out, x, target=target)
    assert sharing([x, *program(x)]) == sharing([x, *fan_out(x)])


def test_one_tensor_as_two_examples_stays_two_arguments():
    x = torch.randn(3)
    assert_agrees(graft.compile(torch.sub, (x, x)), torch.sub, x, torch.randn(3))


def test_dataclass_result_survives_saving(tmp_path):
    def wrap(x):
        return Batch(x + 1, 2.0)

    graft.compile(wrap, (torch.ones(2),)).save(tmp_path / "m.graft")
    result = graft.load(tmp_path / "m.graft")(torch.ones(2))
    assert (result.tokens.tolist(), result.scale, result.label) == ([2, 2], 2.0, "a")


def test_exported_program():
    model, x = nn.Sequential(nn.Linear(4, 3), nn.Tanh()), torch.randn(4, 4)
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: 2 * Dim("half", max=9)},))
    program = graft.compile(exported, fallback=False)
    assert_agrees(program, model, torch.randn(6, 4))
    assert program.state_dict().keys() == model.state_dict().keys()
    with pytest.raises(GraftError, match=r"has shape \[5, 4\]"):
        program(torch.randn(5, 4))
