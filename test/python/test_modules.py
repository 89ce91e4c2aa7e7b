"""Selecting, extracting, profiling and comparing by module."""

import json
import subprocess

import pytest
import torch
from agreement import assert_agrees
from torch import nn
from torch.export import Dim

import graft
from graft import GraftError
from graft._support import _native_files


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up_proj, self.down_proj = nn.Linear(8, 16), nn.Linear(16, 8)
        self.norm = nn.LayerNorm(8)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return self.norm(x + self.down_proj(self.up_proj(x).relu()) * self.calls)


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


X = torch.linspace(-1, 1, 32).reshape(4, 8)


@pytest.fixture(scope="module")
def graph():
    return graft.trace(Stack(), (X,))


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("layers.1.norm", ["[1].norm"]),
        ("model.layers[1].norm", ["[1].norm"]),
        ("layers[1:].norm", ["[1].norm", "[2].norm"]),
        (
            "layers.*:Block",
            [f"[{n}]{m}" for n in range(3) for m in ("", ".up_proj", ".down_proj", ".norm")],
        ),
        ("layers[:1].*_proj", ["[0].up_proj", "[0].down_proj"]),
        (":LayerNorm", ["[0].norm", "[1].norm", "[2].norm"]),
        ("**.2.**.norm", ["[2].norm"]),
    ],
)
def test_selector(graph, selector, expected):
    assert sorted(graph.select(selector)) == sorted(f"model.layers{rest}" for rest in expected)


def test_most_specific_selector_wins_in_any_order(graph):
    selectors = ["**", ":Linear", "layers.*.up_proj", "layers[1:].up_proj", "layers[2].up_proj"]
    for order in selectors, selectors[::-1]:
        governed = graph.select(*order)
        paths = ["[0].norm", "[0].down_proj", "[0].up_proj", "[1].up_proj", "[2].up_proj"]
        assert [governed[f"model.layers{path}"] for path in paths] == selectors


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("layers[0].nrom", r"matches no module; the nearest are layers\[0\].norm"),
        (":Liner", "the nearest are :Linear"),
        ("layers[-1]", "invalid selector"),
        ("", "invalid selector"),
    ],
)
def test_bad_selector(graph, selector, message):
    with pytest.raises(GraftError, match=message):
        graph.select("**", selector)


def test_extracted_module_is_a_program_of_its_own(tmp_path):
    model = Stack()
    graph = graft.trace(model, (X,), dynamic_shapes=({0: Dim("rows")},))
    extract = [_native_files.find("bin/graft-opt"), "--graft-extract-module=module=layers[1]"]
    ir = subprocess.check_output(extract, input=str(graph).encode())
    compiler = _native_files.find("bin/graft-compile")
    subprocess.run([compiler, "-o", tmp_path / "part.graft"], input=ir, check=True)
    program = graft.load(tmp_path / "part.graft", weights=model.layers[1])
    for rows in 4, 7:
        assert_agrees(program, model.layers[1], torch.randn(rows, 8))
    assert program.state_dict()["calls"] == 2


def test_profile(target, default_device, tmp_path):
    x = torch.randn(4, 8)
    program = graft.compile(Stack(), (x,), target=target)
    profile = program.profile(x)
    assert program.state_dict()["layers.0.calls"] == 0
    (model,) = profile.root.children
    assert [layer.path for layer in model.children] == [f"model.layers[{n}]" for n in range(3)]
    assert model.seconds == pytest.approx(sum(layer.seconds for layer in model.children))
    assert all(child.seconds > 0 for child in model.children[2].children)
    assert "      down_proj (Linear)" in str(profile)

    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    steps = [event for event in events if event["cat"] == "step"]
    assert "+".join(step["name"] for step in steps) == "+".join(program.explain().launches)
    assert steps[-1]["ts"] + steps[-1]["dur"] == pytest.approx(events[0]["dur"])
    assert "matmul_layers_0_up_proj" in program.explain().launches


def test_compare_finds_nothing_in_a_sound_model(target, default_device):
    model = Stack()
    assert graft.compare(model, (torch.randn(4, 8),), target=target) is None
    assert model.layers[0].calls == 0


def test_compare_names_the_first_module_that_departs():
    class Unfaithful(nn.LayerNorm):
        def forward(self, x):
            return super().forward(x) * (1.5 if torch.compiler.is_exporting() else 1)

    model = Stack()
    model.layers[1].norm = Unfaithful(8)
    departure = graft.compare(model, (X,))
    assert (departure.module, departure.error) == ("model.layers[1].norm", pytest.approx(0.5))
    assert graft.compare(model, (X,), tolerance=10) is None
