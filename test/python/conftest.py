"""Fixtures that most tests share."""

import pytest
import torch
from deployment import TOOLS, Runner

from graft._compiler import _driver


@pytest.fixture(params=["cpu", "cuda-sim"] + (["cuda"] if torch.cuda.is_available() else []))
def target(request):
    """Each target that this machine can run."""
    return request.param


@pytest.fixture(params=["cuda-sim"] + (["cuda"] if torch.cuda.is_available() else []))
def gpu(request):
    """Each CUDA target that this machine can run."""
    return request.param


@pytest.fixture(autouse=True)
def _no_cache(monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE_MB", "0")


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.manual_seed(0)
    torch.compiler.reset()
    # Eager's convolutions are the reference on a GPU too.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture
def default_device(target):
    """Makes new tensors where the target takes them from."""
    if target != "cuda":
        yield
        return
    with torch.device("cuda"):
        yield


@pytest.fixture
def imported(monkeypatch):
    """Collects the IR of everything that is compiled."""
    texts, compile_ir = [], _driver.compile_ir

    def record(ir, options):
        texts.append(ir)
        return compile_ir(ir, options)

    monkeypatch.setattr(_driver, "compile_ir", record)
    return texts


@pytest.fixture(params=TOOLS)
def runner(request, tmp_path):
    """graft-run, plain and under the sanitizers."""
    return Runner(request.param, tmp_path)
