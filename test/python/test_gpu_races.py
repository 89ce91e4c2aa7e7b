"""The simulator catches kernels that are made wrong on purpose, and passes them as they were."""

import re

import pytest
import torch
from stages import run_tool

import graft
from graft._compiler import _driver

WAIT = r"nvvm.griddepcontrol +wait\b"
FENCE = r"llvm.fence syncscope\(\"device\"\) acq_rel\b"
REST = (
    "builtin.module(gpu.module(convert-scf-to-cf,convert-gpu-to-nvvm,reconcile-unrealized-casts),"
    "graft-link-simulated,convert-graft-to-plan,plan.program(plan-assign-slots))"
)


def three_products(x, w):
    return ((x @ w).tanh() @ w).relu() @ w


def remove(pattern, which=slice(None)):
    """Return an edit that deletes some of the lines that match."""

    def edit(text):
        lines = text.splitlines()
        gone = [at for at, line in enumerate(lines) if re.search(pattern, line)][which]
        return "\n".join(line for at, line in enumerate(lines) if at not in gone)

    return edit


def replace(pattern, new):
    return lambda text: re.sub(pattern, new, text)


def wait_last(text):
    return remove(WAIT)(text).replace("gpu.return", "nvvm.griddepcontrol wait\ngpu.return")


def run(edit, function, inputs, monkeypatch, calls=1):
    def compile_edited(ir, _options):
        flags = "--graft-prepare", "--graft-form-kernels=target=cuda-sim", "--graft-emit-gpu"
        edited = edit(run_tool("graft-opt", ir, *flags).decode())
        plan = run_tool("graft-opt", edited, f"--pass-pipeline={REST}")
        return run_tool("graft-compile", plan.decode(), "-o", "-")

    monkeypatch.setattr(_driver, "compile_ir", compile_edited)
    program = graft.compile(lambda *xs: function(*xs), inputs, target="cuda-sim", delegates=[])
    for _ in range(calls):
        torch.testing.assert_close(program(*inputs), function(*inputs))


def put_twice(x):
    return x.new_zeros(8, 4096).index_copy(0, torch.tensor([1, 1]), x.expand(2, -1))


PROGRAMS = {
    "products": (three_products, [(8, 8), (8, 8)]),
    "deep": (torch.mm, [(8, 8192), (8192, 8)]),
    "scans": (lambda x: x.cumsum(0).cumsum(1), [(8, 8)]),
    "wide": (torch.neg, [(4096,)]),
    "scatter": (put_twice, [(1, 4096)]),
}
FAULTS = {
    "blocks write one place": (
        "wide",
        replace(r"gpu.block_id +x", "arith.constant 0 : index"),
        "writes 16 bytes of global memory that another block has used",
    ),
    "updates meet in weak stores": (
        "scatter",
        replace("llvm.store volatile", "llvm.store"),
        "writes .* that another block has used",
    ),
    "a part is not released": ("deep", remove(FENCE, slice(1)), "reads .* another block has used"),
    "a part is not acquired": (
        "deep",
        remove(FENCE, slice(1, 2)),
        "reads .* another block has used",
    ),
    "a read before the wait": (
        "products",
        wait_last,
        "reads .* that an earlier kernel may still use, before griddepcontrol.wait",
    ),
    "a read that may move above the wait": (
        "scans",
        replace(r"(llvm.load %\w+) (\{[^}]*\} : !llvm.ptr ->)", r"\1 invariant \2"),
        "reads .* that an earlier kernel may still write, with ld.global.nc",
    ),
}


def make(name):
    function, shapes = PROGRAMS[name]
    return function, tuple(torch.randn(shape) / shape[-1] ** 0.5 for shape in shapes)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_kernels_are_clean_as_they_are(name, monkeypatch):
    run(str, *make(name), monkeypatch, calls=3)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught(fault, monkeypatch):
    name, edit, message = FAULTS[fault]
    with pytest.raises(graft.GraftError, match=message):
        run(edit, *make(name), monkeypatch)


def test_without_overlap_no_wait_is_needed(monkeypatch):
    monkeypatch.setenv("GRAFT_CUDA_OVERLAP", "0")
    run(remove(WAIT), *make("products"), monkeypatch, calls=3)
