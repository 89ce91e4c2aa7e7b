"""Notices and undoes changes to the Python objects that a model can reach."""

from __future__ import annotations

import collections
import gc
import logging
import types
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn

_CONTAINERS = (dict, list, tuple, set, collections.deque, types.CellType)
_OPAQUE = (type, types.ModuleType, types.FunctionType, torch.Tensor, logging.Logger)


def _read(container: Any) -> list[tuple[Any, Any]]:
    """Return the keys and values. Python and dynamo keep their own things under dunder names."""
    if isinstance(container, dict):
        return [(key, x) for key, x in container.items() if not str(key).startswith("__")]
    if isinstance(container, types.CellType):
        try:
            return [(None, container.cell_contents)]
        except ValueError:
            return []
    return list(enumerate(container))


def _write(container: Any, items: list[tuple[Any, Any]]) -> None:
    if isinstance(container, dict):
        for key in dict(_read(container)).keys() - dict(items).keys():
            del container[key]
        for key, value in items:
            container[key] = value
    elif isinstance(container, types.CellType):
        if items:
            container.cell_contents = items[0][1]
    else:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(x for _, x in items)


def _is_same(old: Any, new: Any) -> bool:
    return old is new or (
        type(old) is type(new) and isinstance(old, int | float | str) and old == new
    )


def _find_cells(frame: types.FrameType) -> dict[str, types.CellType]:
    """A frame shows the values of its closure, but only its function has the cells."""
    code, values = frame.f_code, frame.f_locals
    for function in gc.get_referrers(code) if code.co_freevars else ():
        if isinstance(function, types.FunctionType) and function.__code__ is code:
            cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
            if all(x is values.get(name) for name in cells for _, x in _read(cells[name])):
                return cells
    return {}


def _get_global_names(code: types.CodeType, scope: dict[str, Any]) -> set[str]:
    """Return the names that a function uses, and those of the functions that it names."""
    names, codes = set[str](), [code]
    for each in codes:
        codes += [inner for inner in each.co_consts if isinstance(inner, types.CodeType)]
        for name in set(each.co_names) - names:
            names.add(name)
            if getattr(scope.get(name), "__globals__", None) is scope:
                codes.append(scope[name].__code__)
    return names


class Snapshot:
    """What each container held when it was first watched."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}
        self._codes: set[types.CodeType] = set()
        # Each has a format for the name of an element.
        self._watched: list[tuple[str, Any, list[tuple[Any, Any]]]] = []

    def _visit(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, _CONTAINERS):
            form = "%s" if isinstance(value, types.CellType) else "[%r]"
            items = _read(value)
            self._watched += [] if isinstance(value, tuple) else [(name, value, items)]
            yield from ((name if key is None else name + form % (key,), x) for key, x in items)
        if not isinstance(value, _OPAQUE) and type(getattr(value, "__dict__", None)) is dict:
            self._watched.append((f"{name}.", vars(value), _read(vars(value))))
            for key, member in _read(vars(value)):
                if isinstance(value, nn.Module) and key == "_modules":
                    self._watched.append((f"{name}.", member, _read(member)))
                    yield from ((f"{name}.{label}", inner) for label, inner in member.items())
                # A buffer that is bound anew counts as written.
                elif not (isinstance(value, nn.Module) and key == "_buffers"):
                    yield f"{name}.{key}", member

    def watch(self, name: str, root: Any) -> None:
        """Watch the containers and attributes that an object leads to."""
        found = [(name, root)]
        for label, value in found:
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                found += self._visit(label, value)

    def watch_frames(self, frames: Sequence[types.FrameType]) -> None:
        """Watch the globals and closures of the functions under way, innermost first."""
        for depth, frame in enumerate(frames):
            code, scope = frame.f_code, frame.f_globals
            if code in self._codes:
                continue
            self._codes.add(code)
            if id(scope) not in self._seen:
                self._seen[id(scope)] = scope
                self._watched.append(("", scope, _read(scope)))
            for name in sorted(_get_global_names(code, scope).intersection(scope)):
                self.watch(name, scope[name])
            # A variable of an enclosing function that is still running ends with the call.
            local = {name for outer in frames[depth + 1 :] for name in outer.f_code.co_cellvars}
            for name, cell in _find_cells(frame).items():
                if name not in local:
                    self.watch(name, cell)

    def restore(self) -> list[str]:
        """Undo every change, and return the names of what had changed."""
        changed = []
        for name, container, before in self._watched:
            old, new = dict(before), dict(_read(container))
            if isinstance(container, set):
                old, new = ({id(x): x for x in each.values()} for each in (old, new))
            keys = [
                key
                for key in old | new
                if key not in old or key not in new or not _is_same(old[key], new[key])
            ]
            if keys:
                changed.append(f"{name}{keys[0]}" if name[-1:] in ("", ".") else name)
                _write(container, before)
        return changed
