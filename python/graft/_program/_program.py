"""A compiled model with its weights and state."""

from __future__ import annotations

import ctypes
import os
import statistics
from collections.abc import Iterator
from typing import Any

import torch

from graft._program._dispatch import Dispatcher
from graft._program._entry import Entry
from graft._program._handle import Handle
from graft._program._weights import Weights
from graft._reports._profile import Profile
from graft._reports._report import Report, make_report
from graft._runtime._instance import Instance
from graft._support import _files
from graft._support._errors import GraftError

_PROFILED_CALLS = 7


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

    def __init__(self, handle: Handle, name: str) -> None:
        self._handle = handle
        self._name = name
        self._state = handle.state
        self._entry = handle.family.entries[name]
        self._dispatcher = Dispatcher(handle.state, handle.family.get_variants(name))

    def __getitem__(self, name: str) -> Program:
        """Return the program that calls another entry point, on the same weights and state."""
        if not isinstance(name, str) or "." in name or name not in self._handle.family.entries:
            raise GraftError(f"the program has no entry point {name!r}, only {', '.join(self)}")
        return Program(self._handle, name)

    def __iter__(self) -> Iterator[str]:
        """Yield the names of the entry points."""
        return (name for name in self._handle.family.entries if "." not in name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self._handle, self._name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            # Importing this imports Dynamo, which takes seconds.
            from graft._program._operators import call

            return call(self._handle, self._name, args, kwargs)
        return self._dispatcher.call(args, kwargs)

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Time each step of a call, as a median of several. State and arguments stay unchanged."""
        return self._dispatcher.act(_profile, self._entry.shape.flatten(args, kwargs))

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

    def reset(self) -> None:
        """Return the buffers that calls write to the values that they had at loading."""
        if torch.compiler.is_dynamo_compiling():
            from graft._program._operators import reset

            reset(self._handle)
        else:
            self._state.reset()

    def clone(self) -> Program:
        """Return a program that shares the weights, and has its own copy of what calls write.

        The two can run at the same time.
        """
        return Program(Handle(self._state.clone(), self._handle.family), self._name)

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        """Write the weights as they are held, packed or quantized, to a safetensors file.

        Only this program, or the file that `save` writes for it, can load them.
        """
        _files.replace(path, self._state.save)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program, without its weights, to a `.graft` file."""
        self._handle.family.expect_storable()
        _files.replace(path, lambda file: file.write_bytes(self._entry.executable.artifact))
