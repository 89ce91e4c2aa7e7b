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

from graft import _dtypes, _torch
from graft._checkpoint import open_checkpoint
from graft._errors import GraftError
from graft._executable import Argument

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


def _find_keys(argument: Argument, given: Collection[str], bare: dict[str, list[str]]) -> list[str]:
    """Return the keys of a checkpoint that could be a tensor's, of which there should be one."""
    exact = ([key] for key in argument.keys if key in given)
    wrapped = (bare[key] for key in map(_remove_wrappers, argument.keys) if key in bare)
    return next(exact, None) or next(wrapped, [])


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
    if tensor.dtype != dtype and not (tensor.is_floating_point() and dtype.is_floating_point):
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
    taken = {_remove_wrappers(key) for each in arguments.values() for key in each.keys}
    spare = [str(key) for key in given if _remove_wrappers(key) not in taken]
    found: dict[str, torch.Tensor] = {}
    problems: list[str | None] = []
    for path, argument in arguments.items():
        if not argument.persistent and path not in wanted:
            continue
        key, *others = _find_keys(argument, given, bare) or argument.keys[:1]
        if others:
            problems.append(f"'{argument.keys[0]}' could be '{key}' or '{others[0]}'")
        tensor = given.get(key)
        if key not in given and path in lacking and isinstance(weights, nn.Module):
            tensor = None if argument.persistent else _find_unsaved(weights, key)
        if tensor is not None:
            found[path] = tensor
            problems.append(_find_problem(argument, key, tensor))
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
