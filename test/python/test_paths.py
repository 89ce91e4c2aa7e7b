"""Every tensor and module has its exact path, under export and under torch.compile."""

import functools
import keyword
import random
import re

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize

import graft
from graft._compiler import _driver
from graft._compiler._options import Options
from graft._reports._report import make_report
from graft._runtime._executable import Executable

NAMES = ["a", "A", "a_b", "b", "_a", "a b", "it's", "back\\slash", "class", "None", "0", "7"]
NAMES += ["größe", "层", "ﬁ", "[0]", "a]", "a-b", "_x41", 'say "x"']
GAIN = torch.randn(3)


class Node(nn.Module):
    def forward(self, x):
        return visit(self, x)


def visit(module, x):
    for tensor in (*module._parameters.values(), *module._buffers.values()):
        x = x * 0.5 + tensor
    for child in module._modules.values():
        x = child(x) if isinstance(child, Node) else visit(child, x)
    return x


def build(rng, depth):
    node = Node()
    for name in rng.sample(NAMES, 3):
        kind = rng.choice(["parameter", "buffer"] + ["node", "list", "dict"] * depth)
        if kind == "parameter":
            node.register_parameter(name, nn.Parameter(torch.randn(3)))
        elif kind == "buffer":
            node.register_buffer(name, torch.randn(3), persistent=rng.random() < 0.5)
        else:
            child = build(rng, depth - 1)
            wrapped = {
                "list": nn.ModuleList([child]),
                "dict": nn.ModuleDict({rng.choice(NAMES): child}),
            }
            node.add_module(name, wrapped.get(kind, child))
    return node


@pytest.fixture(params=["export", "dynamo"])
def capture(request, imported):
    """Compiles by either route, checks the result, and gives the IR and the inputs."""

    def call(model, x):
        return model(x)

    @torch.no_grad()
    def capture(model):
        x = torch.randn(3)
        if request.param == "export":
            actual = graft.compile(model, (x,))(x)
        else:
            actual = torch.compile(call, backend="graft", fullgraph=True)(model, x)
        torch.testing.assert_close(actual, model(x))
        (ir,) = imported
        inputs = make_report(Executable(_driver.compile_ir(ir, Options("cpu")))).inputs
        return ir, [each for each in inputs if each.origin != "argument"]

    return capture


def get_modules(ir):
    """Return (path, class, call) for each entry of the table but the root."""
    pattern = r'#graft.module<"((?:\\..|[^"])*)", "(\w*)"(?:, call = (\d+))?'
    entries = [
        (re.sub(rb"\\(..)", lambda m: bytes([int(m[1], 16)]), path.encode()).decode(), kind, call)
        for path, kind, call in re.findall(pattern, ir)
    ]
    return {(path, kind, int(call or 0)) for path, kind, call in entries if path != "model"}


@pytest.mark.parametrize("seed", range(8))
def test_paths_round_trip(capture, seed):
    model = build(random.Random(seed), depth=2)
    ir, inputs = capture(model)
    tensors = dict(model.named_parameters()) | dict(model.named_buffers())
    assert sorted(each.key for each in inputs) == sorted(tensors)
    for each in inputs:
        assert eval(each.expression, {"model": model}) is tensors[each.key]
        assert each.origin == (
            "parameter" if isinstance(tensors[each.key], nn.Parameter) else "buffer"
        )
        assert each.identifier.isidentifier() and each.identifier.isascii()
        assert not keyword.iskeyword(each.identifier)
    assert len({each.identifier for each in inputs}) == len(inputs)
    # A module that holds a tensor runs an op, so is in the table under the path of that tensor.
    modules = {path for path, _, _ in get_modules(ir)} | {"model"}
    for each in inputs:
        assert any(re.fullmatch(re.escape(path) + r"\.('.*'|\w+)", each.path) for path in modules)


def test_shared_module_has_every_path_and_a_number_for_each_call(capture):
    class Twice(nn.Module):
        def __init__(self):
            super().__init__()
            self.first = self.second = nn.Sequential(nn.Linear(3, 3, bias=False))

        def forward(self, x):
            return self.first(self.first(x))

    ir, inputs = capture(Twice())
    assert {each.path for each in inputs} == {"model.first[0].weight", "model.second[0].weight"}
    assert ir.count("#graft.parameter") == 1
    calls = {(path.replace("second", "first"), *rest) for path, *rest in get_modules(ir)}
    assert calls == {
        (path, kind, call)
        for path, kind in [("model.first", "Sequential"), ("model.first[0]", "Linear")]
        for call in (0, 1)
    }


def test_parametrization(capture):
    model = nn.Sequential(nn.Linear(3, 3, bias=False))
    parametrize.register_parametrization(model[0], "weight", nn.Tanh())
    ir, (weight,) = capture(model)
    assert weight.path == "model[0].parametrizations['weight'].original"
    assert [weight.key] == list(model.state_dict())
    assert ("model[0].parametrizations['weight'][0]", "Tanh", 0) in get_modules(ir)


def test_plain_attributes_globals_and_closures(capture):
    bias = torch.randn(3)

    class Loose(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.randn(3)
            self.table = {"a b": [torch.randn(3)]}
            self.weights = nn.ParameterList([torch.randn(3)])
            self.named = nn.ParameterDict({"w": torch.randn(3)})
            self.register_buffer("cache", torch.randn(3), persistent=False)

        def forward(self, x):
            held = self.scale, self.table["a b"][0], self.weights[0], self.named["w"], self.cache
            return functools.reduce(torch.add, held, x) * GAIN + bias

    model = Loose()
    ir, inputs = capture(model)
    found = {
        id(eval(each.expression, globals(), {"model": model, "bias": bias})) for each in inputs
    }
    held = model.scale, model.table["a b"][0], model.weights[0], model.named["w"], model.cache
    assert found == {id(tensor) for tensor in (*held, GAIN, bias)}
    assert '#graft.buffer<"model.cache", non_persistent>' in ir


def test_each_op_has_its_line(capture):
    def helper(x):
        return x.sin()

    class Caller(nn.Module):
        def forward(self, x):
            with torch.no_grad():
                return helper(x)

    ir, _ = capture(nn.Sequential(Caller()))
    line = helper.__code__.co_firstlineno + 1
    assert re.search(rf'aten.sin.*fused<#module\d>\[".*test_paths.py":{line}:', ir)
