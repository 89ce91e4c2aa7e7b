"""The entries of PyTorch's `op_db`, and samples of each."""

import contextlib
import random

import judging
import torch
from torch.testing._internal import common_methods_invocations
from torch.testing._internal.common_methods_invocations import op_db


def get_entries(dtype, device="cpu"):
    return {x.full_name: x for x in op_db if dtype in x.supported_dtypes(device)}


def get_differentiable_entries(dtype, device="cpu"):
    return {
        name: x
        for name, x in get_entries(dtype, device).items()
        if x.supports_autograd and dtype in x.supported_backward_dtypes(device)
    }


def _call_plainly(function, *args, **kwargs):
    return function(*args, **kwargs)


def judge_entry(entry, dtype, target, count, seed=0, *, gradients=False):
    """Judge up to `count` of an entry's samples, of those that eager can run."""
    device, calls = "cuda" if target == "cuda" else "cpu", []
    torch.manual_seed(seed)
    # This one reseeds the generator around a random operator, which no graph can do.
    common_methods_invocations.wrapper_set_seed = _call_plainly
    samples = list(entry.sample_inputs(device, dtype, requires_grad=gradients))
    for sample in random.Random(seed).sample(samples, min(count, len(samples))):
        call = (sample.input, *sample.args), sample.kwargs
        with contextlib.suppress(Exception):
            judging.run(entry.op, [call])
            calls.append(call)
    if not calls:
        return judging.Verdict(judging.UNTRACEABLE)
    values = not entry.has_nondeterministic_output and "empty" not in entry.name
    return judging.judge(entry.op, calls, target, values=values)
