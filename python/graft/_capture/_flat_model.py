"""The module that export is given in place of the user's."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import nn

from graft._capture._argument_guards import BranchFinder
from graft._capture._branches._decisions import Decisions
from graft._capture._export import Root
from graft._capture._weightless import OnCpu
from graft._importer._recurrences import KeepingRecurrences
from graft._program import _calls
from graft._support import _torch
from graft._support._errors import GraftError

_ADVICE = "which a Program cannot repeat; use torch.compile"


def _get_attributes(root: nn.Module) -> dict[str, Any]:
    """Return the plain attributes that hold tensors or numbers, by name."""
    return {
        f"{key}.{name}": value
        for key, module in root.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, torch.Tensor | int | float)
    }


def get_owner(model: Callable[..., Any]) -> nn.Module | None:
    """Return the module that is traced, or whose method is."""
    owner = model.__self__ if inspect.ismethod(model) else model
    return owner if isinstance(owner, nn.Module) else None


class FlatModel(nn.Module):
    """Gives export only the leaves that it can take, and sees the effects that export drops.

    It takes one path, and returns the model's result and the condition of each branch.
    """

    def __init__(
        self,
        model: Callable[..., Any],
        named: dict[str, Any],
        positional: int,
        decisions: Decisions,
        roots: Iterable[Root],
    ) -> None:
        super().__init__()
        leaves, self.structure = _torch.flatten(named)
        self.model = get_owner(model)
        self.call = functools.partial(model)
        self.decisions = decisions
        self.finder = BranchFinder(_calls.get_leaf_paths(named))
        self.positional = positional
        self.count = len(leaves)
        self.fixed = {at: leaf for at, leaf in enumerate(leaves) if not _calls.is_traceable(leaf)}
        for root in roots:
            self.add_module(root.prefix, root.module)
        # Export puts back the attributes that a module had, so this must not be one.
        changed: set[str] = set()
        self.get_changed: Callable[[], set[str]] = lambda: changed

    def _get_callee(self) -> Callable[..., Any]:
        """Reach a module by its attribute, or export loses the paths of shared modules."""
        if self.model is None:
            return self.call
        if inspect.ismethod(self.call.func):
            return functools.partial(self.call.func.__func__, self.model)
        return self.model

    def forward(self, traced: list[Any]) -> Any:
        rest = iter(traced)
        leaves = [self.fixed[at] if at in self.fixed else next(rest) for at in range(self.count)]
        named = self.structure.unflatten(leaves)
        buffers = dict(self.named_buffers(remove_duplicate=False))
        attributes = _get_attributes(self)

        items = list(named.items())
        args = [value for _, value in items[: self.positional]]
        result, state = (
            None,
            {"model": self.call.func if self.model is None else self.model, **named},
        )
        with (
            _torch.running_model(),
            OnCpu(),
            KeepingRecurrences(),
            self.decisions.steering(state),
            self.finder.watching(leaves),
        ):
            result = self._get_callee()(*args, **dict(items[self.positional :]))

        after, structure = _torch.flatten(named)
        if structure != self.structure or any(
            a is not b for a, b in zip(after, leaves, strict=True)
        ):
            raise GraftError(f"the model changes a list or dict among its arguments, {_ADVICE}")
        now = _get_attributes(self)
        self.get_changed().update(
            name
            for name, old in attributes.items()
            if now.get(name) is not old and (torch.is_tensor(old) or now.get(name) != old)
        )
        _torch.register_dataclasses(result)
        return self._write_rebound_buffers(buffers, result), self.decisions.conditions

    def _write_rebound_buffers(self, before: dict[str, torch.Tensor], result: Any) -> Any:
        """Turn `self.b = new` into a write of the buffer, as late as it can be."""
        now = dict(self.named_buffers(remove_duplicate=False))
        rebound = {name: now.get(name) for name, old in before.items() if now.get(name) is not old}
        if not rebound:
            return result
        copies = {}
        for name, new in rebound.items():
            old = before[name]
            is_tied = sum(each is old for each in before.values()) > 1
            if new is None or is_tied or (new.shape, new.dtype) != (old.shape, old.dtype):
                raise GraftError(
                    f"the model unties {name}, or gives it another shape or type, {_ADVICE}"
                )
            copies[name] = new.clone()
        stale = {_torch.get_storage_id(before[name]) for name in rebound}
        leaves, structure = _torch.flatten(result)
        leaves = [
            leaf.clone() if torch.is_tensor(leaf) and _torch.get_storage_id(leaf) in stale else leaf
            for leaf in leaves
        ]
        for name, copy in copies.items():
            owner, _, member = name.rpartition(".")
            with torch.no_grad():
                before[name].copy_(copy)
            _torch.set_buffer(self.get_submodule(owner), member, before[name])
        return structure.unflatten(leaves)

    def check_python_state(self, lifted: Iterable[Any]) -> None:
        """After export, refuse a model that replaces a plain tensor attribute which it reads."""
        read, attributes = set(map(id, lifted)), _get_attributes(self)
        for name in sorted(self.get_changed()):
            if id(attributes.get(name)) in read:
                raise GraftError(
                    f"the model replaces {name}, {_ADVICE}, or register it as a buffer"
                )
            if not torch.is_tensor(attributes.get(name)):
                message = f"the model changes {name}, but a Program keeps the value that it traced"
                warnings.warn(message, stacklevel=2)
