"""The delegate "pytorch", which runs the operators that Graft does not compile."""

from __future__ import annotations

import ctypes
import dataclasses
import importlib
import json
from collections.abc import Callable, Sequence
from typing import Any

import torch

from graft import _runtime, _syntax, _torch
from graft._errors import GraftError


def _restore_storage(arguments: dict[str, Any]) -> None:
    """Lay `self` out as it was traced, for an operator that addresses its storage."""
    tensor, strides = arguments["self"], arguments.pop("self_stride")
    offset = arguments["storage_offset"] - arguments.pop("self_offset")
    span = _torch.get_span(tensor.shape, strides)
    reach = _torch.get_span(arguments["size"], arguments["stride"])
    if reach and not 0 <= offset <= span - reach:
        raise GraftError("as_strided reaches outside the tensor that the program was given")
    arguments["self"] = _fill(tensor.new_zeros(span).as_strided(tensor.shape, strides), tensor)
    arguments["storage_offset"] = max(offset, 0)


def _fill(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """Copy into a tensor that may be expanded."""
    once = tuple(slice(1 if stride == 0 else None) for stride in target.stride())
    target[once].copy_(source[once])
    return target


@dataclasses.dataclass(frozen=True)
class _Operator:
    function: Callable[..., Any]
    arguments: list[tuple[str, Any]]
    results: list[int]

    def call(self, arguments: dict[str, Any]) -> Any:
        schema = _torch.get_schema(self.function)
        if not schema:
            positional = [arguments.pop(name) for name in list(arguments) if name.isdigit()]
            return self.function(*positional, **arguments)
        if "self_stride" in arguments:
            _restore_storage(arguments)
        elif self.function.is_view and "self" in arguments:  # type: ignore[attr-defined]
            # Strides here need not be the traced ones, and any view of a dense tensor exists.
            arguments["self"] = arguments["self"].contiguous()
        return self.function(**arguments)


class PyTorchDelegate:
    """Runs the regions of one instance, one call at a time."""

    def __init__(self, device: torch.device, opaque: Sequence[Any]) -> None:
        # The Python values that pass between the caller and the regions during a call.
        self.objects: dict[int, Any] = {}
        # An exception cannot cross the runtime, so it waits here for the caller.
        self.failure: BaseException | None = None
        self._device = device
        self._opaque = opaque
        self._regions: list[tuple[dict[str, Any], list[_Operator]]] = []
        self.interface = _runtime.Delegate(
            abi_version=_runtime.DELEGATE_ABI_VERSION,
            name=b"pytorch",
            available=_runtime.Available(lambda _: 1),
            init=_runtime.Init(self._catching(self._init)),
            execute=_runtime.Execute(self._catching(self._execute)),
            destroy=_runtime.Destroy(lambda *_: None),
        )

    def _catching(self, function: Callable[..., None]) -> Callable[..., int]:
        def call(_user: int, *arguments: Any) -> int:
            try:
                function(*arguments)
            except BaseException as error:
                self.failure = error
                return _runtime.DELEGATE_FAILED
            return _runtime.OK

        return call

    def _find_function(self, name: str) -> Any:
        kind, owner, last = name.split(".", 2)
        if kind == "opaque":
            return self._opaque[int(owner)]
        if kind == "python":
            return getattr(importlib.import_module(owner), last)
        try:
            return _torch.find_operator(name)
        except AttributeError:
            raise GraftError(f"the program needs the operator '{name}', which is unknown") from None

    def _init(self, payload: bytes, _size: int, handle: Any) -> None:
        region = json.loads(payload)
        operators = [
            _Operator(self._find_function(each["name"]), each["arguments"], each["results"])
            for each in region["operators"]
        ]
        self._regions.append((region, operators))
        handle[0] = len(self._regions)

    def _read(self, described: Any, values: dict[int, Any]) -> Any:
        if isinstance(described, list):
            return [self._read(each, values) for each in described]
        if isinstance(described, dict) and "value" in described:
            return values[described["value"]]
        return _syntax.read_constant(described, self._device, self._opaque)

    def _wrap(self, tensor: _runtime.Tensor) -> torch.Tensor:
        return _torch.wrap_memory(tensor.data, tensor.get_layout(), self._device)

    def _take_inputs(self, inputs: list[dict[str, Any]], call: _runtime.RegionCall) -> list[Any]:
        tensors, sizes = iter(call.inputs[: call.num_inputs]), iter(call.sizes[: call.num_sizes])
        take: dict[str, Callable[[dict[str, Any]], Any]] = {
            "tensor": lambda _: self._wrap(next(tensors)),
            "size": lambda _: next(sizes),
            "object": lambda each: self.objects[each["object"]],
            "constant": lambda each: self._read(each["constant"], {}),
        }
        return [take[each["kind"]](each) for each in inputs]

    def _give_tensor(self, call: _runtime.RegionCall, position: int, result: torch.Tensor) -> None:
        sizes = (ctypes.c_int64 * result.ndim)(*result.shape)
        # If this fails, the runtime has the reason.
        if target := call.get_result(ctypes.addressof(call), position, sizes, result.ndim):
            _fill(self._wrap(_runtime.Tensor.from_address(target)), result)

    def _execute(self, handle: int, pointer: Any) -> None:
        region, operators = self._regions[handle - 1]
        call = pointer.contents
        with _torch.running_as_traced():
            values = dict(enumerate(self._take_inputs(region["inputs"], call)))
            for each in operators:
                result = each.call({key: self._read(arg, values) for key, arg in each.arguments})
                values.update(zip(each.results, _torch.flatten(result)[0], strict=False))
            tensors = [each for each in region["outputs"] if each["kind"] == "tensor"]
            for position, output in enumerate(tensors):
                self._give_tensor(call, position, values[output["value"]])
            for output in region["outputs"]:
                if output["kind"] == "object":
                    value = values[output["value"]]
                    # A tensor may be a view of the arena, which later steps overwrite.
                    is_tensor = isinstance(value, torch.Tensor)
                    self.objects[output["object"]] = value.clone() if is_tensor else value
