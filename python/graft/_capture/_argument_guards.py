"""Finds the branches that tracing resolved by what an argument was.

Python gives no hook for a test on a plain value, so the lines that run are looked up in the source.
This only words errors: a call must repeat each property whether or not a branch on it is found.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import sympy
import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from graft._importer._trace import ArgumentGuard
from graft._support import _stack, _torch
from graft._support._paths import Path

_PROPERTIES: dict[str, Any] = {
    **dict.fromkeys(("dim", "ndim", "ndimension"), "rank"),
    **dict.fromkeys(("shape", "size", "numel"), "shape"),
    **dict.fromkeys(("dtype", "is_floating_point", "is_complex"), "dtype"),
}
# An expression, and the property of it that a test reads.
_Read = tuple[ast.expr, Any]


def _find_reads(node: ast.AST, assigned: dict[str, list[ast.expr]]) -> Iterator[_Read]:
    match node:
        case ast.Call(func=ast.Name(id="len"), args=[ast.Attribute(value=base, attr="shape")]):
            yield base, "rank"
            return
        case ast.Call(func=ast.Name(id="len"), args=[base]):
            yield base, "shape"
        case ast.Attribute(value=base, attr=name) if name in _PROPERTIES:
            yield base, _PROPERTIES[name]
            return
        case ast.Compare(left=base, ops=[ast.Is() | ast.IsNot()]):
            yield base, "presence"
        case ast.Name() | ast.Subscript() | ast.Attribute():
            yield node, "value"
    if isinstance(node, ast.Name):
        for value in assigned.pop(node.id, ()):
            yield from _find_reads(value, assigned)
    for child in ast.iter_child_nodes(node):
        yield from _find_reads(child, assigned)


@functools.lru_cache(maxsize=64)
def _find_tests(source: str) -> dict[int, list[tuple[str, list[_Read]]]]:
    """Map a line to each test on it, with what that reads directly or through local variables."""
    tests: dict[int, list[tuple[str, list[_Read]]]] = {}
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return tests
    for function in (each for each in nodes if isinstance(each, ast.FunctionDef | ast.Lambda)):
        assigned: dict[str, list[ast.expr]] = {}
        for node in sorted(ast.walk(function), key=lambda each: getattr(each, "lineno", 0)):
            if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert | ast.Match):
                test = node.subject if isinstance(node, ast.Match) else node.test
                reads = list(_find_reads(test, dict(assigned)))
                tests.setdefault(test.lineno, []).append((ast.unparse(test), reads))
            elif isinstance(node, ast.Assign):
                for name in (x.id for x in ast.walk(node.targets[0]) if isinstance(x, ast.Name)):
                    assigned[name] = [node.value]
    return tests


def _evaluate(node: ast.expr, frame: FrameType) -> tuple[Any, Any] | None:
    """Return the last name in a chain of attributes and items, and its value. Nothing is called."""
    match node:
        case ast.Name(id=key):
            owner: Any = frame.f_locals
        case ast.Attribute(value=base, attr=key) if found := _evaluate(base, frame):
            owner = getattr(found[1], "__dict__", {})
        case ast.Subscript(value=base, slice=ast.Constant(value=key)) if found := _evaluate(
            base, frame
        ):
            owner = dict(enumerate(found[1])) if type(found[1]) in (list, tuple) else found[1]
        case _:
            return None
    return (key, owner[key]) if hasattr(owner, "keys") and key in owner else None


def _is_passed_down(name: Any, leaf: Any, label: Any, frames: Sequence[FrameType]) -> bool:
    """Tell whether a variable holds an argument, and not just the same `True` or `None`."""
    code = frames[0].f_code
    if name == label:
        return True
    if len(frames) < 2 or name not in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
        return False
    line = linecache.getline(frames[1].f_code.co_filename, frames[1].f_lineno)
    return any(
        value is leaf and _is_passed_down(word, leaf, label, frames[1:])
        for word, value in frames[1].f_locals.items()
        if word in re.findall(r"\w+", line)
    )


class BranchFinder(TorchFunctionMode):
    """Follows which arguments each tensor comes from, and which tests the model's code runs."""

    def __init__(self, paths: Sequence[Path]) -> None:
        super().__init__()
        self._paths = paths
        self._leaves: Sequence[Any] = ()
        self._sources: Any = WeakIdKeyDictionary()
        self._tests: dict[str, dict[int, list[tuple[str, list[_Read]]]]] = {}
        self._used: set[int] = set()
        # Conditions on sizes that export relies on without a guard, each with its line.
        self.size_guards: list[tuple[sympy.Basic, str]] = []
        self._guards: dict[ArgumentGuard, None] = {}

    def get_guards(self) -> list[ArgumentGuard]:
        """Return one for each branch, and one for each other tensor that the model looked at."""
        guarded = {each.path for each in self._guards}
        used = (self._paths[at] for at in sorted(self._used))
        return [*self._guards, *(ArgumentGuard(x, "shape", "") for x in used if x not in guarded)]

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not _torch.is_traced_directly():
            return function(*args, **(kwargs or {}))
        hook = sys.gettrace()
        # Nearly all the time of a trace is spent in here, where the hook would find nothing.
        sys.settrace(None)
        try:
            result = function(*args, **(kwargs or {}))
            tensors = filter(torch.is_tensor, _torch.flatten((args, kwargs))[0])
            if sources := frozenset[int]().union(*(self._sources.get(x, ()) for x in tensors)):
                self._used |= sources
                for tensor in filter(torch.is_tensor, _torch.flatten(result)[0]):
                    self._sources.setdefault(tensor, sources)
            return result
        finally:
            sys.settrace(hook)

    def _find_arguments(self, read: _Read, frame: FrameType) -> Iterator[tuple[int, Any]]:
        if (found := _evaluate(read[0], frame)) is None:
            return
        name, value = found
        if isinstance(value, torch.Tensor) and read[1] in _PROPERTIES.values():
            yield from ((at, read[1]) for at in sorted(self._sources.get(value, ())))
        elif not isinstance(value, torch.Tensor) or read[1] == "presence":
            for at in (at for at, leaf in enumerate(self._leaves) if leaf is value):
                path = self._paths[at]
                label = path.steps[-1][1] if path.steps else path.root
                if not isinstance(value, int | None) or _is_passed_down(
                    name, value, label, _stack.get_model_frames(frame)
                ):
                    yield at, "value"

    def _on_line(self, frame: FrameType, event: str, _argument: Any) -> Any:
        for text, reads in self._tests[frame.f_code.co_filename].get(frame.f_lineno, ()):
            for read in reads if event == "line" else ():
                for at, kind in self._find_arguments(read, frame):
                    where = f"`{text}` ({_stack.describe(frame)})"
                    self._guards[ArgumentGuard(self._paths[at], kind, where)] = None
        return self._on_line

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        file = frame.f_code.co_filename
        if file not in self._tests:
            package = str(frame.f_globals.get("__name__")).partition(".")[0]
            is_library = package in sys.stdlib_module_names or package in ("sympy", "mpmath")
            is_models = _stack.is_users(frame) and not is_library
            self._tests[file] = _find_tests("".join(linecache.getlines(file))) if is_models else {}
        return self._on_line if self._tests[file] else None

    def _note_nonzero(self, symbol: sympy.Symbol) -> None:
        for frame in _stack.get_model_frames()[:1]:
            self.size_guards.append((sympy.Ne(symbol, 0, evaluate=False), _stack.describe(frame)))

    @contextmanager
    def watching(self, leaves: Sequence[Any]) -> Iterator[None]:
        """Run the model in this, on these leaves of its arguments."""
        self._leaves, previous = leaves, sys.gettrace()
        for at, leaf in enumerate(leaves):
            if isinstance(leaf, torch.Tensor):
                self._sources[leaf] = frozenset([at])
        sys.settrace(self._on_call)
        try:
            with self, _torch.noting_nonzero_sizes(self._note_nonzero):
                yield
        finally:
            sys.settrace(previous)
