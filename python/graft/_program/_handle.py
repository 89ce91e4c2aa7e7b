"""What the `Program` objects of one file's entry points have in common."""

from __future__ import annotations

import copy
import itertools
import uuid
import weakref
from collections.abc import Mapping
from typing import Any

import torch

from graft._program._calls import CallShape
from graft._program._entry import Entry
from graft._program._state import State
from graft._runtime._executable import Signature
from graft._support import _torch
from graft._support._errors import GraftError

_numbers = itertools.count()
_handles: weakref.WeakValueDictionary[int, Handle] = weakref.WeakValueDictionary()
_families: weakref.WeakValueDictionary[str, Family] = weakref.WeakValueDictionary()


class Family:
    """How a program and its clones are called. A graph of PyTorch's knows it by its `name`."""

    def __init__(self, entries: Mapping[str, Entry], device: torch.device) -> None:
        self.entries = entries
        self.device = device
        # No other process has it, so none can take a cached graph for its own.
        self.name = uuid.uuid4().hex
        _families[self.name] = self

    def get_variants(self, name: str) -> list[Entry]:
        """Return an entry point, and then its variants for other sizes."""
        return [each for key, each in self.entries.items() if name in (key, key.split(".")[0])]

    def expect_storable(self) -> None:
        """Refuse a program that only this process can run."""
        entries = self.entries.values()
        if any(each.executable.opaque or each.shape.to_json() is None for each in entries):
            raise GraftError(
                "the program refers to Python objects that cannot be saved: a higher-order "
                "operator, or a container class that has no serialized_type_name in pytree"
            )


class Handle:
    """A state, and how it is called. A graph of PyTorch's takes its `token` as an input."""

    def __init__(self, state: State, family: Family) -> None:
        self.state = state
        self.family = family
        number = next(_numbers)
        with _torch.outside_fake_mode(), torch.inference_mode(False):
            self.token = torch.tensor([number], device="cpu")
        _handles[number] = self

    def __deepcopy__(self, memo: dict[int, Any]) -> Handle:
        return Handle(copy.deepcopy(self.state, memo), self.family)

    def __reduce__(self) -> tuple[Any, ...]:
        self.family.expect_storable()
        return open_handle, (self.state,)


def _read_shape(signature: Signature) -> CallShape:
    if signature.frontend:
        return CallShape.from_json(signature.frontend)
    return CallShape.from_signature(signature)


def open_handle(state: State) -> Handle:
    """Learn from a stored program how it is called."""
    entries = {name: Entry(x, _read_shape(x.signature), {}) for name, x in state.entries.items()}
    return Handle(state, Family(entries, state.device))


def find_handle(token: torch.Tensor) -> Handle:
    """Return the handle whose token this is."""
    return _handles[int(token)]


def find_family(name: str) -> Family:
    """Return the family of a handle that is alive."""
    return _families[name]
