"""A seeded share of `./dev conformance`, on every target."""

import random

import core
import judging
import modules
import pytest
import samples
import torch

from graft._compiler import _driver

OVERLOADS = core.get_overloads()
ENTRIES = samples.get_entries(torch.float32)
DIFFERENTIABLE = samples.get_differentiable_entries(torch.float32, "cpu")
MODULES = modules.get_entries(torch.float32)
# They draw random numbers, or give what only Python can hold.
JUDGED_APART = {
    *("native_dropout", "rand", "randn", "randperm"),
    *("_local_scalar_dense", "sym_is_contiguous", "sym_numel", "sym_storage_offset"),
}


@pytest.mark.parametrize("share", range(4))
def test_core_overloads_compile(share, target):
    def call_each(calls):
        return [functions[name](*args, **kwargs) for name, (args, kwargs) in calls.items()]

    names = [name for name in OVERLOADS if name not in JUDGED_APART and core.has_values(name)]
    calls = {name: core.make_call(name, target) for name in names[share::4]}
    functions = {name: core.get_function(name) for name in calls}
    assert judging.judge(call_each, [((calls,), {})], target) == judging.Verdict(judging.COMPILED)


@pytest.mark.parametrize("name", random.Random(0).sample(sorted(ENTRIES), 24))
def test_op_db_entry(name, target):
    verdict = samples.judge_entry(ENTRIES[name], torch.float32, target, count=3)
    assert verdict.kind != judging.WRONG, verdict.detail


@pytest.mark.parametrize("name", random.Random(0).sample(sorted(MODULES), 8))
def test_module_db_entry(name):
    verdict = modules.judge_entry(MODULES[name], torch.float32, "cpu", count=2)
    assert verdict.kind != judging.WRONG, verdict.detail


@pytest.mark.parametrize("name", random.Random(0).sample(sorted(DIFFERENTIABLE), 10))
def test_op_db_gradient(name, target):
    entry = DIFFERENTIABLE[name]
    verdict = samples.judge_entry(entry, torch.float32, target, count=2, gradients=True)
    assert verdict.kind != judging.WRONG, verdict.detail


def test_a_wrong_result_is_told_apart(monkeypatch):
    compile_ir = _driver.compile_ir
    monkeypatch.setattr(
        _driver,
        "compile_ir",
        lambda ir, options: compile_ir(ir.replace("aten.sin", "aten.tanh"), options),
    )
    calls = [((torch.eye(3),), {})]
    kinds = [judging.judge(x, calls).kind for x in (torch.sin, torch.cos, torch.linalg.eigvalsh)]
    assert kinds == [judging.WRONG, judging.COMPILED, judging.FELL_BACK]
