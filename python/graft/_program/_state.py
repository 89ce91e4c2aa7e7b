"""The weights and buffers of a program, which all its entry points share."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from graft._program._buffer import Buffer, compact
from graft._program._embedded import read_embedded
from graft._program._packed import PackedWeights, collect_packed, has_packed
from graft._program._safetensors import write_safetensors
from graft._program._weights import Weights, match_weights, read_weights
from graft._runtime._delegates import Delegate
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


def _get_last(instances: _Instances) -> Instance | None:
    """The last to be made has the packed weights of all before it."""
    return next((instance for instance, _ in reversed(instances.values())), None)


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
        self._buffers: dict[str, Buffer] = {}
        self._packed: PackedWeights | None = None
        # In a clone, the instance whose packed weights it shares.
        self._donor: Instance | None = None
        self._arguments: dict[str, Argument] = {}
        self._written: set[str] = set()
        # How to get a weight back from its packed form, and from which entry point's.
        self._recipes: dict[str, tuple[str, dict[str, Any]]] = {}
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
                    self._recipes[path] = name, argument.packed
                if argument.quantized:
                    quantized.add(path)
                if argument.kind != "dropped" and not (argument.consumed and argument.persistent):
                    needed.add(path)
        self._transient = (quantized | self._recipes.keys()) - needed

    def __reduce__(self) -> tuple[Any, ...]:
        """Give only copies, since multiprocessing moves what it sends into shared memory."""
        with self.turn.lock:
            packed = self._collect_packed() if self._has_values() else {}
            initial = {path: compact(buffer.initial) for path, buffer in self._buffers.items()}
            tensors = {
                path: each.to("cpu", copy=True)
                for path, each in self.tensors.items()
                if path not in initial
            }
            written = {path: compact(self.tensors[path]) for path in initial}
            packed = {key: each.to("cpu", copy=True) for key, each in packed.items()}
        opening = self._executable.artifact, self._executable.given_delegates, self.device
        return _reopen, opening, (tensors | initial, packed, written)

    def __setstate__(self, contents: tuple[dict[str, torch.Tensor], ...]) -> None:
        tensors, packed, written = contents
        self.take(
            tensors, PackedWeights(self._executable, packed, borrows=True) if packed else None
        )
        for path, value in written.items():
            self._buffers[path].assign(value)

    def __deepcopy__(self, _memo: object) -> State:
        return self.clone()

    @property
    def _released(self) -> set[str]:
        """The paths that are held only in the form that the initializer gives them."""
        return self._transient - self.tensors.keys() if self._instances or self._packed else set()

    def _own(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        if argument.kind != "tensor":
            return tensor.detach().clone()
        tensor = tensor.to(_dtypes.BY_MLIR_NAME[argument.dtype])
        return copy_in_layout(tensor, argument, self.device)

    def _borrow(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().to(self.device, _dtypes.BY_MLIR_NAME[argument.dtype])

    def _map(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor:
        """Keep a tensor where it lies, if kernels can read it there."""
        if argument.kind == "dropped":
            return tensor
        fits = argument.frozen and tensor.permute(list(argument.order)).is_contiguous()
        keep = self._borrow if fits and self._executable.target == "cpu" else self._own
        return keep(argument, tensor)

    def _find_missing(self, tensors: Collection[str]) -> list[str]:
        needed = (path for path, each in self._arguments.items() if each.kind != "dropped")
        return [path for path in needed if path not in tensors]

    def _find_lacking(self) -> list[str]:
        return self._find_missing(self._released.union(self.tensors))

    def _has_values(self) -> bool:
        return not self._find_lacking()

    def _expect_values(self) -> None:
        if missing := self._find_lacking():
            rest = f"and {len(missing) - 1} more tensors have" if missing[1:] else "has"
            raise GraftError(
                f"{missing[0]} {rest} no value: pass weights to graft.load, or call load_weights"
            )

    def _instantiate(
        self,
        name: str,
        tensors: Mapping[str, torch.Tensor],
        packed: PackedWeights | None,
        sibling: Instance | None,
    ) -> tuple[Instance, list[Any]]:
        values = [
            None if each.origin == "argument" else tensors.get(each.paths[0])
            for each in self.entries[name].signature.arguments
        ]
        instance = Instance(self.entries[name], values, self.device, sibling=sibling, packed=packed)
        return instance, values

    def _instantiate_early(
        self, tensors: Mapping[str, torch.Tensor], packed: PackedWeights | None
    ) -> _Instances:
        """So a delegate that fails leaves the program as it was, and no weight is held twice."""
        is_wanted = packed or self._transient or any(x.delegates for x in self.entries.values())
        present = self._transient.union(tensors) if packed else tensors
        if is_wanted and self._can_run and not self._find_missing(present):
            # A program for another machine can still be saved. Its first call says what is wrong.
            with contextlib.suppress(DeviceError):
                instances: _Instances = {}
                for name in self.entries:
                    instances[name] = self._instantiate(name, tensors, packed, _get_last(instances))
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

    def take(self, given: Mapping[str, torch.Tensor], packed: PackedWeights | None = None) -> None:
        """Replace some tensors with copies of those given, leaving out any that has no data.

        `packed` stands for the weights that only the initializer reads.
        """
        with self._holding():
            replaced = self._transient if packed else set()
            tensors = {path: each for path, each in self.tensors.items() if path not in replaced}
            buffers = dict(self._buffers)
            for path, tensor in given.items():
                argument = self._arguments[path]
                if not _torch.has_data(tensor):
                    continue
                if path in self._written and argument.kind == "tensor":
                    initial = compact(tensor.detach().to(_dtypes.BY_MLIR_NAME[argument.dtype]))
                    buffers[path] = Buffer(initial, argument, self.device)
                    tensors[path] = buffers[path].tensor
                elif path in self._transient:
                    tensors[path] = self._borrow(argument, tensor)
                else:
                    keep = self._map if packed and packed.borrows else self._own
                    tensors[path] = keep(argument, tensor)
            instances = self._instantiate_early(tensors, packed)
            self._release(instances)
            for path in self._transient & tensors.keys():
                borrowed = tensors.pop(path)
                if not instances:
                    tensors[path] = self._own(self._arguments[path], borrowed)
            self.tensors, self._buffers, self._instances = tensors, buffers, instances
            self._packed, self._donor = packed, None

    def load(self, weights: Weights) -> None:
        """Take all that a checkpoint or saved weights have, or nothing."""
        lacking = {path: self._arguments[path] for path in self._find_lacking()}
        given, packed = read_weights(weights, lacking), None
        if has_packed(given):
            # A file's pages are read-only, and a Python delegate may change what it owns.
            delegates = (x for each in self.entries.values() for x in each.delegates)
            is_file = isinstance(weights, str | os.PathLike)
            borrows = is_file and not any(isinstance(each, Delegate) for each in delegates)
            with self._holding():
                packed = PackedWeights(self._executable, given, borrows=borrows)
        replaced = self._transient if packed else ()
        self.take(match_weights(self._executable, given, lacking, replaced), packed)

    def prepare(self, name: str) -> tuple[Instance, list[Any]]:
        """Return an entry point's instance, and the state in the places of its arguments."""
        if name not in self._instances:
            self._expect_values()
            sibling = self._donor or _get_last(self._instances)
            self._instances[name] = self._instantiate(name, self.tensors, self._packed, sibling)
        return self._instances[name]

    def _prepare_all(self) -> bool:
        """Tell whether this machine can run the program."""
        if self._can_run:
            with contextlib.suppress(DeviceError):
                for name in self.entries:
                    self.prepare(name)
                return True
        return False

    @contextlib.contextmanager
    def _holding(self) -> Iterator[None]:
        with _torch.outside_fake_mode(), torch.inference_mode(False), self.turn.lock:
            yield

    def check(self) -> None:
        """Wait for the GPU, and raise what went wrong there."""
        with self.turn.lock:
            for instance, _ in self._instances.values():
                instance.check()

    def reset(self) -> None:
        """Return what calls write to the value that it was last given."""
        with self.turn.lock:
            for buffer in self._buffers.values():
                buffer.reset()

    def clone(self) -> State:
        """Return a state that shares all that no call writes, and has a copy of the rest."""
        with self._holding():
            is_ready = self._has_values() and self._prepare_all()
            other = State.__new__(State)
            vars(other).update(vars(self))
            other.turn = Turn(threading.RLock)
            other._buffers = {path: buffer.clone() for path, buffer in self._buffers.items()}
            other.tensors = self.tensors | {path: x.tensor for path, x in other._buffers.items()}
            other._instances = {}
            if is_ready:
                other._donor = donor = self._donor or _get_last(self._instances)
                for name in self.entries:
                    other._instances[name] = other._instantiate(
                        name, other.tensors, self._packed, donor
                    )
            return other

    def _collect_packed(self) -> dict[str, torch.Tensor]:
        """Return nothing if the initializer cannot run here, so that the weights are all plain."""
        if self._packed:
            return self._packed.tensors
        if not self._prepare_all():
            return {}
        return collect_packed(self._executable, lambda name: self._instances[name][0])

    def save(self, path: Path) -> None:
        """Write all that the `.graft` file lacks, in the form in which it is held."""
        with self._holding():
            self._expect_values()
            tensors = dict(self._collect_packed())
            embedded = read_embedded(self.entries.values())
            for name, tensor in self.tensors.items():
                argument = self._arguments[name]
                is_wanted = argument.persistent or not (
                    name in embedded or argument.kind == "dropped"
                )
                if is_wanted and tensors.setdefault(argument.keys[0], tensor) is not tensor:
                    raise GraftError(f"cannot save two tensors under one key, '{argument.keys[0]}'")
            write_safetensors(tensors, path)

    def to_dict(self) -> dict[str, torch.Tensor]:
        """Return copies of the tensors that persist or that calls write, by their keys."""
        copies = {}
        with self.turn.lock:
            for path, argument in self._arguments.items():
                if path in self.tensors and (argument.persistent or path in self._written):
                    copies.update(dict.fromkeys(argument.keys, self.tensors[path].clone()))
                elif self._instances and path in self._transient and path in self._recipes:
                    name, recipe = self._recipes[path]
                    tensor = self._instances[name][0].unpack(recipe)
                    copies.update(dict.fromkeys(argument.keys, tensor))
        return copies


def _reopen(artifact: bytes, delegates: Any, device: torch.device) -> State:
    return State(Executable(artifact, delegates=delegates), device)
