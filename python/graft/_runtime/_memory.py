"""Gives the runtime memory from PyTorch's allocator."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch

from graft._runtime import _c_api, _callbacks


def make_result_allocator(outputs: dict[int, torch.Tensor], device: torch.device) -> Any:
    """Return a callback that puts a new tensor for each result in `outputs`."""

    def allocate(_user: int, position: int, pointer: Any) -> int:
        layout = pointer.contents
        sizes, strides, dtype = layout.get_layout()
        outputs[position] = torch.empty_strided(sizes, strides, dtype=dtype, device=device)
        layout.data = outputs[position].data_ptr()
        return _c_api.OK

    return _c_api.AllocateResult(_callbacks.guard(allocate, _c_api.OUT_OF_MEMORY))


@functools.cache
def get_allocator(device: torch.device) -> Any:
    """Return the source of the runtime's own memory on a GPU, which PyTorch then accounts for.

    Instances that have the same one share their scratch memory.
    """
    if device.type != "cuda":
        return None
    held: dict[int, torch.Tensor] = {}

    def allocate(_user: int, size: int) -> int:
        memory = torch.empty(size, dtype=torch.uint8, device=device)
        held[memory.data_ptr()] = memory
        return memory.data_ptr()

    def release(_user: int, address: int) -> None:
        del held[address]

    return ctypes.pointer(
        _c_api.Allocator(
            _c_api.Allocate(_callbacks.guard(allocate, None)),
            _c_api.Release(_callbacks.guard(release, None)),
        )
    )
