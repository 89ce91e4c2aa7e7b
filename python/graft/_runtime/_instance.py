"""Calls a program through the runtime, following its calling convention."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol

import torch

from graft._runtime import _c_api, _callbacks, _capturing, _memory, _private_api
from graft._runtime._executable import Argument, Executable, Result
from graft._runtime._regions import Regions
from graft._support import _dtypes, _syntax, _torch
from graft._support._errors import (
    ArgumentError,
    CheckError,
    GraftError,
    LayoutError,
    OverlapError,
    make_check_error,
)
from graft._support._turns import Turn


def copy_in_layout(tensor: torch.Tensor, argument: Argument, device: torch.device) -> torch.Tensor:
    """Return a dense copy whose dimensions lie in the order that the program was traced with."""
    copy = torch.empty_permuted(
        tensor.shape, list(argument.order), dtype=tensor.dtype, device=device
    )
    return copy.copy_(tensor.detach())


class Packed(Protocol):
    """The initializer's results, as a file had them."""

    handle: ctypes.c_void_p


class _Slot:
    """Keeps the runtime's description of one input up to date."""

    def __init__(self, position: int, argument: Argument, descriptor: _c_api.Tensor) -> None:
        self.position = position
        self.argument = argument
        self.descriptor = descriptor
        # Whether dynamo's guards have already vouched for all but the address.
        self.is_fixed = False
        self._layout: tuple[Any, ...] = ()
        self._scalar = ctypes.c_int64()
        descriptor.dtype, descriptor.device = _dtypes.CODES[torch.int64], _c_api.HOST

    def _refuse(self, problem: str) -> GraftError:
        return ArgumentError(f"{self.argument.paths[0]} {problem}")

    def fill(self, value: Any) -> None:
        if self.argument.kind == "scalar":
            if type(value) is not int or not -(2**63) <= value < 2**63:
                raise self._refuse(f"is {value!r}, but must be an int of 64 bits")
            self._scalar.value = value
            self.descriptor.data = ctypes.addressof(self._scalar)
            return
        if not isinstance(value, torch.Tensor):
            raise self._refuse(f"is of type {type(value).__name__}, but must be a tensor")
        if value.layout != torch.strided or value.is_nested:
            raise self._refuse("is sparse or nested, but must be a dense tensor")
        layout = (value.shape, value.stride(), value.dtype, value.device, type(value))
        if layout != self._layout:
            self._describe(value)
            self._layout = layout
        self.descriptor.data = value.data_ptr()

    def leave_out(self, packed: Packed | None) -> None:
        """Describe an input that only the initializer reads, whose results are there already."""
        argument, descriptor = self.argument, self.descriptor
        descriptor.sizes = (ctypes.c_int64 * len(argument.sizes))(*map(int, argument.sizes))
        descriptor.rank = len(argument.sizes)
        descriptor.dtype = _dtypes.CODES[_dtypes.BY_MLIR_NAME[argument.dtype]]
        if packed:
            descriptor.data, descriptor.device = packed.handle, _c_api.PACKED

    def _describe(self, tensor: torch.Tensor) -> None:
        if tensor.device.type not in ("cpu", "cuda"):
            raise self._refuse(f"is on the device '{tensor.device}', where Graft cannot read it")
        if _torch.is_wrapper(tensor):
            raise self._refuse(f"is a {type(tensor).__name__}, which has no memory of its own")
        descriptor, array = self.descriptor, ctypes.c_int64 * tensor.ndim
        descriptor.sizes, descriptor.strides = array(*tensor.shape), array(*tensor.stride())
        descriptor.rank, descriptor.dtype = tensor.ndim, _dtypes.CODES.get(tensor.dtype, -1)
        descriptor.device = tensor.device.index if tensor.is_cuda else _c_api.HOST


class Instance:
    """A program made ready on a device, for one set of frozen inputs.

    `values` has an entry for each traced argument. A caller that `lends` its tensors keeps the
    frozen ones alive for each call, and may move the others. Otherwise the state never moves. If
    `guarded`, the caller has made sure that each has the traced type and strides. The instance
    shares packed weights with `sibling`, or takes them from `packed`, and then needs no value for
    the inputs that they replace. `label` names its calls in profiles.
    """

    def __init__(
        self,
        executable: Executable,
        values: Sequence[Any],
        device: torch.device,
        *,
        lends: bool = False,
        guarded: bool = False,
        label: str | None = None,
        sibling: Instance | None = None,
        packed: Packed | None = None,
    ) -> None:
        self._handle: ctypes.c_void_p = ctypes.c_void_p()
        self._executable = executable
        self._signature = signature = executable.signature
        self._device = device
        self._lends, self._guarded = lends, guarded
        self._label = f"graft::{label or executable.name}"
        self._turn = Turn()
        self._regions = Regions(executable, device)
        self._outputs: dict[int, torch.Tensor] = {}
        # The lists that hold the inputs of the call under way.
        self._holders: list[Any] = []
        self._reported = (ctypes.c_int64 * signature.reported)()
        inputs = (_c_api.Tensor * executable.num_inputs)()
        self._call = _c_api.Call(
            inputs=inputs,
            num_inputs=len(inputs),
            allocate_result=_memory.make_result_allocator(self._outputs, device),
            allocator=_memory.get_allocator(device),
            reported_sizes=self._reported,
            sibling=sibling and sibling._handle,
        )
        arguments = list(enumerate(filter(None, (*signature.arguments, signature.seed))))
        slots = [
            _Slot(at, each, inputs[each.input]) for at, each in arguments if each.input is not None
        ]
        self._slots = []
        for slot in (slot for slot in slots if not slot.argument.frozen):
            if lends or slot.argument.origin == "argument":
                self._slots.append(slot)
            else:
                slot.fill(values[slot.position])
        self._written = sorted({x.position for x in self._slots} & set(signature.get_written()))
        self._rules = [each for each in signature.results if each.kind != "write"]
        self._objects = [(at, each.object) for at, each in arguments if each.object is not None]

        frozen = []
        for slot in slots:
            if slot.argument.consumed and (packed or values[slot.position] is None):
                slot.leave_out(packed)
            elif slot.argument.frozen:
                frozen.append(slot)
        passed = {slot.position: values[slot.position] for slot in frozen}
        library = _c_api.library()
        self._run = library.graftInstanceRun
        ordinal = device.index if device.type == "cuda" else 0
        delegates = self._regions.interfaces
        creation = executable.handle, ordinal, self._call, delegates, len(delegates), self._handle
        self._invoke(frozen, passed, library.graftInstanceCreate, *creation)
        # The runtime reads these until `release`.
        self._frozen = {at: x for at, x in passed.items() if not lends or x is not values[at]}
        # The callbacks must outlive the runtime's instance, and the memory that it shares.
        kept = self._regions, self._call, sibling, packed
        weakref.finalize(self, _destroy, self._handle, kept).atexit = False

    def consume_inputs(self) -> None:
        """From now on, `run` takes each tensor out of `values` once the call is done with it."""
        kept = {rule.position for rule in self._rules if rule.kind == "input"}
        positions = {x.argument.input: x.position for x in self._slots if x.position not in kept}
        holders = self._holders

        def release(number: int) -> None:
            for values in holders if number in positions else ():
                if positions[number] < len(values):
                    values[positions[number]] = None

        self._release = _private_api.Release(_callbacks.guard(release, None))
        _callbacks.call(
            _private_api.library().graftPrivateReturnInputs, self._handle, self._release
        )

    def release(self, positions: Collection[int]) -> None:
        """Let go of inputs that only the initializer reads."""
        for position in positions:
            if self._frozen.pop(position, None) is not None:
                self._call.inputs[self._signature.arguments[position].input].data = None

    def get_constant(self, step: int) -> torch.Tensor:
        """Return what a step of the initializer gave, which lasts as long as the instance."""
        described = _c_api.Tensor()
        library = _c_api.library()
        _c_api.check(library.graftInstanceGetConstant(self._handle, step, described))
        return _torch.wrap_memory(described.data, described.get_layout(), self._device)

    def unpack(self, packed: Mapping[str, Any]) -> torch.Tensor:
        """Return a copy of an input that the initializer has packed."""
        tensor = self.get_constant(packed["step"])
        for name, values in packed["views"]:
            is_cut = name == "cut"
            tensor = tensor[tuple(map(slice, values))] if is_cut else getattr(tensor, name)(values)
        return tensor.clone(memory_format=torch.contiguous_format)

    def _needs_copy(self, slot: _Slot, tensor: torch.Tensor) -> bool:
        if tensor.is_conj() or tensor.is_neg():
            return True
        if self._executable.target != "cpu" and tensor.data_ptr() % 16:
            return True
        if self._lends:
            return tensor.device != self._device
        return not tensor.permute(list(slot.argument.order)).is_contiguous()

    def _copy(self, slot: _Slot, tensor: torch.Tensor) -> torch.Tensor:
        if _capturing.thread.capture:
            raise _capturing.NotRecordableError(f"PyTorch must copy {slot.argument.paths[0]}")
        if self._lends:
            return _torch.copy_with_strides(tensor, self._device)
        return copy_in_layout(tensor, slot.argument, self._device)

    def _is_recordable(self) -> bool:
        names = {each.name.decode() for each in self._regions.interfaces if each.is_recordable}
        steps = self._signature.steps
        return not self._signature.seed and all(
            "kernel" in step or step.get("delegate") in names for step in steps
        )

    def _choose_stream(self, values: Any) -> int | None:
        capture = _capturing.thread.capture
        if capture is None:
            return _torch.get_stream(self._device) if self._device.type == "cuda" else None
        if not self._is_recordable():
            raise _capturing.NotRecordableError("the host runs some of the program's steps")
        capture.kept += self, values
        return capture.stream

    def _invoke(
        self, slots: list[_Slot], values: Any, action: Callable[..., int], *arguments: Any
    ) -> None:
        """Call `action`, first replacing any value that the kernels cannot read as it is."""
        call = self._call
        call.threads = torch.get_num_threads()
        if self._executable.target != "cpu":
            call.stream = self._choose_stream(values)
        for slot in slots:
            value = values[slot.position]
            if slot.is_fixed:
                slot.descriptor.data = value.data_ptr()
                continue
            slot.fill(value)
            if slot.argument.kind != "tensor":
                continue
            # A scalar on the CPU serves on any device, and is how dynamo passes a Python float.
            may_move = self._lends or (value.ndim == 0 and value.is_cpu)
            if value.is_conj() or value.is_neg() or (may_move and value.device != self._device):
                if value.ndim == len(slot.argument.order):
                    values[slot.position] = self._copy(slot, value)
                    slot.fill(values[slot.position])
            elif self._guarded:
                layout = (*slot.argument.sizes, *slot.argument.strides)
                slot.is_fixed = all(isinstance(size, int) for size in layout)
        try:
            _callbacks.call(action, *arguments)
        except LayoutError:
            for slot in slots:
                value = values[slot.position]
                if slot.argument.kind == "tensor" and self._needs_copy(slot, value):
                    values[slot.position] = self._copy(slot, value)
                    slot.fill(values[slot.position])
            _callbacks.call(action, *arguments)

    def _build_result(self, rule: Result, given: Sequence[Any], passed: Sequence[Any]) -> Any:
        if rule.kind == "computed":
            if rule.object is not None:
                return self._regions.objects[rule.object]
            return self._outputs[rule.output or 0]
        if rule.kind == "size":
            return self._reported[rule.reported]
        if rule.kind in ("none", "constant"):
            return _syntax.read_constant(rule.constant, self._device, self._executable.opaque)
        if rule.kind == "input":
            owner, copy = given[rule.position], passed[rule.position]
            # A view is laid out for the traced strides, so it is of the copy if those differ.
            if rule.view is not None and owner.stride() != copy.stride():
                owner = copy
        else:
            owner = self._build_result(self._signature.results[rule.position], given, passed)
        if rule.view is None:
            return owner
        sizes, strides = (
            [self._reported[at] for at in rule.view[key]] for key in ("sizes", "strides")
        )
        offset = owner.storage_offset() + self._reported[rule.view["offset"]]
        return owner.as_strided(sizes, strides, offset)

    def run(
        self, values: Sequence[Any], *, separate: bool = False, seconds: Any = None
    ) -> list[Any]:
        """Return the results but for the writes, which happen in place.

        With `separate`, inputs that seem to overlap are known to have no element in common.
        `seconds` is an array of C doubles to which the time of each step is added.
        """
        passed = list(values)
        if self._signature.seed:
            # Drawn on the device, it is drawn anew when a caller's CUDA graph is replayed.
            passed.append(torch.empty((), dtype=torch.int64, device=self._device).random_())
        with self._turn.lock, _torch.naming_range(self._label):
            self._call.step_seconds = seconds
            self._holders += values, passed
            for position, number in self._objects:
                self._regions.objects[number] = values[position]
            try:
                self._execute(passed, separate=separate)
                self._write_back(values, passed)
                if capture := _capturing.thread.capture:
                    capture.kept += self._outputs.values()
                return [self._build_result(rule, values, passed) for rule in self._rules]
            except CheckError as error:
                self._write_back(values, passed)
                raise self._as_in_eager(str(error)) from None
            finally:
                self._outputs.clear()
                self._holders.clear()
                self._regions.objects.clear()

    def _as_in_eager(self, message: str) -> Exception:
        checks = (step for step in self._signature.steps if "raises" in step)
        failed = (step for step in checks if message.endswith(step["message"]))
        step = max(failed, key=lambda each: message.startswith(each["where"]), default={})
        return make_check_error(step.get("raises", ""), message)

    def _write_back(self, given: Sequence[Any], passed: Sequence[Any]) -> None:
        for position in self._written:
            if passed[position] is not given[position]:
                given[position].detach().copy_(passed[position])

    def _execute(self, values: list[Any], *, separate: bool) -> None:
        try:
            self._invoke(self._slots, values, self._run, self._handle, self._call)
        except OverlapError:
            if not separate:
                raise
            for position in self._written:
                values[position] = _torch.copy_with_strides(values[position], self._device)
            self._execute(values, separate=False)

    def check(self) -> None:
        """Wait for the last call, and raise what went wrong in it."""
        with self._turn.lock:
            _callbacks.call(_c_api.library().graftInstanceCheck, self._handle)


def _destroy(handle: ctypes.c_void_p, *_kept: Any) -> None:
    _c_api.library().graftInstanceDestroy(handle)
