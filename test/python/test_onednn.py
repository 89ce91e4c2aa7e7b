"""The native delegate interface, through oneDNN."""

import re
import subprocess
from pathlib import Path

import pytest
import torch
from agreement import CONVOLUTIONS, assert_agrees, check, relative_error
from delegation import Recording, get_places
from torch import nn
from torch.export import Dim
from zoo import ZOO

import graft
from graft import GraftError
from graft._support import _native_files

ON_CPU = {"target": "cpu", "delegates": ["onednn"]}


@pytest.mark.parametrize(
    "activation", [nn.ReLU(), nn.GELU(), nn.GELU("tanh"), nn.Tanh(), nn.Sigmoid()]
)
def test_linear_layers_with_fused_activation_make_one_region(activation):
    model = nn.Sequential(nn.Linear(6, 20), activation, nn.Linear(20, 3, bias=False))
    report = check(model, torch.randn(2, 5, 6), **ON_CPU).explain()
    assert ([each["ops"] for each in report.placement["regions"]], report.launches) == ([3], ())


@pytest.mark.parametrize("layer", CONVOLUTIONS)
def test_convolution(layer):
    model, shape = CONVOLUTIONS[layer]()
    program = check(nn.Sequential(model, nn.ReLU()), torch.randn(shape), **ON_CPU)
    assert get_places(program) == {"onednn": {"convolution": 1, "relu": 1}}


def test_strides_and_dynamic_sizes():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Linear(4, 2)).to(memory_format=torch.channels_last)
    x = torch.randn(2, 3, 6, 6).to(memory_format=torch.channels_last)
    program = graft.compile(model, (x,), dynamic_shapes=({0: Dim.DYNAMIC},), **ON_CPU)
    for batch in 2, 5:
        assert_agrees(program, model, torch.randn(batch, 3, 6, 6))


def test_reasons_for_declining():
    class Model(nn.Linear):
        def forward(self, x, weight):
            y = super().forward(x)
            return y.relu() + y, nn.functional.linear(x, weight)

    report = str(check(Model(4, 4), torch.randn(2, 4), torch.randn(3, 4), **ON_CPU).explain())
    assert "relu -> graft; not onednn: it takes an activation only to fuse it" in report
    assert "linear -> graft; not onednn: its weight or bias is not constant" in report


def test_saving_and_new_weights(tmp_path):
    model, other, x = nn.Linear(4, 4), nn.Linear(4, 4), torch.randn(2, 4)
    check(model, x, **ON_CPU).save(tmp_path / "m.graft")
    program = graft.load(tmp_path / "m.graft", weights=model)
    assert_agrees(program, model, x)
    program.load_weights(other)
    assert_agrees(program, other, x)


@torch.no_grad()
def test_frozen_under_torch_compile(imported):
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Tanh()), torch.randn(2, 4)
    compiled = torch.compile(model, backend="graft", options=ON_CPU | {"freeze": True})
    torch.testing.assert_close(compiled(x), model(x))
    command = [_native_files.find("bin/graft-opt"), "--graft-prepare", "--graft-explain"]
    assert "region 0: onednn, 2 ops" in subprocess.check_output(
        command, input=imported[0], text=True
    )


def test_python_delegates_must_come_first():
    with pytest.raises(GraftError, match="'npu' must come before the native delegate 'onednn'"):
        graft.compile(nn.ReLU(), (torch.ones(1),), delegates=["onednn", Recording()])


def test_a_library_that_is_no_delegate():
    library = _native_files.find("lib/libGraftRuntime.so")
    with pytest.raises(GraftError, match="cannot load the delegate 'x': it does not export"):
        graft.compile(nn.ReLU(), (torch.ones(1),), delegates=[graft.NativeDelegate("x", library)])


def test_it_builds_against_the_installed_headers_alone(tmp_path, monkeypatch):
    source, prefix = Path(__file__).parents[2] / "delegates/onednn", tmp_path / "prefix"
    cache = _native_files.find("CMakeCache.txt").read_text()
    monkeypatch.setenv("CXX", re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1])
    for command in (
        ["--install", _native_files.find("."), "--prefix", prefix],
        ["-G", "Ninja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", tmp_path],
    ):
        subprocess.run(["cmake", *command], check=True, capture_output=True)
    (tmp_path / "libGraftDelegate-onednn.so").rename(tmp_path / "libGraftDelegate-mine.so")
    monkeypatch.setenv("GRAFT_DELEGATE_PATH", str(tmp_path))
    program = check(nn.Linear(3, 2), torch.randn(3), target="cpu", delegates=["mine"])
    assert list(get_places(program)) == ["mine"]


@pytest.mark.parametrize(
    ("name", "words", "modules"),
    [("resnet50", ["max_pool"], "resnet.encoder"), ("minilm", ["attention"], "**.layer[1:]")],
)
def test_a_model_split_three_ways(name, words, modules):
    model, args, kwargs = ZOO[name]()
    delegates = [Recording(*words), graft.NativeDelegate("onednn", modules=modules)]
    program = graft.compile(model, args, kwargs, delegates=delegates, fallback=False)
    assert get_places(program).keys() == {"graft", "npu", "onednn"}
    actual = program(*args, **kwargs)
    for key, expected in model(*args, **kwargs).items():
        assert relative_error(actual[key], expected) < 1e-4
