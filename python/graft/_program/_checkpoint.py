"""Gives PyTorch the tensors of a checkpoint that the runtime has opened."""

from __future__ import annotations

import ctypes
import json
import os
import weakref
from pathlib import Path
from typing import Any

import torch

from graft._runtime import _callbacks, _private_api
from graft._support import _dtypes
from graft._support._errors import GraftError


class UnsupportedTensor:
    """Stands for a tensor whose element type PyTorch lacks, which matters only if it is used."""


class _Files:
    """Keeps a checkpoint's files mapped."""

    def __init__(self) -> None:
        self.handle = ctypes.c_void_p()
        close = _private_api.library().graftPrivateCloseCheckpoint
        weakref.finalize(self, close, self.handle).atexit = False


def _make_tensor(stored: dict[str, Any], files: _Files) -> torch.Tensor | UnsupportedTensor:
    sizes = stored["sizes"]
    if stored["dtype"] >= 0:
        dtype = _dtypes.BY_CODE[stored["dtype"]]
    elif stored["type"] == "F4" and sizes and torch.Size(sizes).numel() == stored["bytes"] * 2:
        # The file counts 4-bit elements, and PyTorch pairs of them.
        dtype, sizes = torch.float4_e2m1fn_x2, [*sizes[:-1], sizes[-1] // 2]
    else:
        return UnsupportedTensor()
    if not stored["bytes"]:
        return torch.empty(sizes, dtype=dtype, device="cpu")
    pages: Any = (ctypes.c_char * stored["bytes"]).from_address(stored["address"])
    pages.owner = files
    data = torch.frombuffer(pages, dtype=torch.uint8)
    is_aligned = stored["address"] % dtype.itemsize == 0
    return (data if is_aligned else data.clone()).view(dtype).reshape(sizes)


def open_checkpoint(path: Path) -> dict[str, torch.Tensor | UnsupportedTensor]:
    """Return the tensors by their keys. They lie in the files' own pages, which are read-only."""
    name, files, texts = os.fsencode(path), _Files(), []
    if b"\0" in name:
        raise GraftError(f"cannot read {str(path)!r}: a path cannot hold a null character")

    def rewrite_index(address: int, size: int) -> int | None:
        """Released versions took whatever `json` reads, such as UTF-16 and NaN."""
        try:
            text = json.dumps(json.loads(ctypes.string_at(address, size), parse_constant=str))
        except (RecursionError, ValueError):
            return None
        texts.append(ctypes.create_string_buffer(text.encode()))
        return ctypes.addressof(texts[-1])

    rewrite = _private_api.RewriteIndex(_callbacks.guard(rewrite_index, None))
    function = _private_api.library().graftPrivateOpenCheckpoint
    tensors = _private_api.ask(function, name, rewrite, files.handle)
    return {key: _make_tensor(stored, files) for key, stored in tensors.items()}
