"""`tune`, which chooses schedules by measuring."""

import subprocess

import pytest
import torch
from agreement import assert_agrees, check
from torch import nn

import graft
from graft._compiler import _driver
from graft._compiler._options import Options


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.norm = nn.Embedding(50, 32), nn.Linear(32, 48), nn.LayerNorm(48)

    def forward(self, tokens):
        return self.norm(self.mix(self.embed(tokens)))


def test_a_tuned_program_agrees_at_other_sizes(target):
    model, sizes = Tagger(), ({0: torch.export.Dim("length")},)
    program = check(model, torch.randint(50, (40,)), target=target, dynamic_shapes=sizes, tune=2)
    assert_agrees(program, model, torch.randint(50, (7,)))


def test_torch_compile_tunes_and_a_second_compilation_measures_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    x = torch.randn(8, 40)

    def compile_and_list(tune):
        torch.compiler.reset()
        compiled = torch.compile(lambda x: x * 2, backend="graft", options={"tune": tune})
        torch.testing.assert_close(compiled(x), x * 2)
        return {path: path.stat().st_ino for path in tmp_path.glob("schedules/llvmcache-*")}

    assert not compile_and_list(False)
    first = compile_and_list(True)
    assert len(first) == 1
    # Another limit makes another program, so only the kernel's entry can spare the measuring.
    assert compile_and_list(30) == first


@pytest.mark.parametrize("tune", [0, -1.5, float("nan"), float("inf"), "fast", None])
def test_a_bad_time_limit_is_refused(tune):
    with pytest.raises(graft.GraftError, match="must be a bool or a positive number of seconds"):
        graft.compile(torch.neg, (torch.ones(4),), tune=tune)


@pytest.fixture
def stand_in_gpu(tmp_path, monkeypatch):
    """Gives the compiler a driver that only describes an sm_90, named as its visible GPUs are."""
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        int cuInit(unsigned flags) { return 0; }
        int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
        int cuDeviceGetName(char *name, int size, int device) {
          snprintf(name, size, "card %s", getenv("CUDA_VISIBLE_DEVICES"));
          return 0;
        }
        int cuDeviceGetAttribute(int *value, int attribute, int device) {
          *value = attribute == 75 ? 9 : attribute == 76 ? 0 : 132;
          return 0;
        }
    """
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    ir = str(graft.trace(lambda x: -x, (torch.ones(4),)))
    return lambda arch, tune: _driver.compile_ir(ir, Options("cuda", arch, tune=tune))


@pytest.mark.parametrize(("visible", "name"), [("", "1"), ("3, GPU-a7", "GPU-a7")])
def test_the_current_gpu_must_have_the_architecture(visible, name, stand_in_gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    with pytest.raises(graft.GraftError, match=rf"an sm_90 \(card {name}\), so .* for sm_80"):
        stand_in_gpu("sm_80", tune=True)


def test_the_caches_are_keyed_by_the_gpu(stand_in_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for visible, entries in ("0", 1), ("0", 1), ("1", 2):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        stand_in_gpu("sm_90", tune=1e-9)
        for folder in "programs", "schedules":
            assert len(list(tmp_path.glob(f"{folder}/llvmcache-*"))) == entries


def test_a_gpu_that_cannot_run_kernels_gives_a_warning(stand_in_gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="tuning could not run the kernel .* driver is too old"):
        assert stand_in_gpu("sm_90", tune=True)
    assert not list(tmp_path.glob("*/llvmcache-*"))
