"""The delegate "pytorch", which runs the operators that Graft does not compile."""

from __future__ import annotations

import dataclasses
import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graft._support import _torch
from graft._support._errors import GraftError


def fill(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Copy into a tensor that may be expanded."""
    once = tuple(slice(1 if stride == 0 else None) for stride in target.stride())
    target[once].copy_(source[once])
    return target


def _restore_storage(arguments: dict[str, Any]) -> None:
    """Lay `self` out as it was traced, for an operator that addresses its storage."""
    tensor, strides = arguments["self"], arguments.pop("self_stride")
    offset = arguments["storage_offset"] - arguments.pop("self_offset")
    span = _torch.get_span(tensor.shape, strides)
    reach = _torch.get_span(arguments["size"], arguments["stride"])
    if reach and not 0 <= offset <= span - reach:
        raise GraftError("as_strided reaches outside the tensor that the program was given")
    # An input arrives with its own strides, and with whatever lies in its gaps.
    if list(tensor.stride()) != strides:
        tensor = fill(tensor.new_zeros(span).as_strided(tensor.shape, strides), tensor)
    arguments.update(self=tensor, storage_offset=tensor.storage_offset() + max(offset, 0))


@dataclasses.dataclass(frozen=True)
class _InFlight:
    """The result of a collective that has yet to be waited for."""

    tensor: torch.Tensor


def _start(function: Any, arguments: dict[str, Any]) -> list[_InFlight]:
    """Kernels may use the memory of a collective's inputs again while it still reads them."""
    if not _torch.copies_inputs(function):
        arguments = _torch.map_tensors(lambda x: x.clone(), arguments)
    return [_InFlight(each) for each in _torch.flatten(function(**arguments))[0]]


def _call(function: Any, arguments: dict[str, Any]) -> Any:
    if not _torch.get_schema(function):
        positional = [arguments.pop(name) for name in list(arguments) if name.isdigit()]
        if _torch.is_higher_order(function):
            # The IR has only lists, and some of these need tuples.
            positional = [tuple(x) if isinstance(x, list) else x for x in positional]
        return function(*positional, **arguments)
    # Kernels drop a call of `contiguous`, on which any but ATen's public operators may rely.
    if _torch.is_custom(function) or function.__name__.startswith("_"):
        for name, value in arguments.items():
            if _torch.is_strided(value) and f"{name}.order" not in arguments:
                arguments[name] = value.contiguous()
    for key in [key for key in arguments if key.endswith(".order")]:
        name, order = key.removesuffix(".order"), arguments.pop(key)
        back = sorted(range(len(order)), key=order.__getitem__)
        arguments[name] = arguments[name].permute(order).contiguous().permute(back)
    if "self_stride" in arguments:
        _restore_storage(arguments)
    elif function.is_view and isinstance(arguments.get("self"), torch.Tensor):
        # Strides here need not be the traced ones, and any view of a dense tensor exists.
        arguments["self"] = arguments["self"].contiguous()
    if isinstance(arguments.get("tensor"), _InFlight):
        return function(arguments["tensor"].tensor)
    result = function(**arguments)
    # No later wait is certain, and the memory of the results is about to be read.
    if _torch.is_collective(function):
        _torch.wait_for(result)
    return result


def _find_function(name: str, opaque: Sequence[Any]) -> Any:
    kind, owner, last = name.split(".", 2)
    if kind == "opaque":
        return opaque[int(owner)]
    if kind == "python":
        return getattr(importlib.import_module(owner), last)
    try:
        return _torch.find_operator(name)
    except AttributeError:
        raise GraftError(f"the program needs the operator '{name}', which is unknown") from None


def prepare(
    region: dict[str, Any],
    owned: dict[int, torch.Tensor],
    read: Callable[[Any, dict[int, Any]], Any],
    opaque: Sequence[Any],
) -> Callable[..., Any]:
    """Return a function from the region's other inputs to its results."""
    operators = []
    for each in region["operators"]:
        function = _find_function(each["name"], opaque)
        gives_objects = not any(region["types"][at] for at in each["results"])
        is_awaited = gives_objects and _torch.starts_collective(function)
        operators.append((functools.partial(_start if is_awaited else _call, function), each))
    positions = [at for at in range(len(region["inputs"])) if at not in owned]

    def run(*inputs: Any) -> list[Any]:
        values: dict[int, Any] = owned | dict(zip(positions, inputs, strict=True))
        for call, each in operators:
            result = call({key: read(value, values) for key, value in each["arguments"]})
            values.update(zip(each["results"], _torch.flatten(result)[0], strict=False))
        return [values[each["value"]] for each in region["outputs"]]

    return run
