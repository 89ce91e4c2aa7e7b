"""A program holds each weight once, in the form that its kernels read."""

import platform

import pytest
import torch
from agreement import assert_agrees, check, relative_error
from torch import nn
from torch.export import Dim

import graft


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(37, 6)
        self.convolve = nn.Conv1d(6, 10, 3, padding=1)
        self.norm = nn.BatchNorm1d(10).eval()
        self.right = nn.Parameter(torch.randn(10, 6))
        self.head = nn.Linear(6, 37)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        return self.head(self.norm(self.convolve(self.embed(ids).mT)).mT @ self.right)


def get_held_bytes(program):
    """Count the packed constants of all entry points, each address once."""
    held = {}
    for name, (instance, _) in program._state._instances.items():
        for argument in program._state.entries[name].signature.arguments:
            if argument.packed:
                packed = instance.get_constant(argument.packed["step"])
                held[packed.data_ptr()] = packed.nbytes
    return sum(held.values()) + sum(each.nbytes for each in program._state.tensors.values())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_the_state_dict_is_unpacked_exactly(target, dtype):
    model, ids = Mixed().to(dtype), torch.randint(37, (2, 9))
    program = graft.compile(model, (ids,), target=target)
    expected = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    for weight in model.parameters():
        weight.data.zero_()
    torch.testing.assert_close(program.state_dict(), expected, rtol=0, atol=0, check_device=False)
    if target == "cpu":
        assert not {"model.embed.weight", "model.right"} & program._state.tensors.keys()


def test_a_tied_embedding_reads_the_packed_copy():
    check(Mixed(), torch.randint(37, (2, 9)), target="cpu")


def test_entry_points_share_packed_weights():
    model = nn.Sequential(nn.Linear(64, 128), nn.Linear(128, 64))
    graphs = {
        "many": graft.trace(model, (torch.ones(5, 64),), dynamic_shapes=({0: Dim("rows")},)),
        "one": graft.trace(model, (torch.ones(1, 64),)),
    }
    program, other = graft.compile(graphs), nn.Sequential(nn.Linear(64, 128), nn.Linear(128, 64))
    assert get_held_bytes(program) == sum(weight.nbytes for weight in model.parameters())
    program.load_weights(other)
    assert_agrees(program["one"], other, torch.randn(1, 64))
    assert_agrees(program["many"], other, torch.randn(9, 64))


def compile_for(arch, model, x, **options):
    """Return a program for another processor, or None if this one lacks its instructions."""
    program = graft.compile(model, (x,), arch=arch, **options)
    try:
        program(x)
    except graft.GraftError as error:
        assert f"compiled for '{arch}', and this processor lacks" in str(error)
        torch.testing.assert_close(program.state_dict(), model.state_dict(), rtol=0, atol=0)
        return None
    return program


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("arch", ["x86-64-v2", "x86-64-v3", "x86-64-v4", "cooperlake", "bdver4"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_other_processors_run_or_refuse(arch, dtype):
    for rows, depth, columns in (1, 96, 70), (13, 50, 131):
        model, x = nn.Linear(depth, columns).to(dtype), torch.randn(rows, depth).to(dtype)
        if program := compile_for(arch, model, x):
            exact = (x.double() @ model.weight.double().T + model.bias).detach()
            assert relative_error(program(x), exact) <= max(torch.finfo(dtype).eps, 1e-6)


@pytest.mark.parametrize("rows", [2, 7, 20, 230])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_operands_that_change_are_gathered_by_each_task(rows, dtype):
    def multiply(x, stored_by_rows, stored_by_columns):
        return x @ stored_by_rows, x @ stored_by_columns.T

    x, right = torch.randn(rows, 48).to(dtype), torch.randn(48, 75).to(dtype)
    program = graft.compile(multiply, (x, right, right.T.contiguous()))
    assert len(program.explain().launches) == 2
    for result in program(x, right, right.T.contiguous()):
        assert relative_error(result, x.double() @ right.double()) <= max(
            torch.finfo(dtype).eps, 1e-6
        )
