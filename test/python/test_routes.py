"""Paths and selectors agree under graft.compile, under torch.compile and for a .pt2 file."""

import io

import pytest
import torch
from torch import nn

import graft

X = torch.linspace(-1, 1, 64).reshape(2, 32)


class Heads(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(32, 32), nn.Linear(32, 32)
        self.last.weight = self.first.weight
        self.heads = nn.ModuleDict({key: nn.Linear(32, 32) for key in ("a", "b c")})
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("same", self.calls)

    def forward(self, x):
        self.calls.add_(1)
        return self.last(self.heads["b c"](self.heads["a"](self.first(x)))) + self.same


def through_pt2(model):
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (X,)), file)
    file.seek(0)
    return torch.export.load(file)


def test_a_pt2_file_keeps_ties_and_keys():
    model = Heads()
    graph = graft.trace(through_pt2(model))
    assert '<"model.first.weight" = "model.last.weight">' in str(graph)
    assert '<"model.calls" = "model.same">' in str(graph)
    assert graph.select("heads['b c']") == {"model.heads['b c']": "heads['b c']"}
    program = graft.compile(graph, fallback=False)
    for _ in range(2):
        torch.testing.assert_close(program(X), model(X))


@torch.no_grad()
@pytest.mark.parametrize("selector", ["heads['a']", "heads.*"])
def test_a_selector_quantizes_the_same_weights_on_every_route(selector):
    def make():
        torch.manual_seed(0)
        return Heads()

    def close_over(model):
        return lambda x: model(x)

    options = {"quantize": {selector: "int8"}}
    expected = graft.compile(make(), (X,), **options)(X)
    assert (expected - make()(X)).abs().max() > 1e-4
    for run in (
        graft.compile(through_pt2(make()), **options),
        graft.compile(close_over(make()), (X,), **options),
        torch.compile(make(), backend="graft", options=options | {"freeze": True}),
    ):
        torch.testing.assert_close(run(X), expected)


def test_modules_in_a_closure_keep_their_paths_and_need_no_checkpoint(tmp_path):
    nets = {"up": nn.Sequential(nn.Linear(32, 4), nn.ReLU())}
    down = nn.Linear(4, 2)

    def both(x):
        return down(nets["up"](x))

    graph = graft.trace(both, (X,))
    assert """#graft.constant<"nets['up'][0].weight">""" in str(graph)
    assert set(graph.select(":Linear")) == {"nets['up'][0]", "down"}
    graft.compile(graph).save(tmp_path / "both.graft")
    torch.testing.assert_close(graft.load(tmp_path / "both.graft")(X), both(X))


def test_saved_parameters_are_static_in_the_backward_graph():
    model = nn.Sequential(nn.Linear(32, 4), nn.LayerNorm(4, bias=False), nn.Linear(4, 2))
    with graft.record() as reports:
        torch.compile(model, backend="graft")(X).sum().backward()
    # The norm's weight, and the transpose of the last one.
    assert "inputs with a static address: 2" in str(reports[1])
    assert "inputs with constant contents: 0" in str(reports[1])
