"""The weights and buffers of a program, which all its entry points share."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

import torch

from graft import _dtypes, _torch
from graft._errors import GraftError
from graft._executable import Argument, Executable
from graft._instance import Instance, copy_in_layout
from graft._weights import Weights, match_weights


def _choose_device(target: str, traced: torch.device) -> torch.device:
    """Without a GPU the state waits on the CPU, and the first call says what is missing."""
    if target != "cuda" or not torch.cuda.is_available():
        return torch.device("cpu")
    return traced if traced.type == "cuda" else torch.device("cuda", torch.cuda.current_device())


class State:
    """A copy of each tensor, under its first path, and the instances that read them."""

    def __init__(self, executable: Executable, traced: torch.device) -> None:
        self.entries = executable.get_entries()
        self.device = _choose_device(executable.target, traced)
        # Whoever runs an entry point, or reads or replaces the tensors, holds this.
        self.turn = threading.RLock()
        self.tensors: dict[str, torch.Tensor] = {}
        self._can_run = executable.target != "cuda" or self.device.type == "cuda"
        self._instances: dict[str, tuple[Instance, list[Any]]] = {}
        self._arguments: dict[str, Argument] = {}
        self._written: set[str] = set()
        for entry in self.entries.values():
            written = entry.signature.get_written()
            for position, argument in enumerate(entry.signature.arguments):
                path = argument.paths[0]
                if argument.origin == "argument":
                    continue
                if path not in self._arguments or argument.kind != "dropped":
                    self._arguments[path] = argument
                self._written.update([path] if position in written else [])

    def _own(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        if argument.kind != "tensor":
            return tensor.detach().clone()
        tensor = tensor.to(_dtypes.BY_MLIR_NAME[argument.dtype])
        return copy_in_layout(tensor, argument, self.device)

    def _find_missing(self, tensors: Mapping[str, torch.Tensor]) -> list[str]:
        needed = (path for path, each in self._arguments.items() if each.kind != "dropped")
        return [path for path in needed if path not in tensors]

    def _instantiate(
        self, name: str, tensors: Mapping[str, torch.Tensor]
    ) -> tuple[Instance, list[Any]]:
        if missing := self._find_missing(tensors):
            raise GraftError(
                f"{missing[0]} and {len(missing) - 1} more tensors have no value: pass weights to "
                "graft.load, or call load_weights"
            )
        values = [
            None if each.origin == "argument" else tensors.get(each.paths[0])
            for each in self.entries[name].signature.arguments
        ]
        return Instance(self.entries[name], values, self.device, guarded=False), values

    def take(self, given: Mapping[str, torch.Tensor]) -> None:
        """Replace some tensors with copies of those given, leaving out any that has no data."""
        with _torch.outside_fake_mode(), torch.inference_mode(False), self.turn:
            tensors = self.tensors | {
                path: self._own(self._arguments[path], tensor)
                for path, tensor in given.items()
                if _torch.has_data(tensor)
            }
            # Delegates prepare at once, so that one which fails leaves the program as it was.
            is_ready = self._can_run and not self._find_missing(tensors)
            self._instances = {
                name: self._instantiate(name, tensors)
                for name, entry in self.entries.items()
                if entry.delegates and is_ready
            }
            self.tensors = tensors

    def load(self, weights: Weights) -> None:
        """Take all that a checkpoint has, or nothing."""
        lacking = self._find_missing(self.tensors)
        self.take(match_weights(self._arguments, self._written.union(lacking), lacking, weights))

    def prepare(self, name: str) -> tuple[Instance, list[Any]]:
        """Return an entry point's instance, and the state in the places of its arguments."""
        if name not in self._instances:
            self._instances[name] = self._instantiate(name, self.tensors)
        return self._instances[name]

    def check(self) -> None:
        """Wait for the GPU, and raise what went wrong there."""
        with self.turn:
            for instance, _ in self._instances.values():
                instance.check()

    def to_dict(self) -> dict[str, torch.Tensor]:
        """Return copies of the tensors that persist or that calls write, by their keys."""
        copies = {}
        with self.turn:
            for path, argument in self._arguments.items():
                if path in self.tensors and (argument.persistent or path in self._written):
                    copies.update(dict.fromkeys(argument.keys, self.tensors[path].clone()))
        return copies
