"""Gives the runtime memory from PyTorch's allocator."""

from __future__ import annotations

import ctypes
import functools
import mmap
from typing import Any

import torch

from graft._runtime import _c_api, _callbacks

_LARGE = 4 << 20
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def _ask_for_huge_pages(result: torch.Tensor) -> None:
    """malloc maps a large tensor anew each time, and small pages can cost more than its kernel."""
    skipped = -result.data_ptr() % mmap.PAGESIZE
    size = (result.untyped_storage().nbytes() - skipped) // mmap.PAGESIZE * mmap.PAGESIZE
    _madvise(result.data_ptr() + skipped, max(size, 0), mmap.MADV_HUGEPAGE)


def keep_freed_pages() -> None:
    """glibc gives back what is free beyond twice the largest block, up to 32 MiB, freed so far.

    A training step frees nearly all that it took, so each would otherwise fault its pages in again.
    """
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def make_result_allocator(outputs: dict[int, torch.Tensor], device: torch.device) -> Any:
    """Return a callback that puts a new tensor for each result in `outputs`."""

    def allocate(_user: int, position: int, pointer: Any) -> int:
        layout = pointer.contents
        sizes, strides, dtype = layout.get_layout()
        result = outputs[position] = torch.empty_strided(sizes, strides, dtype=dtype, device=device)
        layout.data = result.data_ptr()
        if device.type == "cpu" and result.nbytes >= _LARGE:
            _ask_for_huge_pages(result)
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
