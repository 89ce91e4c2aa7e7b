"""Several entry points share one state."""

import pytest
import torch
from agreement import on, relative_error
from torch import nn
from torch.export import Dim
from zoo import ZOO

import graft


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(4))

    def add(self, x):
        self.total += self.proj(x).sum(0) * torch.tensor([1.0, 2, 3, 4])

    def read(self):
        return self.total.exp() * torch.tensor([4.0, 3, 2, 1])

    def reset(self):
        self.total.zero_()


def trace_all(model):
    return {
        "read": graft.trace(model.read),
        "add": graft.trace(model.add, (torch.ones(2, 4),), dynamic_shapes=({0: Dim("rows")},)),
        "reset": graft.trace(model.reset),
    }


@pytest.mark.parametrize("saved", [False, True])
def test_one_reads_what_another_writes(saved, target, tmp_path):
    model = Memory().requires_grad_(False)
    program = graft.compile(trace_all(model), target=target, fallback=False)
    if saved:
        program["add"].save(tmp_path / "m.graft")
        program = graft.load(tmp_path / "m.graft", weights=model)
    assert list(program) == ["read", "add", "reset"] and "write" not in program
    for rows in 3, 1:
        x = torch.randn(rows, 4)
        assert program["add"](on(target, x)) is model.add(x)
        torch.testing.assert_close(program["read"](), model.read(), check_device=False)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)
    program["reset"]()
    assert program().tolist() == [4, 3, 2, 1]
    program["add"].load_weights(model)
    torch.testing.assert_close(program(), model.read(), check_device=False)


def test_wrappers_around_one_model_share_its_tensors():
    class Reader(nn.Module):
        def __init__(self, memory):
            super().__init__()
            self.memory = memory

        def forward(self):
            return self.memory.read()

    model, x = Memory().requires_grad_(False), torch.randn(2, 4)
    program = graft.compile(
        {"add": graft.trace(model.add, (x,)), "read": graft.trace(Reader(model))}
    )
    program["add"](x)
    model.add(x)
    torch.testing.assert_close(program["read"](), model.read())


def test_prefill_and_decode_share_a_cache(target):
    model, _, step = ZOO["smollm2-135m"](tiny=True, position=0, max_cache_len=32)
    prompt = {"input_ids": torch.ones(1, 4, dtype=torch.long), "cache_position": torch.arange(4)}
    length = Dim("length", min=1, max=16)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    graphs = {
        "prefill": graft.trace(model, (), prompt, dynamic_shapes=shapes),
        "decode": graft.trace(model, (), step),
    }
    program = graft.compile(graphs, target=target, fallback=False)
    for size in 1, 7:
        name, ids, positions = "prefill", torch.randint(512, (1, size)), torch.arange(size)
        for _ in range(3):
            expected = model(ids, positions)
            assert relative_error(program[name](*on(target, (ids, positions))), expected) < 1e-4
            name, ids, positions = "decode", expected[:, -1:].argmax(-1), positions[-1:] + 1


def test_bad_entry_points():
    graphs = trace_all(Memory())
    for bad, problem in [
        ({}, "at least one"),
        ({"a b": graphs["read"]}, "identifier"),
        ({"a": Memory()}, "graft.trace"),
        (
            {"a": graphs["read"], "b": graft.trace(Memory().read)},
            "one tensor in 'a' and another in 'b'",
        ),
    ]:
        with pytest.raises(graft.GraftError, match=problem):
            graft.compile(bad)
    with pytest.raises(graft.GraftError, match="no entry point 'write', only read, add, reset"):
        graft.compile(graphs)["write"]
