"""A model without weights traces, compiles and saves, and gets them when it is loaded."""

import subprocess
import sys

import pytest
import torch
from agreement import assert_agrees
from safetensors.torch import save_file
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.export import Dim

import graft

WITHOUT_WEIGHTS = pytest.mark.parametrize(
    "weightless", [lambda: torch.device("meta"), FakeTensorMode], ids=["meta", "fake"]
)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(9, 4), nn.Linear(4, 9)
        self.head.weight = self.embed.weight
        self.register_buffer("calls", torch.zeros(()))
        self.home = self.calls.device

    def forward(self, ids):
        self.calls += 1
        x = self.embed(ids) * torch.tensor([1.0, 2.0, 3.0, 4.0], device=ids.device)
        x = x + torch.arange(4, device=self.home) + torch.ones(4) + x.new_tensor([0, 1, 0, 1])
        return self.head(x if x.sum() > 0 else -x) * self.calls


class Unsaved(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.arange(4.0), persistent=False)
        self.scales = [torch.linspace(1, 2, 4)]

    def forward(self, x):
        return x * self.scales[0] + self.table


@WITHOUT_WEIGHTS
@pytest.mark.parametrize("inside", [False, True], ids=["after", "inside"])
def test_weights_are_bound_later(weightless, inside, target, tmp_path):
    def save():
        shapes = ({0: Dim("length")},)
        program = graft.compile(model, (ids,), dynamic_shapes=shapes, target=target, fallback=False)
        program.save(tmp_path / "m.graft")
        return program

    with weightless():
        model, ids = Net(), torch.zeros(3, dtype=torch.long)
        weight = model.embed.weight
        program = inside and save()
    program = program or save()
    assert model.embed.weight is weight
    with pytest.raises(graft.GraftError, match="have no value"):
        program(torch.zeros(3, dtype=torch.long))
    real = Net()
    loaded = graft.load(tmp_path / "m.graft", weights=real)
    for length in 1, 5:
        assert_agrees(loaded, real, torch.randint(9, (length,)))


def test_a_real_example_for_a_model_without_weights():
    with torch.device("meta"):
        model = nn.Linear(4, 2)
    program, real = graft.compile(model, (torch.ones(3, 4),), delegates=["onednn"]), nn.Linear(4, 2)
    program.load_weights(real)
    assert program.explain().placement["regions"]
    assert_agrees(program, real, torch.randn(3, 4))


@WITHOUT_WEIGHTS
def test_what_no_checkpoint_holds_must_be_supplied(weightless, tmp_path):
    with weightless():
        model, x = Unsaved(), torch.ones(4)
    graft.compile(model, (x,)).save(tmp_path / "m.graft")
    save_file({}, tmp_path / "w.safetensors")
    for weights in {}, model, tmp_path / "w.safetensors":
        with pytest.raises(
            graft.GraftError, match=r"'table' is a non-persistent buffer.*add it to"
        ):
            graft.load(tmp_path / "m.graft", weights=weights)
    real = Unsaved()
    for weights in real, {"table": real.table, "scales.0": real.scales[0]}:
        assert_agrees(graft.load(tmp_path / "m.graft", weights=weights), real, torch.randn(4))


LLAMA_70B = """
import resource, sys
import torch, transformers, graft

config = transformers.LlamaConfig(
    num_hidden_layers=80, hidden_size=8192, intermediate_size=28672, num_attention_heads=64,
    num_key_value_heads=8, vocab_size=128256, use_cache=False,
)
with torch.device("meta"):
    model = transformers.LlamaForCausalLM(config).to(torch.bfloat16).eval()
    ids = torch.zeros(1, 16, dtype=torch.long)
options = {"target": "cuda", "arch": "sm_90", "fallback": False}
graft.compile(model, (ids,), **options).save(sys.argv[1])
# This process's ru_maxrss starts at the peak of pytest, which started it.
own = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
print(model.num_parameters(), (own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024)
"""


def test_a_llama_of_70_billion_parameters(tmp_path):
    command = [sys.executable, "-c", LLAMA_70B, tmp_path / "m.graft"]
    parameters, peak = map(int, subprocess.check_output(command).split())
    assert parameters > 70e9
    assert peak < 4e9
    assert b".target sm_90" in (tmp_path / "m.graft").read_bytes()
