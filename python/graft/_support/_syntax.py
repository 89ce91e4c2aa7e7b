"""Writes Python constants as MLIR attributes, and reads them back from the compiler's JSON."""

from __future__ import annotations

import operator
import struct
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import fx

from graft._support import _dtypes

_NAMED = (torch.dtype, torch.layout, torch.memory_format)


def string(text: str) -> str:
    """Return a string literal."""
    data = text.encode(errors="backslashreplace")
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
    return '"' + "".join(plain) + '"'


def plain(value: Any) -> str:
    """Return the attribute for nested lists and dicts of strings, integers and None."""
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key} = {plain(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(plain, value))}]"
    return constant(value, torch.device("cpu"), [])


def dense_bytes(tensor: torch.Tensor) -> str:
    """Return a tensor's row-major bytes."""
    flat = tensor.detach().cpu().resolve_conj().resolve_neg().flatten()
    data = flat.clone(memory_format=torch.contiguous_format).view(torch.uint8)
    if not data.any():
        return f"dense<0> : tensor<{data.numel()}xi8>"
    return f'dense<"0x{data.numpy().tobytes().hex()}"> : tensor<{data.numel()}xi8>'


def _literal(kind: str, text: object) -> str:
    return f"#graft.literal<{string(kind)}, {string(str(text))}>"


def _identify(value: Any) -> Hashable:
    """Each trace makes its subgraphs anew, so those count by their code."""
    if not isinstance(value, fx.GraphModule):
        return id(value)
    numbers = {node: number for number, node in enumerate(value.graph.nodes)}
    return tuple(
        _identify(operator.attrgetter(str(node.target))(value))
        if node.op == "get_attr"
        else node.op == "placeholder"
        or (node.target, repr(fx.map_arg((node.args, node.kwargs), numbers.get)))
        for node in numbers
    )


def number_opaque(value: Any, opaque: list[Any]) -> int:
    """Return the position of a value in `opaque`, which gains it if it is new."""
    known = list(map(_identify, opaque))
    if (identity := _identify(value)) in known:
        return known.index(identity)
    opaque.append(value)
    return len(known)


def constant(value: Any, device: torch.device, opaque: list[Any]) -> str:
    """Return the attribute for a value. One with no written form is added to `opaque`."""
    if value is None:
        return "unit"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int):
        return f"{int(value)}" if -(2**63) <= value < 2**63 else _literal("int", value)
    if isinstance(value, float):
        text = repr(float(value))
        if "." not in text:
            text = "0x" + struct.pack(">d", value).hex()
        return f"{text} : f64"
    if isinstance(value, str):
        return string(value)
    if isinstance(value, complex):
        return _literal("complex", value)
    if isinstance(value, torch.device):
        is_target = value.type == device.type and (
            value.index is None or device.index in (None, value.index)
        )
        return _literal("device", "target" if is_target else value)
    if isinstance(value, torch.dtype) and value in _dtypes.MLIR_NAMES:
        return _dtypes.MLIR_NAMES[value]
    if isinstance(value, _NAMED):
        return _literal("torch", str(value).removeprefix("torch."))
    return _literal("opaque", number_opaque(value, opaque))


def read_constant(described: Any, device: torch.device, opaque: Sequence[Any]) -> Any:
    """Return the value for the JSON of an attribute that `constant` wrote."""
    if not isinstance(described, dict):
        return described
    text = described["text"]
    match described["type"]:
        case "int":
            return int(text)
        case "float":
            return float(text)
        case "complex":
            return complex(text)
        case "device":
            return device if text == "target" else torch.device(text)
        case "dtype":
            return _dtypes.BY_MLIR_NAME[text]
        case "torch":
            return getattr(torch, text)
        case "opaque":
            return opaque[int(text)]
    return text
