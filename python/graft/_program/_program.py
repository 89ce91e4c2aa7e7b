"""A compiled model with its weights and state."""

from __future__ import annotations

import ctypes
import os
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn, TypeVar

import torch

from graft._program._entry import Entry
from graft._program._state import State
from graft._program._weights import Weights
from graft._reports._profile import Profile
from graft._reports._report import Report, make_report
from graft._runtime._instance import Instance
from graft._support import _files
from graft._support._errors import ArgumentError, GraftError

T = TypeVar("T")
_PROFILED_CALLS = 7


def _call(entry: Entry, instance: Instance, values: list[Any]) -> Any:
    results = instance.run(values)
    for position in entry.written_arguments:
        torch.autograd.graph.increment_version(values[position])
    return entry.shape.unflatten(results)


def _profile(entry: Entry, instance: Instance, values: list[Any]) -> Profile:
    steps, runs = entry.executable.signature.steps, []
    written = [values[at].detach() for at in entry.written if torch.is_tensor(values[at])]
    before = [tensor.clone() for tensor in written]
    for _ in range(_PROFILED_CALLS):
        runs.append((ctypes.c_double * len(steps))())
        try:
            instance.run(values, seconds=runs[-1])
        finally:
            for tensor, contents in zip(written, before, strict=True):
                tensor.data.copy_(contents)
    return Profile(steps, [statistics.median(times) for times in zip(*runs, strict=True)])


class Program:
    """What `graft.compile` and `graft.load` return. Call it as you would the model.

    It owns its weights and state, so it neither sees nor changes the model's. Its results carry
    no gradient.
    """

    def __init__(self, state: State, entries: Mapping[str, Entry], name: str) -> None:
        self._state = state
        self._entries = entries
        self._entry = entries[name]
        self._variants = [each for key, each in entries.items() if name in (key, key.split(".")[0])]

    def __getitem__(self, name: str) -> Program:
        """Return the program that calls another entry point, on the same weights and state."""
        if name not in self:
            raise GraftError(f"the program has no entry point {name!r}, only {', '.join(self)}")
        return Program(self._state, self._entries, name)

    def __iter__(self) -> Iterator[str]:
        """Yield the names of the entry points."""
        return (name for name in self._entries if "." not in name)

    def __reduce__(self) -> NoReturn:
        raise GraftError(
            "a Program cannot be pickled or copied: save it, and give graft.load the file and "
            "its weights"
        )

    def _dispatch(self, action: Callable[[Entry, Instance, list[Any]], T], leaves: list[Any]) -> T:
        """Act on the first variant that takes the arguments, which it checks before all else."""
        refusals = {}
        with self._state.turn.lock:
            for entry in self._variants:
                instance, state = self._state.prepare(entry.executable.name)
                try:
                    result = action(entry, instance, entry.gather(state, leaves))
                except ArgumentError as error:
                    refusals[entry] = error
                    continue
                if refusals:
                    self._variants.sort(key=lambda each: each is not entry)
                return result
        raise self._entry.name_branches(refusals[self._entry], leaves) from None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._dispatch(_call, self._entry.shape.flatten(args, kwargs))

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Time each step of a call, as a median of several. State and arguments stay unchanged."""
        return self._dispatch(_profile, self._entry.shape.flatten(args, kwargs))

    def check(self) -> None:
        """Wait for the GPU, and raise an index error that the last call met there."""
        self._state.check()

    def explain(self) -> Report:
        """Return what was compiled, what PyTorch runs, and why."""
        return make_report(self._entry.executable)

    def state_dict(self) -> dict[str, torch.Tensor]:
        """Return copies of the weights, and of the buffers that persist or that calls write."""
        return self._state.to_dict()

    def load_weights(self, weights: Weights) -> None:
        """Replace the state from a module, a state dict or safetensors files, all or nothing."""
        self._state.load(weights)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program, without its weights, to a `.graft` file."""
        entries = self._entries.values()
        if any(each.executable.opaque or each.shape.to_json() is None for each in entries):
            raise GraftError(
                "the program refers to Python objects that cannot be saved: a higher-order "
                "operator, or a container class that has no serialized_type_name in pytree"
            )
        _files.replace(path, lambda file: file.write_bytes(self._entry.executable.artifact))
