"""Takes a call to whichever variant of an entry point accepts it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

from graft._program._entry import Entry
from graft._program._state import State
from graft._runtime._instance import Instance
from graft._support._errors import ArgumentError

T = TypeVar("T")


def _call(entry: Entry, instance: Instance, values: list[Any]) -> Any:
    results = instance.run(values)
    for position in entry.written_arguments:
        torch.autograd.graph.increment_version(values[position])
    return entry.shape.unflatten(results)


class Dispatcher:
    """`variants` starts with the entry point itself. The last to accept a call is tried first."""

    def __init__(self, state: State, variants: list[Entry]) -> None:
        self._state = state
        self._entry = variants[0]
        self._variants = variants

    def act(self, action: Callable[[Entry, Instance, list[Any]], T], leaves: list[Any]) -> T:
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

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Return the results as the model nests them."""
        return self.act(_call, self._entry.shape.flatten(args, kwargs))
