"""Connects an instance's delegates to the runtime."""

from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Callable
from typing import Any

import torch

from graft._runtime import _c_api, _callbacks, _delegates, _pytorch_delegate, _region_graph
from graft._runtime._delegates import Delegate, NativeDelegate
from graft._runtime._executable import Executable
from graft._support import _syntax, _torch
from graft._support._errors import GraftError, PrepareError


def _catching(function: Callable[..., None]) -> Callable[..., int]:
    def call(*arguments: Any) -> int:
        function(*arguments)
        return _c_api.OK

    return _callbacks.guard(call, _c_api.DELEGATE_FAILED)


class Regions:
    """Runs the regions of one instance, one call at a time."""

    def __init__(self, executable: Executable, device: torch.device) -> None:
        # The Python values that pass between the caller and the regions during a call.
        self.objects: dict[int, Any] = {}
        self._device = device
        self._opaque = executable.opaque
        self._entry = executable.name
        self._regions: list[tuple[str, dict[str, Any], Callable[..., Any]]] = []
        interfaces = [
            self._connect_native(each) if isinstance(each, NativeDelegate) else self._connect(each)
            for each in (None, *executable.delegates)
        ]
        self.interfaces = (_c_api.Delegate * len(interfaces))(*interfaces)

    def _make_init(self, name: str, init: Callable[..., None]) -> Any:
        def init_or_blame(user: int, info: Any, handle: Any) -> None:
            try:
                init(user, info, handle)
            except Exception as error:
                message = f"the delegate '{name}' failed to prepare a region: {error}"
                raise PrepareError(message, self._entry, info.contents.step) from error

        return _c_api.Init(_catching(init_or_blame))

    def _connect_native(self, delegate: NativeDelegate) -> _c_api.Delegate:
        own = _delegates.load_runtime(delegate)

        def init(*arguments: Any) -> None:
            if status := own.init(*arguments):
                raise GraftError(_delegates.read_error(delegate) or f"its status is {status}")

        interface = _c_api.Delegate.from_buffer_copy(own)
        interface.name, interface.init = (
            delegate.name.encode(),
            self._make_init(delegate.name, init),
        )
        return interface

    def _connect(self, delegate: Delegate | None) -> _c_api.Delegate:
        """None is PyTorch."""
        name = delegate.name if delegate else "pytorch"
        return _c_api.Delegate(
            abi_version=_c_api.DELEGATE_ABI_VERSION,
            name=name.encode(),
            available=_c_api.Available(_callbacks.guard(lambda *_: 1, 0)),
            init=self._make_init(name, functools.partial(self._init, name, delegate)),
            execute=_c_api.Execute(_catching(self._execute)),
            destroy=_c_api.Destroy(_callbacks.guard(lambda *_: None, None)),
        )

    def _read(self, described: Any, values: dict[int, Any]) -> Any:
        if isinstance(described, list):
            return [self._read(each, values) for each in described]
        if isinstance(described, dict) and "value" in described:
            return values[described["value"]]
        return _syntax.read_constant(described, self._device, self._opaque)

    def _wrap(self, tensor: _c_api.Tensor) -> torch.Tensor:
        return _torch.wrap_memory(tensor.data, tensor.get_layout(), self._device)

    def _init(
        self, name: str, delegate: Delegate | None, _user: int, pointer: Any, handle: Any
    ) -> None:
        info = pointer.contents
        region = json.loads(info.payload)
        positions = [at for at, each in enumerate(region["inputs"]) if each["kind"] == "owned"]
        with _torch.running_as_traced(), torch.inference_mode(False):
            tensors = map(self._wrap, info.constants[: info.num_constants])
            owned = dict(zip(positions, tensors, strict=True))
            if delegate:
                run = delegate.prepare(_region_graph.build_graph(region, owned, self._read))
            else:
                run = _pytorch_delegate.prepare(region, owned, self._read, self._opaque)
        if not callable(run):
            raise GraftError(f"prepare gave {run!r}, which is not callable")
        self._regions.append((name, region, run))
        handle[0] = len(self._regions)

    def _take_inputs(self, inputs: list[dict[str, Any]], call: _c_api.RegionCall) -> list[Any]:
        tensors, sizes = iter(call.inputs[: call.num_inputs]), iter(call.sizes[: call.num_sizes])
        take: dict[str, Callable[[dict[str, Any]], Any]] = {
            "tensor": lambda _: self._wrap(next(tensors)),
            "size": lambda _: next(sizes),
            "object": lambda each: self.objects[each["object"]],
            "constant": lambda each: self._read(each["constant"], {}),
        }
        return [take[each["kind"]](each) for each in inputs if each["kind"] != "owned"]

    def _give_tensor(self, name: str, call: _c_api.RegionCall, position: int, result: Any) -> None:
        if not isinstance(result, torch.Tensor):
            raise GraftError(f"the delegate '{name}' gave a {type(result).__name__} for a tensor")
        sizes = (ctypes.c_int64 * result.ndim)(*result.shape)
        # If this fails, the runtime has the reason.
        if address := call.get_result(ctypes.addressof(call), position, sizes, result.ndim):
            target = self._wrap(_c_api.Tensor.from_address(address))
            if target.data_ptr() != result.data_ptr():
                _pytorch_delegate.fill(target, result)

    def _execute(self, _user: int, handle: int, pointer: Any) -> None:
        name, region, run = self._regions[handle - 1]
        call, outputs = pointer.contents, region["outputs"]
        with _torch.running_as_traced(), _torch.naming_range(f"graft::region::{name}"):
            results = run(*self._take_inputs(region["inputs"], call))
            if not isinstance(results, list | tuple) or len(results) != len(outputs):
                raise GraftError(
                    f"the delegate '{name}' must give a tuple of {len(outputs)} results"
                )
            tensors = 0
            for output, result in zip(outputs, results, strict=True):
                if output["kind"] == "tensor":
                    self._give_tensor(name, call, tensors, result)
                    tensors += 1
                else:
                    # A tensor may be a view of the arena, which later steps overwrite.
                    is_tensor = isinstance(result, torch.Tensor)
                    self.objects[output["object"]] = result.clone() if is_tensor else result
