"""Finds the tensors of a program's state in a checkpoint."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from graft._program._checkpoint import open_checkpoint
from graft._runtime._executable import Argument
from graft._support import _dtypes, _torch
from graft._support._errors import GraftError

Weights = nn.Module | Mapping[str, torch.Tensor] | str | os.PathLike[str]
_MAX_SUGGESTIONS = 50


def _read(weights: Weights) -> Mapping[str, torch.Tensor]:
    if isinstance(weights, nn.Module):
        return weights.state_dict()
    if isinstance(weights, Mapping):
        return weights
    if not isinstance(weights, str | os.PathLike):
        raise GraftError(
            f"weights are a module, a state dict or a path, not a {type(weights).__name__}"
        )
    try:
        return open_checkpoint(Path(weights))
    except OSError as error:
        raise GraftError(
            f"cannot read weights from '{error.filename}': {error.strerror}"
        ) from error


def _remove_wrappers(key: object) -> str:
    """DistributedDataParallel and torch.compile each add a step to the keys."""
    return re.sub(r"^(module\.)+", "", re.sub(r"(?<![^.])_orig_mod\.", "", str(key)))


def _find_keys(
    argument: Argument, given: Collection[str], bare: dict[str, list[str]]
) -> list[list[str]]:
    """Return, for each name of a tensor that a checkpoint has, the keys that could be that name."""
    for names in (argument.keys, argument.other_keys):
        exact = [[key] for key in names if key in given]
        if found := exact or [bare[key] for key in map(_remove_wrappers, names) if key in bare]:
            return found
    return []


def _is_convertible(dtype: torch.dtype) -> bool:
    """An 8-bit float means nothing without its scale, which lies under some other key."""
    return dtype.is_floating_point and dtype.itemsize > 1


def _have_same_values(first: torch.Tensor, second: torch.Tensor, dtype: torch.dtype) -> bool:
    def get_bytes(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to(first.device, dtype).reshape(-1).contiguous().view(torch.uint8)

    is_same = first.data_ptr() == second.data_ptr() and first.stride() == second.stride()
    return is_same or torch.equal(get_bytes(first), get_bytes(second))


def _find_problems(argument: Argument, tensors: Mapping[str, Any]) -> list[str | None]:
    """Judge what a checkpoint holds under the names of one tensor."""
    problems = [_find_problem(argument, *each) for each in tensors.items()]
    if any(problems) or argument.kind != "tensor":
        return problems
    (key, tensor), *others = tensors.items()
    return [
        f"'{key}' and '{name}' have different values, but are one tensor in the program"
        for name, other in others
        if not _have_same_values(tensor, other, _dtypes.BY_MLIR_NAME[argument.dtype])
    ]


def _find_problem(argument: Argument, key: str, tensor: object) -> str | None:
    if not isinstance(tensor, torch.Tensor):
        return f"'{key}' is of type {type(tensor).__name__}, but must be a tensor"
    if not _torch.has_data(tensor):
        return f"'{key}' is no tensor with data"
    if argument.kind != "tensor":
        return None
    if tensor.layout != torch.strided or tensor.is_nested:
        return f"'{key}' is sparse or nested, but must be a dense tensor"
    if list(tensor.shape) != argument.sizes:
        return f"'{key}' has shape {list(tensor.shape)}, but must have {argument.sizes}"
    dtype = _dtypes.BY_MLIR_NAME[argument.dtype]
    if tensor.dtype != dtype and not (_is_convertible(tensor.dtype) and _is_convertible(dtype)):
        return f"'{key}' is {tensor.dtype}, but must be {dtype}"
    return None


def _find_unsaved(module: nn.Module, key: str) -> torch.Tensor | None:
    """Return a tensor that a module holds outside its state dict."""
    found: Any = module
    for name in key.split("."):
        if isinstance(found, list | tuple | dict):
            items = found.items() if isinstance(found, dict) else enumerate(found)
            found = next((item for label, item in items if str(label) == name), None)
        else:
            found = getattr(found, name, None)
    return found if isinstance(found, torch.Tensor) and _torch.has_data(found) else None


def _explain_unsaved(argument: Argument) -> str:
    what = "a non-persistent buffer" if argument.origin == "buffer" else "a plain tensor"
    return (
        f"'{argument.keys[0]}' is {what}, which no checkpoint holds, and it had no value when "
        "it was traced; pass as weights a module in which it has one, or add it to the state "
        "dict under that key"
    )


def match_weights(
    arguments: Mapping[str, Argument],
    wanted: Collection[str],
    lacking: Collection[str],
    weights: Weights,
) -> dict[str, torch.Tensor]:
    """Return the checkpoint's tensor for each path, or report all that is wrong.

    A tensor that does not persist is taken if it is `wanted` and given, as a written one is in a
    program's own state dict. One that is `lacking` must be given.
    """
    given = _read(weights)
    bare: dict[str, list[str]] = {}
    for key in given:
        bare.setdefault(_remove_wrappers(key), []).append(key)
    taken = {_remove_wrappers(key) for x in arguments.values() for key in (*x.keys, *x.other_keys)}
    spare = [str(key) for key in given if _remove_wrappers(key) not in taken]
    found: dict[str, torch.Tensor] = {}
    problems: list[str | None] = []
    for path, argument in arguments.items():
        if not argument.persistent and path not in wanted:
            continue
        key, matches = argument.keys[0], _find_keys(argument, given, bare)
        problems += [f"'{key}' could be '{x[0]}' or '{x[1]}'" for x in matches if len(x) > 1]
        tensors = {x[0]: given[x[0]] for x in matches if given[x[0]] is not None}
        is_sought = path in lacking and not (matches or argument.persistent)
        if is_sought and isinstance(weights, nn.Module):
            unsaved = _find_unsaved(weights, key)
            tensors = {} if unsaved is None else {key: unsaved}
        if tensors:
            found[path] = next(iter(tensors.values()))
            problems += _find_problems(argument, tensors)
        elif argument.persistent and argument.kind != "dropped":
            # Each suggestion costs a pass over the checkpoint's keys.
            is_early = sum(map(bool, problems)) < _MAX_SUGGESTIONS
            near = difflib.get_close_matches(key, spare, n=1) if is_early else []
            problems.append(
                f"'{key}' is missing" + (f" (the nearest is '{near[0]}')" if near else "")
            )
        elif path in lacking:
            problems.append(_explain_unsaved(argument))
    if any(problems):
        inner = (key for key, value in given.items() if isinstance(value, Mapping))
        if not found and (key := next(inner, "")):
            problems.append(f"'{key}' is a dict; if that is the state dict, pass it alone")
        raise GraftError("\n  ".join(["the weights do not fit:", *filter(None, problems)]))
    return found
