"""The entries of PyTorch's `module_db`, and samples of each."""

import contextlib
import random

import judging
import torch
from torch.testing._internal.common_modules import module_db

import graft


def get_entries(dtype):
    return {x.name: x for x in module_db if dtype in x.dtypes}


def _call(module, *args, **kwargs):
    return module(*args, **kwargs)


def _survives_export(module, args, kwargs):
    exported = torch.export.export(module, tuple(args), kwargs).run_decompositions().module()
    with contextlib.suppress(AssertionError):
        judging.assert_same(exported(*args, **kwargs), module(*args, **kwargs))
        return True
    return False


def _judge_programs(calls, target, otherwise):
    """`graft.compile` can capture some modules of which dynamo makes no single graph."""
    for (module, *args), kwargs in calls:
        try:
            program = graft.compile(module, args, kwargs, target=target, fallback=False)
        except graft.GraftError:
            return otherwise
        try:
            judging.assert_same(program(*args, **kwargs), module(*args, **kwargs))
        except (AssertionError, graft.GraftError) as error:
            if not _survives_export(module, args, kwargs):
                return otherwise
            return judging.Verdict(judging.WRONG, judging.summarize(error))
    return judging.Verdict(judging.COMPILED)


def judge_entry(entry, dtype, target, count, seed=0, *, gradients=False):
    """Judge up to `count` samples that eager can run. A module trains only for its gradients."""
    with torch.set_grad_enabled(gradients):
        return _judge_samples(entry, dtype, target, count, seed, gradients)


def _judge_samples(entry, dtype, target, count, seed, gradients):
    device, calls = "cuda" if target == "cuda" else "cpu", []
    torch.manual_seed(seed)
    samples = entry.module_inputs_func(
        entry, device=device, dtype=dtype, requires_grad=gradients, training=gradients
    )
    samples = [each for each in samples if each.forward_input]
    for sample in random.Random(seed).sample(samples, min(count, len(samples))):
        made, given = sample.constructor_input, sample.forward_input
        with contextlib.suppress(Exception):
            module = entry.module_cls(*made.args, **made.kwargs).to(device, dtype).train(gradients)
            call = (module, *given.args), given.kwargs
            judging.run(_call, [call])
            calls.append(call)
    if not calls:
        return judging.Verdict(judging.UNTRACEABLE)
    with torch._dynamo.config.patch(allow_rnn=True):
        verdict = judging.judge(_call, calls, target)
    is_open = verdict.kind == judging.UNTRACEABLE or verdict.detail == judging.BREAKS
    return _judge_programs(calls, target, verdict) if is_open and not gradients else verdict
