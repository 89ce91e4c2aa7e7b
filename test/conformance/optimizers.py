"""The entries of PyTorch's `optim_db`, and some steps of each."""

import contextlib
import copy
import random

import judging
import torch
from torch.testing._internal.common_optimizers import optim_db

import graft

STEPS = 3
SHAPES = (5, 7), (33, 2), (1, 4)
EAGER = "dynamo leaves its step to PyTorch"


def get_entries():
    """Each form of an optimizer is an entry."""
    return {
        f"{entry.name}.{form}".removesuffix("."): (entry, {form: True} if form else {})
        for entry in optim_db
        for form in ("", *entry.supported_impls)
        if form != "differentiable"
    }


def _train(entry, settings, dtype, device, **options):
    torch.compiler.reset()
    torch.manual_seed(0)
    weights = [torch.nn.Parameter(torch.randn(x, dtype=dtype, device=device)) for x in SHAPES]
    optimizer = entry.optim_cls(weights, **copy.deepcopy(settings))
    step = torch.compile(optimizer.step, **options) if options else optimizer.step

    def differentiate():
        optimizer.zero_grad()
        loss = sum(each.sin().square().sum() for each in weights)
        loss.backward()
        for each in weights if entry.only_supports_sparse_grads else ():
            each.grad = each.grad.to_sparse()
        return loss

    for _ in range(STEPS):
        differentiate()
        step(*[torch.compiler.disable(differentiate)] * entry.step_requires_closure)
    return weights, [] if entry.step_requires_closure else optimizer.state_dict()["state"]


def _judge_settings(entry, settings, dtype, target):
    device = "cuda" if target == "cuda" else "cpu"
    expected = _train(entry, settings, dtype, device)

    def attempt(**options):
        try:
            judging.assert_same(_train(entry, settings, dtype, device, **options), expected)
        except Exception as error:
            return error
        return None

    with graft.record() as reports:
        refusal = attempt(backend="graft", options={"target": target, "fallback": False})
    if refusal is None:
        is_whole = any(sum(x.written for x in each.inputs) >= len(SHAPES) for each in reports)
        return judging.Verdict(*[judging.COMPILED] if is_whole else [judging.FELL_BACK, EAGER])
    if not isinstance(refusal, AssertionError) and not attempt(
        backend="graft", options={"target": target}
    ):
        return judging.Verdict(judging.FELL_BACK, judging.summarize(refusal))
    if attempt(backend="aot_eager"):
        return judging.Verdict(judging.UNTRACEABLE)
    return judging.Verdict(judging.WRONG, judging.summarize(refusal))


def judge_entry(described, dtype, target, count, seed=0):
    """Judge up to `count` of an entry's settings that eager can run, and give the worst verdict."""
    entry, form = described
    inputs = entry.optim_inputs_func(device="cuda" if target == "cuda" else "cpu", dtype=dtype)
    verdicts = []
    for each in random.Random(seed).sample(inputs, min(count, len(inputs))):
        with contextlib.suppress(Exception):
            verdicts.append(_judge_settings(entry, each.kwargs | form, dtype, target))
    order = [judging.WRONG, judging.UNTRACEABLE, judging.FELL_BACK, judging.COMPILED]
    none = judging.Verdict(judging.UNTRACEABLE)
    return min(verdicts, key=lambda verdict: order.index(verdict.kind), default=none)
