"""`cmake --install` gives tools that run, and a package that another project can use."""

import re
import subprocess
from pathlib import Path

import safetensors.torch
import torch
from installation import install
from torch import nn

import graft
from graft._support import _native_files


def call(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_c_example_builds_outside_and_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prefix = install(monkeypatch)
    source = Path(__file__).parents[2] / "examples/c"
    call("cmake", "-G", "Ninja", "-S", source, "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", "out")

    model, x = (
        nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 2)),
        torch.tensor([[1, 2, 0.5]]),
    )
    Path("m.mlir").write_text(str(graft.trace(model, (x,))))
    safetensors.torch.save_model(model, "w.safetensors")
    call(prefix / "bin/graft-compile", "m.mlir", "-o", "m.graft")
    printed = call("out/classify", "m.graft", "w.safetensors", "1", "2", "0.5")
    scores = torch.tensor([[float(word) for word in printed.split()]])
    torch.testing.assert_close(scores, model(x), rtol=1e-5, atol=1e-5)
    assert "input input: float32 [1, 3]" in call(prefix / "bin/graft-run", "m.graft", "--describe")


def test_the_installed_tablegen_files_are_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    headers = install(monkeypatch) / "include"
    cache = _native_files.find("CMakeCache.txt").read_text()
    tool = Path(re.search(r"^GRAFT_TBLGEN:\w+=(.*)", cache, re.MULTILINE)[1]).resolve()
    ops = headers / "graft/Dialect/Graft/IR/GraftOps.td"
    flags = "-gen-op-decls", f"-I{headers}", f"-I{tool.parents[1]}/include"
    assert "class LinearOp" in call(tool, ops, *flags)
