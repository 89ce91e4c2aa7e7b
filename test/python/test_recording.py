"""Users can see what `torch.compile` has compiled, and what it runs."""

import logging

import pytest
import torch
import uncompiled
from torch import nn
from torch.testing._internal.two_tensor import TwoTensor

import graft


def model(x):
    return torch.matrix_exp(x.exp().view(3, 1, 1)) * 2


def test_a_record_gains_each_graph_of_its_time():
    x = torch.ones(3, requires_grad=True)
    with graft.record() as outer:
        with graft.record() as inner:
            y = torch.compile(model, backend="graft")(x)
        y.sum().backward()
        graft.compile(torch.sin, (x,))
    graft.compile(torch.cos, (x,))
    fallbacks = [[each.operator for each in report.fallbacks] for report in outer]
    assert fallbacks == [[uncompiled.OPERATOR], [uncompiled.OPERATOR], []]
    assert inner == outer[:1]


def test_the_log_names_what_falls_back(caplog):
    with caplog.at_level(logging.INFO, "graft"):
        torch.compile(model, backend="graft")(torch.ones(3))
    summary, fallback = (each.message for each in caplog.records if each.name == "graft")
    assert "for cpu" in summary and "launches: 2, operators that PyTorch runs: 1" in summary
    assert f"{uncompiled.OPERATOR} (test_recording.py:" in fallback


def test_the_profiler_has_ranges():
    with torch.profiler.profile() as profile:
        torch.compile(model, backend="graft")(torch.ones(3, requires_grad=True)).sum().backward()
    names = {each.key for each in profile.key_averages() if each.key.startswith("graft::")}
    assert names == {f"graft::{x}" for x in ("compile", "forward", "backward", "region::pytorch")}


@pytest.mark.parametrize(
    "mode", ["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"]
)
def test_each_mode(mode):
    x = torch.rand(3)
    torch.testing.assert_close(torch.compile(model, backend="graft", mode=mode)(x), model(x))


def test_a_tensor_subclass_compiles_once_for_all_sizes():
    layer = nn.Linear(4, 3, bias=False).requires_grad_(False)
    first, second = torch.randn(3, 4), torch.randn(3, 4)
    layer.weight = nn.Parameter(TwoTensor(first, second), requires_grad=False)
    compiled = torch.compile(layer, backend="graft", dynamic=True)
    with graft.record() as reports:
        for x in torch.randn(5, 4), torch.randn(6, 4), torch.randn(9, 4):
            y = compiled(x)
            torch.testing.assert_close([y.a, y.b], [x @ first.T, x @ second.T])
    assert len(reports) == 1
