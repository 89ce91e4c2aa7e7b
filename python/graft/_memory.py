"""Gives the runtime memory from PyTorch's allocator."""

from __future__ import annotations

import ctypes
from typing import Any

import torch

from graft import _runtime
from graft._regions import Regions


def make_result_allocator(
    outputs: dict[int, torch.Tensor], regions: Regions, device: torch.device
) -> Any:
    """Return a callback that puts a new tensor for each result in `outputs`."""

    def allocate(_user: int, position: int, pointer: Any) -> int:
        try:
            layout = pointer.contents
            sizes, strides, dtype = layout.get_layout()
            outputs[position] = torch.empty_strided(sizes, strides, dtype=dtype, device=device)
            layout.data = outputs[position].data_ptr()
        except BaseException as error:
            regions.failure = error
            return _runtime.OUT_OF_MEMORY
        return _runtime.OK

    return _runtime.AllocateResult(allocate)


def make_allocator(regions: Regions, device: torch.device) -> Any:
    """Return the source of the runtime's own memory on a GPU, which PyTorch then accounts for."""
    if device.type != "cuda":
        return None
    held: dict[int, torch.Tensor] = {}

    def allocate(_user: int, size: int) -> int | None:
        try:
            memory = torch.empty(size, dtype=torch.uint8, device=device)
        except BaseException as error:
            regions.failure = error
            return None
        held[memory.data_ptr()] = memory
        return memory.data_ptr()

    def release(_user: int, address: int) -> None:
        del held[address]

    return ctypes.pointer(
        _runtime.Allocator(_runtime.Allocate(allocate), _runtime.Release(release))
    )
