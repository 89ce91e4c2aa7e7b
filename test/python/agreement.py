"""Compares a compiled program with eager PyTorch."""

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

import graft

# Each gives a layer and the shape of an input.
CONVOLUTIONS = {
    "1d": lambda: (nn.Conv1d(3, 5, 4, stride=3, padding=2), (2, 3, 17)),
    "pointwise": lambda: (nn.Conv2d(4, 6, 1, bias=False), (1, 4, 5, 7)),
    "dilated": lambda: (nn.Conv2d(3, 8, (3, 2), (2, 1), (1, 0), dilation=(1, 2)), (2, 3, 9, 8)),
    "grouped": lambda: (nn.Conv2d(4, 6, 3, padding=1, groups=2), (1, 4, 6, 6)),
    "depthwise": lambda: (nn.Conv2d(5, 5, 3, groups=5), (2, 5, 6, 6)),
    "3d": lambda: (nn.Conv3d(2, 3, 2, padding=1), (1, 2, 3, 4, 5)),
}


def on(target, tree):
    """Return the tensors of a tree on the device that a target takes them from."""
    return tree_map_only(torch.Tensor, torch.Tensor.cuda, tree) if target == "cuda" else tree


def compile_graphs(function, target="cpu", **settings):
    """Use `torch.compile`, and let no operator fall back."""
    options = {"target": target, "fallback": False}
    return torch.compile(function, backend="graft", options=options, **settings)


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
