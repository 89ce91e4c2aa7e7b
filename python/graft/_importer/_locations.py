"""Writes the module and source line of each node."""

from __future__ import annotations

import re

from torch import fx

from graft._importer._trace import Scope, Trace
from graft._support import _stack, _syntax

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in ', re.MULTILINE)


def find_line(node: fx.Node) -> tuple[str, str] | None:
    """Return the innermost line that is not PyTorch's or Graft's own."""
    frames: list[tuple[str, str]] = _FRAME.findall(node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if not frame[0].startswith(_stack.LIBRARIES)]
    return own[-1] if own else None


class Locations:
    """Collects the table of module calls as locations are written.

    `definitions` gets those of the aliases, which all functions of a text share.
    """

    def __init__(self, trace: Trace, definitions: list[str]) -> None:
        self._trace = trace
        self._aliases: dict[tuple[Scope, ...], str] = {}
        self._calls: dict[str, int] = {}
        self.definitions = definitions
        # The branches and loops around the node that is being imported, outermost first.
        self.enclosing: list[fx.Node] = []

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
            alias = self._aliases[stack] = f"#module{len(self.definitions)}"
            self.definitions.append(f"{alias} = #graft.module<{', '.join(fields)}>")
        return self._aliases[stack]

    def write(self, node: fx.Node) -> str:
        """Return the trailing location of a node's op."""
        frame, stack = None, tuple[Scope, ...]()
        for each in (*self.enclosing, node):
            frame, own = find_line(each) or frame, tuple(self._trace.get_scopes(each))
            # PyTorch leaves the outer modules out of the stacks in a subgraph.
            is_whole = own and (not stack or own[0].path == stack[0].path)
            stack = own if is_whole else stack + tuple(x for x in own if x not in stack)
        line = f"{_syntax.string(frame[0])}:{frame[1]}:0" if frame else "unknown"
        return f"loc(fused<{self._get_alias(stack)}>[{line}])" if stack else f"loc({line})"

    def write_table(self) -> list[str]:
        """Return the elements of `graft.modules`, several to a line."""
        names = list(self._aliases.values())
        return [", ".join(names[first : first + 8]) for first in range(0, len(names), 8)]
