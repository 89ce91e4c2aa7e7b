"""Finds the first module whose compiled output departs from eager's."""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import math
import types
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from graft import _api
from graft._support import _torch
from graft._support._errors import GraftError
from graft._support._paths import Path


@dataclasses.dataclass(frozen=True)
class Departure:
    """What `graft.compare` returns when it finds a difference."""

    module: str
    # Which of the module's calls, from zero.
    call: int
    # The greatest difference over the greatest magnitude in eager's output.
    error: float

    def __str__(self) -> str:
        where = f"{self.module}, call {self.call}," if self.call else self.module
        return f"{where} departs from eager by {self.error:.2g} of its largest value"


def _record(outputs: list[tuple[str, Any]], path: str, _module: Any, _args: Any, out: Any) -> None:
    _torch.register_dataclasses(out)
    tensors = [leaf for leaf in _torch.flatten(out)[0] if isinstance(leaf, torch.Tensor)]
    # A later operator may change an output in place.
    outputs.append((path, [tensor.clone() for tensor in tensors]))


def _run_recorded(model: nn.Module, args: Any, kwargs: Any) -> dict[str, list[torch.Tensor]]:
    """Return the outputs of every module call, in the order in which they finish."""
    outputs: list[tuple[str, Any]] = []
    hooks = [
        module.register_forward_hook(
            functools.partial(_record, outputs, str(Path("model").follow(model, key)))
        )
        for key, module in model.named_modules()
    ]
    try:
        model(*args, **kwargs)
    finally:
        for hook in hooks:
            hook.remove()
    calls: collections.Counter[str] = collections.Counter()
    named = {}
    for path, tensors in outputs:
        named[f"{calls[path]} {path}"] = tensors
        calls[path] += 1
    return named


def _measure(actual: torch.Tensor, expected: torch.Tensor) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    actual, expected = actual.cpu(), expected.cpu()
    differs = (actual != expected) & ~(actual.isnan() & expected.isnan())
    if not differs.any():
        return 0.0
    wide = torch.promote_types(expected.dtype, torch.float64)
    scale = expected.to(wide).abs().nan_to_num(0, 0, 0).max()
    error = float((actual.to(wide) - expected.to(wide))[differs].abs().max() / scale)
    return math.inf if math.isnan(error) else error


def _get_tolerance(dtype: torch.dtype) -> float:
    inexact = dtype.is_floating_point or dtype.is_complex
    return max(1e-4, 8 * torch.finfo(dtype).eps) if inexact else 0.0


def _copy_tensors(tree: Any) -> Any:
    _torch.register_dataclasses(tree)
    leaves, structure = _torch.flatten(tree)
    return structure.unflatten([x.clone() if isinstance(x, torch.Tensor) else x for x in leaves])


@torch.no_grad()
def compare(
    model: nn.Module,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    tolerance: float | None = None,
    **options: Any,
) -> Departure | None:
    """Return the first module whose compiled output departs from eager's, or None.

    Modules count in the order in which they finish, so an inner one is named before its callers.
    `tolerance` is a share of an output's largest value: by default 1e-4, or 8 epsilons if that
    is more, and zero for integers. Neither the model nor the arguments change. Every module's
    output is stored, so ops are fused less than `graft.compile` would fuse them.
    """
    if not isinstance(model, nn.Module) or not isinstance(args, tuple | list):
        raise GraftError("compare takes a module and a tuple of its arguments")
    # As its method, it is traced with the model for the root that selectors start from.
    recorder = types.MethodType(_run_recorded, copy.deepcopy(model))
    call = (tuple(args), dict(kwargs or {}))
    program = _api.compile(recorder, call, **options)
    with torch.random.fork_rng():
        actual = program(*_copy_tensors(call))
    with torch.random.fork_rng():
        expected = recorder(*_copy_tensors(call))
    for name, tensors in expected.items():
        number, path = name.split(" ", 1)
        if len(actual.get(name, ())) != len(tensors):
            return Departure(path, int(number), math.inf)
        for got, wanted in zip(actual.get(name, ()), tensors, strict=True):
            error = _measure(got, wanted)
            if error > (_get_tolerance(wanted.dtype) if tolerance is None else tolerance):
                return Departure(path, int(number), error)
    return None
