"""Compares a compiled program with eager PyTorch."""

import torch
from torch.utils._pytree import tree_map_only

import graft


def on(target, tree):
    """Return the tensors of a tree on the device that a target takes them from."""
    return tree_map_only(torch.Tensor, torch.Tensor.cuda, tree) if target == "cuda" else tree


def assert_agrees(program, model, *args, **kwargs):
    """Call both, and compare at PyTorch's default tolerances for each type."""
    target = program.explain().target
    actual = program(*on(target, args), **on(target, kwargs))
    with torch.no_grad():
        expected = model(*args, **kwargs)
    torch.testing.assert_close(actual, expected, equal_nan=True, check_device=False)


def check(model, *args, target, **options):
    """Compile a model whole, compare it on its example, and return the program."""
    program = graft.compile(model, args, target=target, **({"fallback": False} | options))
    assert_agrees(program, model, *args)
    return program


def relative_error(actual, expected):
    """Return the greatest difference, over the greatest expected magnitude."""
    return float((actual.cpu().double() - expected.cpu()).abs().max() / expected.abs().max())
