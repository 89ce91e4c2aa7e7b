"""Finds the tensors of a program's state in a checkpoint."""

from __future__ import annotations

import difflib
import os
from collections.abc import Mapping

import safetensors
import safetensors.torch
import torch
from torch import nn

from graft import _dtypes
from graft._errors import GraftError
from graft._executable import Argument

Weights = nn.Module | Mapping[str, torch.Tensor] | str | os.PathLike[str]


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
        return safetensors.torch.load_file(weights)
    except (OSError, safetensors.SafetensorError) as error:
        raise GraftError(f"cannot read weights from '{weights}': {error}") from error


def _find_problem(argument: Argument, key: str, tensor: object) -> str | None:
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta:
        return f"'{key}' is no tensor with data"
    if argument.kind != "tensor":
        return None
    if list(tensor.shape) != argument.sizes:
        return f"'{key}' has shape {list(tensor.shape)}, but must have {argument.sizes}"
    dtype = _dtypes.BY_MLIR_NAME[argument.dtype]
    if tensor.dtype != dtype and not (tensor.is_floating_point() and dtype.is_floating_point):
        return f"'{key}' is {tensor.dtype}, but must be {dtype}"
    return None


def match_weights(
    arguments: list[Argument], written: list[int], weights: Weights
) -> dict[int, torch.Tensor]:
    """Return the checkpoint's tensor for each piece of state, or report all that is wrong.

    A buffer that does not persist is taken if it is written and given, as in a program's own
    state dict.
    """
    given = _read(weights)
    found, problems = {}, []
    for position, argument in enumerate(arguments):
        if argument.origin == "argument" or not (argument.persistent or position in written):
            continue
        key = next((key for key in argument.keys if key in given), None)
        if key is not None:
            found[position] = given[key]
            problems.append(_find_problem(argument, key, given[key]))
        elif argument.persistent and argument.kind != "dropped":
            near = difflib.get_close_matches(argument.keys[0], list(given), n=1)
            hint = f" (the nearest is '{near[0]}')" if near else ""
            problems.append(f"'{argument.keys[0]}' is missing{hint}")
    if any(problems):
        raise GraftError("\n  ".join(["the weights do not fit:", *filter(None, problems)]))
    return found
