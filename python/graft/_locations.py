"""Writes the module and source line of each node."""

from __future__ import annotations

import re
from pathlib import Path

import torch
from torch import fx

from graft import _syntax
from graft._trace import Scope, Trace

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in ', re.MULTILINE)
_LIBRARIES = tuple(f"{Path(file).parent}/" for file in (torch.__file__, __file__))


def _find_line(node: fx.Node) -> tuple[str, str] | None:
    """Return the innermost line that is not PyTorch's or Graft's own."""
    frames: list[tuple[str, str]] = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(_LIBRARIES)]
    return own[-1] if own else None


class Locations:
    """Collects the table of module calls as locations are written."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._aliases: dict[tuple[Scope, ...], str] = {}
        self._calls: dict[str, int] = {}
        self.definitions: list[str] = []

    def _get_alias(self, stack: tuple[Scope, ...]) -> str:
        if stack not in self._aliases:
            scope, path = stack[-1], str(stack[-1].path)
            fields = [_syntax.string(path), _syntax.string(scope.class_name)]
            # PyTorch can give one number to two calls, made from different stacks.
            call = self._calls[path] = max(scope.call, self._calls.get(path, -1) + 1)
            if call:
                fields.append(f"call = {call}")
            if len(stack) > 1:
                fields.append(f"parent = {self._get_alias(stack[:-1])}")
            alias = self._aliases[stack] = f"#module{len(self._aliases)}"
            self.definitions.append(f"{alias} = #graft.module<{', '.join(fields)}>")
        return self._aliases[stack]

    def write(self, node: fx.Node) -> str:
        """Return the trailing location of a node's op."""
        frame = _find_line(node)
        line = f"{_syntax.string(frame[0])}:{frame[1]}:0" if frame else "unknown"
        stack = tuple(self._trace.get_scopes(node))
        return f"loc(fused<{self._get_alias(stack)}>[{line}])" if stack else f"loc({line})"

    def write_table(self) -> str:
        """Return the value of `graft.modules`."""
        return f"[{', '.join(self._aliases.values())}]"
