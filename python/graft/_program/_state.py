"""The weights and buffers of a program, which all its entry points share."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Mapping
from typing import Any

import torch

from graft._program._weights import Weights, match_weights
from graft._runtime._executable import Argument, Executable
from graft._runtime._instance import Instance, copy_in_layout
from graft._support import _dtypes, _torch
from graft._support._errors import DeviceError, GraftError
from graft._support._turns import Turn

_Instances = dict[str, tuple[Instance, list[Any]]]


def _choose_device(target: str, traced: torch.device) -> torch.device:
    """Without a GPU the state waits on the CPU, and the first call says what is missing."""
    if target != "cuda" or not torch.cuda.is_available():
        return torch.device("cpu")
    return traced if traced.type == "cuda" else torch.device("cuda", torch.cuda.current_device())


class State:
    """A copy of each tensor, under its first path, and the instances that read them.

    Of a weight that the instances have packed or quantized, that form alone is kept.
    """

    def __init__(self, executable: Executable, traced: torch.device) -> None:
        self._executable = executable
        self.entries = executable.get_entries()
        self.device = _choose_device(executable.target, traced)
        # Whoever runs an entry point, or reads or replaces the tensors, holds this.
        self.turn = Turn(threading.RLock)
        self.tensors: dict[str, torch.Tensor] = {}
        self._can_run = executable.target != "cuda" or self.device.type == "cuda"
        self._instances: _Instances = {}
        self._arguments: dict[str, Argument] = {}
        self._written: set[str] = set()
        self._packed: dict[str, tuple[str, dict[str, Any]]] = {}
        quantized, needed = set(), set()
        for name, entry in self.entries.items():
            written = entry.signature.get_written()
            for position, argument in enumerate(entry.signature.arguments):
                path = argument.paths[0]
                if argument.origin == "argument":
                    continue
                if path not in self._arguments or argument.kind != "dropped":
                    self._arguments[path] = argument
                self._written.update([path] if position in written else [])
                if argument.packed:
                    self._packed[path] = name, argument.packed
                if argument.quantized:
                    quantized.add(path)
                if argument.kind != "dropped" and not (argument.consumed and argument.persistent):
                    needed.add(path)
        self._transient = (quantized | self._packed.keys()) - needed

    @property
    def _released(self) -> set[str]:
        """The paths that only the instances hold, in the form that they made."""
        return self._transient - self.tensors.keys() if self._instances else set()

    def _own(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        if argument.kind != "tensor":
            return tensor.detach().clone()
        tensor = tensor.to(_dtypes.BY_MLIR_NAME[argument.dtype])
        return copy_in_layout(tensor, argument, self.device)

    def _borrow(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to(self.device, _dtypes.BY_MLIR_NAME[argument.dtype])

    def _find_missing(self, tensors: Collection[str]) -> list[str]:
        needed = (path for path, each in self._arguments.items() if each.kind != "dropped")
        return [path for path in needed if path not in tensors]

    def _instantiate(
        self, name: str, tensors: Mapping[str, torch.Tensor], others: _Instances
    ) -> tuple[Instance, list[Any]]:
        if missing := self._find_missing(tensors):
            rest = f"and {len(missing) - 1} more tensors have" if missing[1:] else "has"
            raise GraftError(
                f"{missing[0]} {rest} no value: pass weights to graft.load, or call load_weights"
            )
        values = [
            None if each.origin == "argument" else tensors.get(each.paths[0])
            for each in self.entries[name].signature.arguments
        ]
        sibling = next((instance for instance, _ in reversed(others.values())), None)
        instance = Instance(self.entries[name], values, self.device, sibling=sibling)
        return instance, values

    def _instantiate_early(self, tensors: Mapping[str, torch.Tensor]) -> _Instances:
        """So a delegate that fails leaves the program as it was, and no weight is held twice."""
        is_wanted = self._transient or any(each.delegates for each in self.entries.values())
        if is_wanted and self._can_run and not self._find_missing(tensors):
            # A program for another machine can still be saved. Its first call says what is wrong.
            with contextlib.suppress(DeviceError):
                instances: _Instances = {}
                for name in self.entries:
                    instances[name] = self._instantiate(name, tensors, instances)
                return instances
        return {}

    def _release(self, instances: _Instances) -> None:
        for name, (instance, values) in instances.items():
            positions = [
                at
                for at, each in enumerate(self.entries[name].signature.arguments)
                if each.origin != "argument" and each.paths[0] in self._transient
            ]
            instance.release(positions)
            for position in positions:
                values[position] = None

    def take(self, given: Mapping[str, torch.Tensor]) -> None:
        """Replace some tensors with copies of those given, leaving out any that has no data."""
        with _torch.outside_fake_mode(), torch.inference_mode(False), self.turn.lock:
            tensors = dict(self.tensors)
            for path, tensor in given.items():
                if _torch.has_data(tensor):
                    keep = self._borrow if path in self._transient else self._own
                    tensors[path] = keep(self._arguments[path], tensor)
            instances = self._instantiate_early(tensors)
            self._release(instances)
            for path in self._transient & tensors.keys():
                borrowed = tensors.pop(path)
                if not instances:
                    tensors[path] = self._own(self._arguments[path], borrowed)
            self.tensors, self._instances = tensors, instances

    def load(self, weights: Weights) -> None:
        """Take all that a checkpoint has, or nothing."""
        missing = self._find_missing(self._released.union(self.tensors))
        lacking = {path: self._arguments[path] for path in missing}
        self.take(match_weights(self._executable, lacking, weights))

    def prepare(self, name: str) -> tuple[Instance, list[Any]]:
        """Return an entry point's instance, and the state in the places of its arguments."""
        if name not in self._instances:
            self._instances[name] = self._instantiate(name, self.tensors, self._instances)
        return self._instances[name]

    def check(self) -> None:
        """Wait for the GPU, and raise what went wrong there."""
        with self.turn.lock:
            for instance, _ in self._instances.values():
                instance.check()

    def to_dict(self) -> dict[str, torch.Tensor]:
        """Return copies of the tensors that persist or that calls write, by their keys."""
        copies = {}
        with self.turn.lock:
            for path, argument in self._arguments.items():
                if path in self.tensors and (argument.persistent or path in self._written):
                    copies.update(dict.fromkeys(argument.keys, self.tensors[path].clone()))
                elif path in self._released and path in self._packed:
                    name, packed = self._packed[path]
                    tensor = self._instances[name][0].unpack(packed)
                    copies.update(dict.fromkeys(argument.keys, tensor))
        return copies
