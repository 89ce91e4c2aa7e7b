"""Finds the paths by which Python reaches modules and tensors."""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, Literal

import torch
from torch import nn

Step = tuple[Literal["attribute", "index", "key"], str | int]

_SEQUENCES = (nn.Sequential, nn.ModuleList, nn.ParameterList)
_MAPPINGS = (nn.ModuleDict, nn.ParameterDict)


def _quote(name: object) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", str(name)) + "'"


def _spell(name: object) -> str:
    return str(name) if re.fullmatch(r"[A-Za-z_]\w*", str(name), re.ASCII) else _quote(name)


@dataclasses.dataclass(frozen=True)
class Path:
    """A root and the steps from it. `str` gives the form that `#graft.path` reads."""

    root: str
    steps: tuple[Step, ...] = ()

    def attribute(self, name: str) -> Path:
        """Return the path of an attribute."""
        return Path(self.root, (*self.steps, ("attribute", name)))

    def item(self, key: object) -> Path:
        """Return the path of an element of a list or a dict."""
        step: Step = ("index", key) if type(key) is int else ("key", str(key))
        return Path(self.root, (*self.steps, step))

    def member(self, owner: object, name: str) -> Path:
        """Return the path of a submodule, parameter or buffer as a user would write it.

        `owner` is None if only the name is known.
        """
        if isinstance(owner, _MAPPINGS) and name in owner:
            return self.item(name)
        if re.fullmatch(r"0|[1-9][0-9]*", name):
            position = int(name)
            if owner is None or (
                isinstance(owner, _SEQUENCES)
                and position < len(owner)
                and owner[position] is getattr(owner, name)
            ):
                return self.item(position)
        # A name that cannot be an attribute most likely is a dictionary's key.
        return self.attribute(name) if owner is not None or name.isidentifier() else self.item(name)

    def follow(self, owner: object, key: str) -> Path:
        """Return the path of the member that a state-dict key names."""
        path = self
        for name in key.split(".") if key else ():
            path, owner = path.member(owner, name), getattr(owner, name, None)
        return path

    def __str__(self) -> str:
        text = _spell(self.root)
        for kind, label in self.steps:
            if kind == "attribute":
                text += "." + _spell(label)
            else:
                text += f"[{label if kind == 'index' else _quote(label)}]"
        return text


def _walk_containers(
    path: Path, value: Any, depth: int, kind: type = torch.Tensor
) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, kind):
        yield path, value
    elif depth and isinstance(value, dict | list | tuple):
        for key, element in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str | int):
                yield from _walk_containers(path.item(key), element, depth - 1, kind)


def find_tensors(root: Path, module: nn.Module) -> dict[int, list[Path]]:
    """Map the id of each tensor that a module holds to its paths.

    A parameter or a buffer has every path under which it is registered. Any other tensor has
    the first at which it is found among plain attributes, lists and dicts.
    """
    found: dict[int, list[Path]] = {}
    for key, tensor in (
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    ):
        found.setdefault(id(tensor), []).append(root.follow(module, key))
    for key, inner in module.named_modules():
        owner = root.follow(module, key)
        for name, value in vars(inner).items():
            for path, tensor in _walk_containers(owner.attribute(name), value, depth=4):
                found.setdefault(id(tensor), [path])
    return found


def _get_free_variables(function: Callable[..., Any]) -> dict[str, Any]:
    function = inspect.unwrap(function)
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        return {}
    try:
        variables = inspect.getclosurevars(function)
    except ValueError:  # A cell is still empty.
        return {}
    return {**variables.globals, **variables.nonlocals}


def find_free_tensors(
    function: Callable[..., Any], taken: Collection[str]
) -> dict[int, list[Path]]:
    """Likewise for a function's globals and closure, but for variables with a name in `taken`."""
    return {
        id(tensor): [path]
        for name, value in _get_free_variables(function).items()
        if name not in taken
        for path, tensor in _walk_containers(Path(name), value, depth=4)
    }


def _get_members(module: nn.Module) -> set[int]:
    return set(map(id, (*module.modules(), *module.parameters(), *module.buffers())))


def find_free_modules(
    function: Callable[..., Any], taken: Collection[str], known: Collection[nn.Module]
) -> dict[Path, nn.Module]:
    """Return the modules in a function's globals and closure, the largest first.

    None shares anything with another, or with one that is `known`.
    """
    candidates = [
        (path, module, _get_members(module))
        for name, value in _get_free_variables(function).items()
        if name not in taken
        for path, module in _walk_containers(Path(name), value, 4, nn.Module)
    ]
    found, members = {}, set[int]().union(*map(_get_members, known))
    for path, module, own in sorted(candidates, key=lambda each: -len(each[2])):
        if members.isdisjoint(own):
            found[path] = module
            members |= own
    return found
