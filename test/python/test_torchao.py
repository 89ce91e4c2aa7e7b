"""Models that torchao has quantized reach the integer kernels, and give its results."""

import pytest
import torch
from agreement import on, relative_error
from stages import run_tool
from torch import nn
from torchao import quantization as ao

import graft

GROUPS = ao.PerGroup(32)
ASYMMETRIC = ao.MappingType.ASYMMETRIC
# Each gives a configuration, and the rows of the words that hold 128 steps of the depth.
CONFIGURATIONS = {
    "int8": (ao.Int8DynamicActivationInt8WeightConfig(), 32),
    "int8, asymmetric": (ao.Int8DynamicActivationInt8WeightConfig(act_mapping_type=ASYMMETRIC), 32),
    "int4": (ao.Int8DynamicActivationIntxWeightConfig(torch.int4, GROUPS), 16),
    "int4, asymmetric": (
        ao.Int8DynamicActivationIntxWeightConfig(torch.int4, GROUPS, ASYMMETRIC),
        16,
    ),
    "int6": (ao.Int8DynamicActivationIntxWeightConfig(torch.int6, GROUPS), 32),
    "int4 weights": (ao.IntxWeightOnlyConfig(torch.int4, GROUPS, ASYMMETRIC), 16),
}


def make(name, dtype=torch.float32):
    model = nn.Sequential(nn.Linear(128, 70)).to(dtype).requires_grad_(False)
    ao.quantize_(model, CONFIGURATIONS[name][0])
    return model


def prepare(ir):
    return run_tool("graft-opt", ir, "--graft-prepare").decode()


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_program(target, imported, name):
    model, x = make(name), torch.randn(1, 3, 128) + 0.5
    program = graft.compile(model, (x,), target=target, fallback=False)
    assert relative_error(program(on(target, x)), model(x)) < 2e-6
    (product,) = (line for line in prepare(imported[0]).splitlines() if "integer_matmul" in line)
    assert f"tensor<{CONFIGURATIONS[name][1]}x70xi32>" in product


@pytest.mark.parametrize("name", ["int8", "int4", "int4 weights"])
def test_any_number_of_rows(name):
    model, shapes = make(name), ({0: torch.export.Dim.DYNAMIC},)
    program = graft.compile(model, (torch.randn(9, 128),), dynamic_shapes=shapes, fallback=False)
    x = torch.randn(40, 128)
    assert relative_error(program(x), model(x)) < 2e-6


def test_bfloat16_weights():
    model, x = make("int4 weights", torch.bfloat16), torch.randn(1, 128).bfloat16()
    program = graft.compile(model, (x,), fallback=False)
    assert relative_error(program(x), model(x)) < torch.finfo(torch.bfloat16).eps


@pytest.mark.parametrize("name", ["int8", "int4"])
@torch.no_grad()
def test_under_torch_compile(imported, name):
    model, x = make(name), torch.randn(20, 128)
    compiled = torch.compile(model, backend="graft", options={"freeze": True, "fallback": False})
    assert relative_error(compiled(x), model(x)) < 2e-6
    assert "graft.integer_matmul" in prepare(imported[0])


def test_a_saved_program_takes_another_such_model(tmp_path):
    model, other, x = make("int4"), make("int4"), torch.randn(2, 128)
    program = graft.compile(model, (x,))
    assert set(program.state_dict()) == {
        *("0.bias", "0.weight.qdata", "0.weight.scale", "0.weight.zero_point")
    }
    program.save(tmp_path / "m.graft")
    for weights in other, other.state_dict():
        assert relative_error(graft.load(tmp_path / "m.graft", weights=weights)(x), other(x)) < 2e-6


@torch.no_grad()
def test_torch_compile_follows_a_new_state_dict():
    model, other, x = make("int8"), make("int8"), torch.randn(2, 128)
    compiled = torch.compile(model, backend="graft", options={"freeze": True})
    compiled(x)
    model.load_state_dict(other.state_dict())
    assert relative_error(compiled(x), other(x)) < 2e-6
