"""Writes a safetensors file whose tensors kernels can read in place.

The format's own library aligns a tensor only to its element, and a packed panel must start a cache
line. The format allows no gaps, so the order of the tensors has to see to that.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from graft._program._buffer import get_bytes
from graft._support import _dtypes, _torch
from graft._support._errors import GraftError

_CACHE_LINE = 64
# In the order of GraftDType.
_TYPES = (
    "BOOL I8 I16 I32 I64 U8 U16 U32 U64 F16 BF16 F32 F64 C64 C128 "
    "F8_E4M3 F8_E5M2 F8_E4M3FNUZ F8_E5M2FNUZ F8_E8M0"
)


def write_safetensors(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    """Write the tensors one by one, so that at most one is copied at a time."""
    for key, tensor in tensors.items():
        if not _torch.is_strided(tensor) or tensor.dtype not in _dtypes.CODES:
            raise GraftError(f"cannot save '{key}': it is sparse, or safetensors lacks its type")
    keys = sorted(tensors, key=lambda key: -math.gcd(tensors[key].nbytes, _CACHE_LINE))
    header: dict[str, Any] = {}
    types, end = _TYPES.split(), 0
    for key in keys:
        tensor = tensors[key]
        start, end = end, end + tensor.nbytes
        dtype = types[_dtypes.CODES[tensor.dtype]]
        header[key] = {"dtype": dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _CACHE_LINE)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for key in keys:
            file.write(get_bytes(tensors[key].cpu()).numpy().data)
