"""Reads the tensors that a `.graft` file holds itself."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from typing import Any

import torch

from graft._runtime import _private_api
from graft._runtime._executable import Argument, Executable
from graft._support import _dtypes


def _read(argument: Argument, stored: dict[str, Any]) -> torch.Tensor:
    dtype, shape = _dtypes.BY_MLIR_NAME[argument.dtype], [int(size) for size in argument.sizes]
    if 0 in shape:
        return torch.empty(shape, dtype=dtype, device="cpu")
    contents = bytearray(ctypes.string_at(stored["address"], stored["bytes"]))
    flat = torch.frombuffer(contents, dtype=dtype)
    return flat[0].expand(shape) if len(flat) == 1 else flat.reshape(shape)


def read_embedded(entries: Iterable[Executable]) -> dict[str, torch.Tensor]:
    """Return copies by their paths. One that a single value fills is that value, expanded."""
    tensors = {}
    for entry in entries:
        inputs = _private_api.ask(_private_api.library().graftPrivateListEmbedded, entry.handle)
        for each in entry.signature.arguments:
            is_new = each.origin != "argument" and each.paths[0] not in tensors
            if is_new and each.input is not None and inputs[each.input]:
                tensors[each.paths[0]] = _read(each, inputs[each.input])
    return tensors
