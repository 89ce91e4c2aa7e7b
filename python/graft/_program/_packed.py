"""The results of a program's initializer, as saved weights hold them."""

from __future__ import annotations

import ctypes
import json
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch

from graft._runtime import _callbacks, _private_api
from graft._runtime._executable import Executable
from graft._runtime._instance import Instance
from graft._support import _dtypes, _torch

# The runtime knows these keys too.
_PREFIX = "graft:"
_PROGRAM_KEY = "graft:program"


def has_packed(given: Mapping[Any, Any]) -> bool:
    """Tell saved weights from a checkpoint."""
    return _PROGRAM_KEY in given


def collect_packed(
    executable: Executable, get_instance: Callable[[str], Instance]
) -> dict[str, torch.Tensor]:
    """Return by their keys the instances' own tensors, and the mark of their program."""
    listed = _private_api.ask(_private_api.library().graftPrivateListConstants, executable.handle)
    mark = bytearray(listed["checksum"].to_bytes(8, "little"))
    return {_PROGRAM_KEY: torch.frombuffer(mark, dtype=torch.uint8)} | {
        key: get_instance(name).get_constant(step)
        for key, (name, step) in listed["constants"].items()
    }


class PackedWeights:
    """Refuses what another program has saved. If it `borrows`, nothing changes the tensors."""

    def __init__(self, executable: Executable, given: Mapping[Any, Any], *, borrows: bool) -> None:
        self.borrows = borrows
        self.tensors = {
            key: each.detach().to("cpu", copy=not borrows).contiguous()
            for key, each in given.items()
            if str(key).startswith(_PREFIX) and _torch.is_strided(each) and _torch.has_data(each)
        }
        request = {
            key: {"dtype": _dtypes.CODES[x.dtype], "sizes": x.shape, "address": x.data_ptr()}
            for key, x in self.tensors.items()
            if x.dtype in _dtypes.CODES
        }
        library, self.handle = _private_api.library(), ctypes.c_void_p()
        text = json.dumps(request).encode()
        _callbacks.call(library.graftPrivateOpenPacked, executable.handle, text, self.handle)
        weakref.finalize(self, library.graftPrivateClosePacked, self.handle).atexit = False
