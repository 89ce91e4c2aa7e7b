"""Works out the sizes of a call's results without running it, from sizes that may be symbolic."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graft._program._entry import Entry
from graft._runtime import _private_api
from graft._runtime._executable import Result
from graft._support import _dtypes

# An end of a range beyond this stands for no end.
_UNBOUNDED = 1 << 62
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    # Only the size of an empty tensor is ever divided by zero.
    "FloorDiv": lambda lhs, rhs: lhs // rhs if rhs > 0 else 0,
    "Mod": lambda lhs, rhs: lhs % rhs if rhs > 0 else 0,
    "Min": torch.sym_min,
    "Max": torch.sym_max,
}


class CallSizes:
    """`make_size` takes a range, and gives a size that depends on data."""

    def __init__(self, entry: Entry, leaves: Sequence[Any], make_size: Callable[..., Any]) -> None:
        self._signature = signature = entry.executable.signature
        describe = _private_api.library().graftPrivateDescribeSizes
        self._plan = _private_api.ask(describe, entry.executable.handle)
        self._make_size = make_size
        self._symbols: dict[int, Any] = {}
        self._inputs = [
            (each, leaves[source[0]], self._plan["inputs"][each.input])
            for each, source in zip(signature.arguments, entry.shape.sources, strict=True)
            if source and each.input is not None
        ]

    def _get_range(self, symbol: int) -> tuple[int | None, int | None]:
        low, high = (
            end if abs(end) < _UNBOUNDED else None for end in self._plan["symbols"][symbol]
        )
        return low, high

    def _evaluate(self, node: int) -> Any:
        lhs, rhs, kind = self._plan["nodes"][node]
        if kind == "Constant":
            return lhs
        if kind != "Symbol":
            return _OPERATORS[kind](self._evaluate(lhs), self._evaluate(rhs))
        if lhs not in self._symbols:
            low, high = self._get_range(lhs)
            self._symbols[lhs] = self._make_size(min=low or 0, max=high)
        return self._symbols[lhs]

    def bind(self) -> str | None:
        """Take the sizes from the arguments. Return why they do not fit, if they do not."""
        shapes = []
        for argument, given, buffer in self._inputs:
            name, is_scalar = argument.paths[0], argument.kind == "scalar"
            if not isinstance(given, int | torch.SymInt if is_scalar else torch.Tensor):
                return f"{name} must be {'an int' if is_scalar else 'a tensor'}"
            value: Any = given
            sizes = [value] if is_scalar else list(value.shape)
            misfit = f"the program was not compiled for {name} with the sizes {sizes}"
            if len(sizes) != len(buffer["sizes"]):
                return misfit
            for scale, offset, symbol, dim, source in buffer["bindings"]:
                size = (sizes if source == "Size" else value.stride())[dim]
                bound = self._symbols[symbol] = (size - offset) // scale
                low, high = self._get_range(symbol)
                if (low is not None and bound < low) or (high is not None and bound > high):
                    return misfit
            shapes.append((sizes, buffer["sizes"], misfit))
        for sizes, nodes, misfit in shapes:
            if sizes != [self._evaluate(node) for node in nodes]:
                return misfit
        broken = (text for margin, text in self._plan["guards"] if self._evaluate(margin) < 0)
        return next((f"the program was traced assuming that {text}" for text in broken), None)

    def get_reported(self, position: int) -> Any:
        """Return one of the sizes that a call reports."""
        return self._evaluate(self._plan["reported"][position])

    def _get_dtype(self, rule: Result) -> torch.dtype:
        if rule.kind == "repeat":
            return self._get_dtype(self._signature.results[rule.position])
        if rule.kind == "input":
            return _dtypes.BY_MLIR_NAME[self._signature.arguments[rule.position].dtype]
        return _dtypes.BY_CODE[int(self._plan["outputs"][rule.output]["dtype"])]

    def make_result(self, rule: Result, device: torch.device) -> torch.Tensor:
        """Return an empty tensor like a computed result, or like a row-major copy of a view."""
        dtype = self._get_dtype(rule)
        if rule.view is not None:
            sizes = [self.get_reported(at) for at in rule.view["sizes"]]
            return torch.empty(sizes, dtype=dtype, device=device)
        buffer = self._plan["outputs"][rule.output]
        sizes, strides = ([self._evaluate(x) for x in buffer[key]] for key in ("sizes", "strides"))
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
