"""Describes a module, a state dict or a checkpoint to the runtime, which matches it."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from graft._program._checkpoint import open_checkpoint
from graft._runtime import _callbacks, _private_api
from graft._runtime._executable import Argument, Executable
from graft._support import _dtypes, _torch
from graft._support._errors import GraftError

Weights = nn.Module | Mapping[str, torch.Tensor] | str | os.PathLike[str]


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


def _unwrap(given: Mapping[Any, Any]) -> dict[Any, Any]:
    """A program holds the tensors inside a subclass, such as `weight.scale`, and not that."""
    plain: dict[Any, Any] = {}
    for key, value in given.items():
        inner = _torch.get_inner_tensors(value)
        plain |= {f"{key}.{name}": each for name, each in inner.items()} or {key: value}
    return plain


def read_weights(weights: Weights, lacking: Mapping[str, Argument]) -> Mapping[Any, Any]:
    """Return what the weights hold by its keys. `lacking` has the state with no value yet."""
    if isinstance(weights, nn.Module):
        unsaved = (each.keys[0] for each in lacking.values() if not each.persistent)
        saved = _unwrap(weights.state_dict())
        return {**{key: _find_unsaved(weights, key) for key in unsaved}, **saved}
    if isinstance(weights, Mapping):
        return _unwrap(weights)
    if not isinstance(weights, str | os.PathLike):
        raise GraftError(
            f"weights are a module, a state dict or a path, not a {type(weights).__name__}"
        )
    with _torch.outside_fake_mode():
        return open_checkpoint(Path(weights))


def _describe(value: object) -> dict[str, Any]:
    if not isinstance(value, torch.Tensor):
        form = "dict" if isinstance(value, Mapping) else "other"
        return {"form": form, "type": type(value).__name__}
    if nn.parameter.is_lazy(value) or not _torch.has_data(value):
        return {"form": "dataless"}
    if value.layout != torch.strided or value.is_nested:
        return {"form": "sparse"}
    return {
        "form": "dense",
        "type": str(value.dtype).removeprefix("torch."),
        "dtype": _dtypes.CODES.get(value.dtype, -1),
        "sizes": list(value.shape),
    }


def _have_same_values(first: torch.Tensor, second: torch.Tensor, dtype: torch.dtype) -> bool:
    def get_bytes(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to(first.device, dtype).reshape(-1).contiguous().view(torch.uint8)

    is_same = first.data_ptr() == second.data_ptr() and first.stride() == second.stride()
    return is_same or torch.equal(get_bytes(first), get_bytes(second))


def match_weights(
    executable: Executable,
    given: Mapping[Any, Any],
    lacking: Collection[str],
    packed: Collection[str],
) -> dict[str, torch.Tensor]:
    """Return the tensor for each path that takes one, or report all that is wrong.

    `lacking` has the paths that have no value yet, and `packed` those that need none.
    """
    keys, candidates = [], []
    for key, value in given.items():
        if value is not None:
            keys.append(key)
            # The importer spells a lone surrogate in the same way.
            name = str(key).encode(errors="backslashreplace").decode()
            candidates.append({"key": name, **_describe(value)})

    def compare(first: int, second: int, dtype: int) -> bool:
        return _have_same_values(given[keys[first]], given[keys[second]], _dtypes.BY_CODE[dtype])

    positions = _private_api.ask(
        _private_api.library().graftPrivateMatchWeights,
        executable.handle,
        json.dumps(
            {"given": candidates, "lacking": list(lacking), "packed": list(packed)}
        ).encode(),
        _private_api.SameValues(_callbacks.guard(compare, False)),
    )
    return {path: given[keys[position]] for path, position in positions.items()}
