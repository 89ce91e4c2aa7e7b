"""Under `freeze`, a change of the weights shows, and nothing outlives them."""

import gc
import weakref

import pytest
import torch
from agreement import on
from torch import nn

import graft


def freeze(model, target="cpu"):
    model = model.cuda() if target == "cuda" else model
    return torch.compile(model, backend="graft", options={"freeze": True, "target": target})


def assert_same(compiled, model, x):
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam])
def test_a_fused_step_that_changes_one_row(kind, target):
    model = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 50, bias=False))
    model[1].weight = model[0].weight
    compiled, ids = freeze(model, target), on(target, torch.tensor([7, 8, 9]))
    optimizer = kind(model.parameters(), lr=0.5, fused=True)
    for _ in range(2):
        assert_same(compiled, model, ids)
        optimizer.zero_grad()
        model[0](ids[:1]).sum().backward()
        optimizer.step()
    assert_same(compiled, model, ids)


def test_another_models_step_repacks_nothing(monkeypatch):
    model, other, x = nn.Linear(8, 8), nn.Linear(8, 8), torch.randn(4, 8)
    compiled = freeze(model)
    assert_same(compiled, model, x)
    monkeypatch.setattr("graft._dynamo._aot_graph.Instance", None)
    other(x).sum().backward()
    torch.optim.Adam(other.parameters(), fused=True).step()
    assert_same(compiled, model, x)


def test_new_batch_statistics(target):
    model = nn.Sequential(nn.Conv1d(3, 9, 3), nn.BatchNorm1d(9)).eval()
    compiled, x = freeze(model, target), on(target, torch.randn(4, 3, 8) + 2)
    with graft.record() as reports:
        for _ in range(2):
            assert_same(compiled, model, x)
            model.train()(x)
            model.eval()
    constant = {each.key for each in reports[0].inputs if each.constant}
    assert constant == {"0.weight", "0.bias", "1.weight", "1.bias"}


def test_inference_tensors(target):
    with torch.inference_mode():
        model = nn.Linear(8, 8)
        compiled, x = freeze(model, target), on(target, torch.randn(4, 8))
        assert_same(compiled, model, x)
        model.weight[2, 3] += 1
        assert_same(compiled, model, x)


@pytest.mark.parametrize(
    "write",
    [lambda x: x.data.mul_(2), lambda x: x.detach().numpy().fill(0.5)],
    ids=["data", "numpy"],
)
def test_writes_that_raise_no_version(write):
    model, x = nn.Linear(8, 8), torch.randn(4, 8)
    compiled = freeze(model)
    assert_same(compiled, model, x)
    write(model.weight)
    assert_same(compiled, model, x)


def test_another_weight_at_the_same_address():
    memory, x = bytearray(4 * 64), torch.randn(4, 8)
    compiled, models = freeze(lambda model, x: model(x)), []
    for value in 1, 2:
        weight = torch.frombuffer(memory, dtype=torch.float32).view(8, 8)
        weight[0, 3] = value
        models.append(model := nn.Linear(8, 8, bias=False))
        model.weight = nn.Parameter(weight)
        with torch.no_grad():
            torch.testing.assert_close(compiled(model, x), model(x))


def test_a_deleted_model_takes_its_weights_and_instances_along(target, monkeypatch):
    from graft._runtime._instance import Instance

    made, create = weakref.WeakSet(), Instance.__init__
    monkeypatch.setattr(
        Instance, "__init__", lambda self, *x, **y: made.add(self) or create(self, *x, **y)
    )
    storages = weakref.WeakSet()
    for _ in range(5):
        model = nn.Sequential(nn.Linear(16, 16), nn.Tanh())
        assert_same(freeze(model, target), model, on(target, torch.randn(4, 16)))
        storages.add(model[0].weight.untyped_storage())
    gc.collect()
    # Dynamo keeps the example that it traced.
    assert 1 <= len(storages) <= 2 and 1 <= len(made) <= 2
