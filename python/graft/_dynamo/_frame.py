"""Turns the sources that dynamo records into origins and scopes."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import re
from typing import Any

import torch
from torch import fx, nn

from graft._importer._trace import Kind, Origin, Scope
from graft._support import _torch
from graft._support._paths import Path, find_tensors

_REGISTRIES = ("_modules", "_parameters", "_buffers")
_Access = tuple[bool, Any]


def _parse_accesses(node: ast.expr) -> tuple[str, list[_Access]]:
    """Return the name that an expression starts from, and (is attribute, key) for each step."""
    match node:
        case ast.Name(id=name):
            return name, []
        case (
            ast.Attribute(value=base, attr=key)
            | ast.Call(func=ast.Name(id="getattr"), args=[base, ast.Constant(value=key)])
        ):
            access: _Access = (True, key)
        case (
            ast.Subscript(value=base, slice=index)
            | ast.Call(func=ast.Attribute(attr="__getitem__"), args=[base, index])
        ):
            access = (False, ast.literal_eval(index))
        case ast.Call(func=ast.Attribute(value=base, attr="size"), args=[]):
            access = (True, "shape")
        case ast.Call(func=ast.Name(id="___as_tensor"), args=[base]):
            return _parse_accesses(base)
        case _:
            raise ValueError("the expression is no chain of attributes and items")
    root, accesses = _parse_accesses(base)
    return root, [*accesses, access]


def _name_variable(frame: _torch.Frame, source: str) -> tuple[str, dict[str, dict[str, Any]]]:
    """Rewrite a source that starts at a closure's cell, or at another module, as a global."""
    cell = re.match(r"(.*)\.__closure__\[(\d+)\]\.cell_contents", source)
    imported = re.match(r"G\['__import_\w+'\]", source)
    with contextlib.suppress(AttributeError, LookupError, NameError, SyntaxError, ValueError):
        if cell:
            function = eval(cell[1], dict(frame.scopes))
            name = function.__code__.co_freevars[int(cell[2])]
            value = function.__closure__[int(cell[2])].cell_contents
            return f"G[{name!r}]{source[cell.end() :]}", {"G": {name: value}}
        if imported:
            module = eval(imported[0], dict(frame.scopes))
            name = module.__name__.rpartition(".")[2]
            return f"G[{name!r}]{source[imported.end() :]}", {"G": {name: module}}
    return source, frame.scopes


def _drop_instance_dicts(accesses: list[_Access]) -> list[_Access]:
    """Write `x.__dict__["a"]` as `x.a`."""
    plain: list[_Access] = []
    for is_attribute, key in accesses:
        if plain and plain[-1] == (True, "__dict__") and not is_attribute:
            plain[-1] = (True, key)
        else:
            plain.append((is_attribute, key))
    return plain


def _take(owner: Any, is_attribute: bool, key: Any) -> Any:
    with contextlib.suppress(AttributeError, LookupError, TypeError):
        return getattr(owner, key) if is_attribute else owner[key]
    return None


def _hides_writes(placeholder: fx.Node, origin: Origin) -> bool:
    """Tell whether PyTorch writes a tensor without raising its version, so it cannot be frozen.

    It does so to an inference tensor, and to the statistics of a norm that trains.
    """
    value = _torch.get_real_input(placeholder)
    if isinstance(value, torch.Tensor) and value.is_inference():
        return True
    users = (getattr(user.target, "__name__", "") for user in placeholder.users)
    return origin.kind != "parameter" and any(re.search("(batch|instance)_norm", x) for x in users)


class Sources:
    """The origin of each input of a graph, and the scopes of its nodes."""

    def __init__(self, module: fx.GraphModule, *, freeze: bool) -> None:
        frame = _torch.inspect_frame(module)
        ties: dict[Path, dict[int, list[Path]]] = {}
        self.origins = [self._resolve(frame, *described, ties) for described in frame.inputs]
        self._trained: set[int] = set()
        # Compiled autograd passes a list, whose elements AOTAutograd numbers as inputs.
        reals = map(_torch.get_real_input, module.graph.find_nodes(op="placeholder"))
        self._takes_list = any(isinstance(each, list) for each in reals)
        for position, node in enumerate(module.graph.find_nodes(op="placeholder")):
            if getattr(_torch.get_real_input(node), "requires_grad", False):
                self._trained.add(position)
            origin = self.origins[position]
            if freeze and origin.kind != "argument" and _hides_writes(node, origin):
                self.origins[position] = Origin("argument", origin.paths[:1], static=True)
        # The inputs that are Python floats, which dynamo passes as tensors.
        self.floats = _torch.find_python_floats(module)
        graphs = (each.graph for each in module.modules() if isinstance(each, fx.GraphModule))
        stacks = (node.meta.get("nn_module_stack", {}) for graph in graphs for node in graph.nodes)
        self._modules = {
            name: self._resolve(frame, frame.modules.get(name, name), False, None).paths[0]
            for name in {name for stack in stacks for name, _ in stack.values()}
        }

    @staticmethod
    def _resolve(
        frame: _torch.Frame,
        source: str,
        static: bool,
        ties: dict[Path, dict[int, list[Path]]] | None,
    ) -> Origin:
        source, scopes = _name_variable(frame, source)
        try:
            scope, ((_, root), *accesses) = _parse_accesses(ast.parse(source, mode="eval").body)
        except (SyntaxError, ValueError):
            return Origin("argument", (Path(source),), static=static)
        path, value = Path(root), scopes.get(scope, {}).get(root)
        kind: Kind = "constant" if scope == "G" else "argument"
        persistent, outermost = True, None
        steps = iter(_drop_instance_dicts(accesses))
        for is_attribute, key in steps:
            if isinstance(value, nn.Module):
                kind, outermost = "constant", outermost or (path, value)
            if is_attribute and key in _REGISTRIES and (member := next(steps, None)):
                name = str(member[1])
                if key == "_buffers" and isinstance(value, nn.Module):
                    kind, persistent = "buffer", _torch.is_persistent(value, name)
                path = path.member(value, name)
                value = _take(_take(value, True, key), False, name)
            else:
                path = path.attribute(key) if is_attribute else path.item(key)
                value = _take(value, is_attribute, key)
        paths = [path]
        if isinstance(value, nn.Parameter):
            kind = "parameter"
        if ties is not None and outermost and kind in ("parameter", "buffer"):
            if outermost[0] not in ties:
                ties[outermost[0]] = find_tensors(*outermost)
            paths += ties[outermost[0]].get(id(value), [])
        return Origin(kind, tuple(dict.fromkeys(paths)), persistent, static)

    def find_origin(self, placeholder: fx.Node) -> Origin | None:
        """Return that of an input of AOTAutograd's forward graph, if it has one."""
        position, names = _torch.get_original_position(placeholder)
        # An optimizer's step on a subclass raises no version of the tensors inside it.
        if position is None or self._takes_list or (names and position in self._trained):
            return None
        origin = self.origins[position]
        paths = (functools.reduce(Path.attribute, names, path) for path in origin.paths)
        return dataclasses.replace(origin, paths=tuple(paths))

    def is_data(self, placeholder: fx.Node) -> bool:
        """Tell whether an input of AOTAutograd's graph is an untrained tensor, and no parameter."""
        origin, position = self.find_origin(placeholder), _torch.get_original_position(placeholder)
        if (
            not origin
            or origin.kind == "parameter"
            or position[0] in (*self._trained, *self.floats)
        ):
            return False
        return _torch.is_strided(placeholder.meta.get("val"))

    def get_scopes(self, node: fx.Node) -> list[Scope]:
        """Return the module calls that a node lies in. A backward op has its forward op's."""
        stack = node.meta.get("nn_module_stack") or node.meta.get("fwd_nn_module_stack") or {}
        return [
            Scope.from_entry(key, self._modules[name], kind)
            for key, (name, kind) in stack.items()
            if name in self._modules
        ]
