"""Checks the arguments of a call to one entry point, and puts them in order."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from graft._program import _calls
from graft._program._calls import CallShape
from graft._runtime._executable import Argument, Executable
from graft._support import _dtypes, _syntax
from graft._support._errors import ArgumentError

_MAX_BRANCHES_NAMED = 3


def _is_same_constant(given: Any, traced: Any) -> bool:
    if type(given) is not type(traced):
        return False
    # NaN is the same as NaN here, and zero is not the same as minus zero.
    return repr(given) == repr(traced) if isinstance(given, float) else bool(given == traced)


def _find_changes(argument: Argument, given: Any) -> Sequence[str]:
    """Return the properties of a refused argument that may differ from the traced ones."""
    if argument.kind != "tensor" or not isinstance(given, torch.Tensor):
        return ["value"]
    changes = ["dtype"] if _dtypes.MLIR_NAMES.get(given.dtype) != argument.dtype else []
    return (
        [*changes, "rank", "shape"] if given.ndim != len(argument.sizes) else changes or ["shape"]
    )


class Entry:
    """How one entry point is called. `objects` are those fixed while tracing, by position."""

    def __init__(
        self, executable: Executable, shape: CallShape, objects: Mapping[int, Any]
    ) -> None:
        self.executable = executable
        self.shape = shape
        self.written = executable.signature.get_written()
        self.written_arguments = [at for at in self.written if shape.sources[at]]
        self._arguments = executable.signature.arguments
        self._objects = objects
        self._passed = [(at, *each) for at, each in enumerate(shape.sources) if each]
        kinds = [argument.kind for argument in self._arguments]
        self._guarded = [(at, leaf) for at, leaf, _ in self._passed if kinds[at] == "guarded"]
        self._sizes = [at for at, _, _ in self._passed if kinds[at] == "size"]

    def _check_guard(self, position: int, given: Any) -> None:
        argument = self._arguments[position]
        traced = _syntax.read_constant(argument.constant, torch.device("cpu"), ())
        original = self._objects.get(position, given)
        # Two functions or modules can look alike and still behave differently.
        is_other = callable(given) and given != original
        if not _calls.is_traceable(given):
            given = _calls.describe_object(given)
        if is_other or not _is_same_constant(given, traced):
            raise ArgumentError(
                f"{argument.paths[0]} is {given!r}, but the program was traced with "
                + (f"another object, {traced!r}" if is_other else repr(traced))
            )

    def _check_size(self, argument: Argument, given: Any, values: list[Any]) -> None:
        for other, tensor in zip(self._arguments, values, strict=True):
            if argument.size in other.sizes and getattr(tensor, "ndim", None) == len(other.sizes):
                dim = other.sizes.index(argument.size)
                if not _is_same_constant(given, tensor.shape[dim]):
                    raise ArgumentError(
                        f"{argument.paths[0]} is {given!r}, but must equal "
                        f"{other.paths[0]}.shape[{dim}], which is {tensor.shape[dim]}"
                    )

    def gather(self, state: list[Any], leaves: list[Any]) -> list[Any]:
        """Return a value for each traced argument."""
        values = list(state)
        for position, leaf in self._guarded:
            self._check_guard(position, leaves[leaf])
        for position, leaf, key in self._passed:
            values[position] = leaves[leaf]
            if key:
                for name in key.split("."):
                    values[position] = getattr(values[position], name, None)
        for position in self._sizes:
            self._check_size(self._arguments[position], values[position], values)
        return values

    def name_branches(self, error: ArgumentError, leaves: list[Any]) -> ArgumentError:
        """Add to a refusal the branches that were decided by what the argument was."""
        for position, leaf, _ in self._passed:
            argument = self._arguments[position]
            if not re.match(rf"{re.escape(argument.paths[0])} (is|has) ", str(error)):
                continue
            changes = _find_changes(argument, leaves[leaf])
            texts = [x for change in changes for kind, x in argument.guards if kind == change and x]
            if named := list(dict.fromkeys(texts))[:_MAX_BRANCHES_NAMED]:
                return ArgumentError(f"{error}; tracing took a branch on {' and on '.join(named)}")
        return error
