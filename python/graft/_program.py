"""A compiled model with its weights and state."""

from __future__ import annotations

import ctypes
import os
import statistics
import threading
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from graft import _calls, _dtypes, _syntax
from graft._calls import CallShape
from graft._errors import GraftError
from graft._executable import Argument, Executable
from graft._instance import Instance, copy_in_layout
from graft._profile import Profile
from graft._report import Report, make_report
from graft._weights import Weights, match_weights

_PROFILED_CALLS = 7


def _is_same_constant(given: Any, traced: Any) -> bool:
    if type(given) is not type(traced):
        return False
    # NaN is the same as NaN here, and zero is not the same as minus zero.
    return repr(given) == repr(traced) if isinstance(given, float) else bool(given == traced)


class Program:
    """What `graft.compile` and `graft.load` return. Call it as you would the model.

    It owns its weights and state, so it neither sees nor changes the model's. Its results carry
    no gradient.
    """

    def __init__(
        self,
        executable: Executable,
        call_shape: CallShape,
        state: Mapping[int, torch.Tensor],
        objects: Mapping[int, Any],
        device: torch.device,
    ) -> None:
        self._executable = executable
        self._arguments = executable.signature.arguments
        self._shape = call_shape
        self._objects = objects
        self._device = self._choose_device(device)
        self._passed = [(at, *each) for at, each in enumerate(call_shape.sources) if each]
        self._written = executable.signature.get_written()
        self._written_arguments = [at for at in self._written if call_shape.sources[at]]
        self._turn = threading.Lock()
        self._state: list[Any] = [None] * len(self._arguments)
        self._instance: Instance | None = None
        self._take(state)

    def _choose_device(self, traced: torch.device) -> torch.device:
        """Without a GPU the state waits on the CPU, and the first call says what is missing."""
        if self._executable.target != "cuda" or not torch.cuda.is_available():
            return torch.device("cpu")
        return (
            traced if traced.type == "cuda" else torch.device("cuda", torch.cuda.current_device())
        )

    def _own(self, argument: Argument, tensor: torch.Tensor) -> torch.Tensor | None:
        if tensor.is_meta:
            return None
        if argument.kind != "tensor":
            return tensor.detach().clone()
        tensor = tensor.to(_dtypes.BY_MLIR_NAME[argument.dtype])
        return copy_in_layout(tensor, argument, self._device)

    def _take(self, tensors: Mapping[int, torch.Tensor]) -> None:
        with torch.inference_mode(False):
            copies = {at: self._own(self._arguments[at], each) for at, each in tensors.items()}
        with self._turn:
            state = [copies.get(at, old) for at, old in enumerate(self._state)]
            # Delegates prepare at once, so that one which fails leaves the program as it was.
            can_run = self._executable.target != "cuda" or self._device.type == "cuda"
            is_ready = self._executable.delegates and can_run and not self._find_missing(state)
            self._instance = self._instantiate(state) if is_ready else None
            self._state = state

    def _find_missing(self, state: list[Any]) -> list[str]:
        return [
            each.paths[0]
            for each, value in zip(self._arguments, state, strict=True)
            if each.origin != "argument" and each.kind != "dropped" and value is None
        ]

    def _instantiate(self, state: list[Any]) -> Instance:
        if missing := self._find_missing(state):
            raise GraftError(
                f"{missing[0]} and {len(missing) - 1} more tensors have no value: pass weights to "
                "graft.load, or call load_weights"
            )
        return Instance(self._executable, state, self._device, guarded=False)

    def _prepare(self) -> tuple[Instance, list[Any]]:
        with self._turn:
            if self._instance is None:
                self._instance = self._instantiate(self._state)
            return self._instance, self._state

    def _check_guard(self, position: int, given: Any) -> None:
        argument = self._arguments[position]
        traced = _syntax.read_constant(argument.constant, self._device, ())
        original = self._objects.get(position, given)
        # Two functions or modules can look alike and still behave differently.
        is_other = callable(given) and given != original
        if not _calls.is_traceable(given):
            given = _calls.describe_object(given)
        if is_other or not _is_same_constant(given, traced):
            raise GraftError(
                f"{argument.paths[0]} is {given!r}, but the program was traced with "
                + (f"another object, {traced!r}" if is_other else repr(traced))
            )

    def _check_size(self, argument: Argument, given: Any, values: list[Any]) -> None:
        for other, tensor in zip(self._arguments, values, strict=True):
            if argument.size in other.sizes and getattr(tensor, "ndim", None) == len(other.sizes):
                dim = other.sizes.index(argument.size)
                if not _is_same_constant(given, tensor.shape[dim]):
                    raise GraftError(
                        f"{argument.paths[0]} is {given!r}, but must equal "
                        f"{other.paths[0]}.shape[{dim}], which is {tensor.shape[dim]}"
                    )

    def _gather(self, state: list[Any], leaves: list[Any]) -> list[Any]:
        values = list(state)
        for position, leaf, key in self._passed:
            values[position] = leaves[leaf]
            if self._arguments[position].kind == "guarded":
                self._check_guard(position, leaves[leaf])
            for name in key.split(".") if key else ():
                values[position] = getattr(values[position], name, None)
        for position, _, _ in self._passed:
            if self._arguments[position].kind == "size":
                self._check_size(self._arguments[position], values[position], values)
        return values

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        leaves = self._shape.flatten(args, kwargs)
        instance, state = self._prepare()
        values = self._gather(state, leaves)
        results = instance.run(values)
        for position in self._written_arguments:
            torch.autograd.graph.increment_version(values[position])
        structure = self._shape.results
        return structure.unflatten(results[: structure.num_leaves])

    def profile(self, /, *args: Any, **kwargs: Any) -> Profile:
        """Time each step of a call, as a median of several. State and arguments stay unchanged."""
        leaves = self._shape.flatten(args, kwargs)
        instance, state = self._prepare()
        values = self._gather(state, leaves)
        steps, runs = self._executable.signature.steps, []
        written = [values[at].detach() for at in self._written if torch.is_tensor(values[at])]
        before = [tensor.clone() for tensor in written]
        for _ in range(_PROFILED_CALLS):
            runs.append((ctypes.c_double * len(steps))())
            try:
                instance.run(values, seconds=runs[-1])
            finally:
                for tensor, contents in zip(written, before, strict=True):
                    tensor.data.copy_(contents)
        return Profile(steps, [statistics.median(times) for times in zip(*runs, strict=True)])

    def check(self) -> None:
        """Wait for the GPU, and raise an index error that the last call met there."""
        if self._instance is not None:
            self._instance.check()

    def explain(self) -> Report:
        """Return what was compiled, what PyTorch runs, and why."""
        return make_report(self._executable)

    def state_dict(self) -> dict[str, torch.Tensor]:
        """Return copies of the weights, and of the buffers that persist or that calls write."""
        tensors = {}
        for position, (argument, value) in enumerate(
            zip(self._arguments, self._state, strict=True)
        ):
            if value is not None and (argument.persistent or position in self._written):
                tensors.update(dict.fromkeys(argument.keys, value.clone()))
        return tensors

    def load_weights(self, weights: Weights) -> None:
        """Replace the state from a module, a state dict or a safetensors file, all or nothing."""
        self._take(match_weights(self._arguments, self._written, weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the program, without its weights, to a `.graft` file."""
        if self._executable.opaque or self._executable.signature.frontend is None:
            raise GraftError(
                "the program refers to Python objects that cannot be saved: a higher-order "
                "operator, or a container class that has no serialized_type_name in pytree"
            )
        partial = Path(path).with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(self._executable.artifact)
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise GraftError(f"cannot write '{path}': {error.strerror}") from error
