"""The runtime's C API, as `include/graft-c` declares it."""

from __future__ import annotations

import ctypes
import functools
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import torch

from graft._support import _dtypes, _native_files
from graft._support._errors import (
    ArgumentError,
    CheckError,
    DeviceError,
    GraftError,
    IndexOutOfRangeError,
    LayoutError,
    OverlapError,
)

OK, DELEGATE_FAILED, OUT_OF_MEMORY = 0, 7, 8
HOST, PACKED = -1, -2
DELEGATE_ABI_VERSION = 1
_ERRORS: dict[int, type[GraftError]] = {
    2: ArgumentError,
    3: LayoutError,
    4: OverlapError,
    5: IndexOutOfRangeError,
    6: DeviceError,
    9: CheckError,
}


class Tensor(ctypes.Structure):
    """GraftTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("sizes", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("rank", c_int32),
        ("dtype", c_int32),
        ("device", c_int32),
    )

    def get_layout(self) -> tuple[list[int], list[int], torch.dtype]:
        """Return the sizes, strides and element type."""
        rank = self.rank
        return self.sizes[:rank], self.strides[:rank], _dtypes.BY_CODE[self.dtype]


AllocateResult = CFUNCTYPE(c_int, c_void_p, c_size_t, POINTER(Tensor))
InterruptCheck = CFUNCTYPE(c_int, c_void_p)
Allocate = CFUNCTYPE(c_void_p, c_void_p, c_size_t)
Release = CFUNCTYPE(None, c_void_p, c_void_p)


class Allocator(ctypes.Structure):
    """GraftAllocator."""

    _fields_ = (("allocate", Allocate), ("release", Release), ("user", c_void_p))


class Call(ctypes.Structure):
    """GraftCall."""

    _fields_ = (
        ("inputs", POINTER(Tensor)),
        ("num_inputs", c_size_t),
        ("allocate_result", AllocateResult),
        ("user", c_void_p),
        ("stream", c_void_p),
        ("reported_sizes", POINTER(c_int64)),
        ("step_seconds", POINTER(ctypes.c_double)),
        ("threads", c_int32),
        ("allocator", POINTER(Allocator)),
        ("sibling", c_void_p),
    )


class RegionInfo(ctypes.Structure):
    """GraftRegionInfo."""

    _fields_ = (
        ("payload", c_char_p),
        ("payload_size", c_size_t),
        ("constants", POINTER(Tensor)),
        ("num_constants", c_size_t),
        ("instance", c_void_p),
        ("step", c_size_t),
        ("device", c_int32),
    )


class RegionCall(ctypes.Structure):
    """GraftRegionCall."""

    _fields_ = (
        ("inputs", POINTER(Tensor)),
        ("num_inputs", c_size_t),
        ("sizes", POINTER(c_int64)),
        ("num_sizes", c_size_t),
        ("get_result", CFUNCTYPE(c_void_p, c_void_p, c_size_t, POINTER(c_int64), c_int32)),
        ("outer", POINTER(Call)),
        ("context", c_void_p),
        ("get_workspace", c_void_p),
    )


Available = CFUNCTYPE(c_int, c_void_p, c_int32)
Init = CFUNCTYPE(c_int, c_void_p, POINTER(RegionInfo), POINTER(c_void_p))
Execute = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(RegionCall))
Destroy = CFUNCTYPE(None, c_void_p, c_void_p)


class Delegate(ctypes.Structure):
    """GraftDelegate."""

    _fields_ = (
        ("abi_version", ctypes.c_uint32),
        ("name", c_char_p),
        ("user", c_void_p),
        ("available", Available),
        ("init", Init),
        ("execute", Execute),
        ("destroy", Destroy),
        ("is_recordable", c_int32),
    )


_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "graftGetLastError": (c_char_p,),
    "graftSetInterruptCheck": (None, InterruptCheck, c_void_p),
    "graftProgramLoad": (c_int, c_char_p, c_size_t, POINTER(c_void_p)),
    "graftProgramGetNumEntries": (c_size_t, c_void_p),
    "graftProgramGetEntry": (c_int, c_void_p, c_size_t, POINTER(c_void_p)),
    "graftProgramGetName": (c_char_p, c_void_p),
    "graftProgramDestroy": (None, c_void_p),
    "graftProgramGetTarget": (c_char_p, c_void_p),
    "graftProgramGetSignature": (c_char_p, c_void_p),
    "graftProgramGetNumInputs": (c_size_t, c_void_p),
    "graftInstanceCreate": (
        *(c_int, c_void_p, c_int32, POINTER(Call)),
        *(POINTER(Delegate), c_size_t, POINTER(c_void_p)),
    ),
    "graftInstanceDestroy": (None, c_void_p),
    "graftInstanceRun": (c_int, c_void_p, POINTER(Call)),
    "graftInstanceCheck": (c_int, c_void_p),
    "graftInstanceGetConstant": (c_int, c_void_p, c_size_t, POINTER(Tensor)),
}


def declare(loaded: ctypes.CDLL, functions: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """Give a library's functions the types of their results and parameters."""
    for name, (result, *parameters) in functions.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


@functools.cache
def library() -> ctypes.CDLL:
    """Load the runtime. PyTorch is loaded by now, so its OpenMP threads are shared."""
    return declare(ctypes.CDLL(str(_native_files.find("lib/libGraftRuntime.so"))), _FUNCTIONS)


def check(status: int) -> None:
    """Raise the error that a status stands for."""
    if status != OK:
        message = library().graftGetLastError().decode(errors="replace")
        raise _ERRORS.get(status, GraftError)(message)
