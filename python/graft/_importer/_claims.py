"""Writes the list of delegates, and what each Python delegate says of each node."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Sequence

from torch import fx

from graft._runtime._delegates import AnyDelegate, Delegate, NativeDelegate
from graft._support import _syntax, _torch
from graft._support._errors import GraftError


def _ask(delegate: Delegate, node: fx.Node) -> str:
    schema = _torch.get_schema(node.target)
    if not schema or any(argument.name == "storage_offset" for argument in schema.arguments):
        return _syntax.string("only PyTorch can run it")
    try:
        verdict = delegate.claim(node)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise GraftError(f"'{delegate.name}' failed to judge {node.target}: {problem}") from error
    if not isinstance(verdict, bool | str):
        raise GraftError(f"'{delegate.name}' must claim with True or a reason, not {verdict!r}")
    return "unit" if verdict is True else _syntax.string(verdict or "no reason given")


class Claims:
    """The delegates of one compilation. Without `owning`, none can take a written buffer."""

    def __init__(self, delegates: Sequence[AnyDelegate] = (), *, owning: bool = False) -> None:
        self._delegates = delegates
        self._owning = owning
        self._verdicts: dict[fx.Node, str] = {}
        self._released: dict[str, set[int]] = collections.defaultdict(set)

    def release(self, name: str, ops: Iterable[int]) -> None:
        """Keep the ops with these `graft.id`s from a delegate in later imports."""
        self._released[name].update(ops)

    def write_verdicts(self, node: fx.Node) -> str:
        """Return the attribute dictionary of a node's op, if it has one."""
        if node not in self._verdicts:
            entries = [
                f"{_syntax.string(each.name)} = {_ask(each, node)}"
                for each in self._delegates
                if isinstance(each, Delegate)
            ]
            text = f" {{graft.verdicts = {{{', '.join(dict.fromkeys(entries))}}}}}"
            self._verdicts[node] = text if entries else ""
        return self._verdicts[node]

    def _write_delegate(self, delegate: AnyDelegate) -> str:
        fields = [
            f"name = {_syntax.string(delegate.name)}",
            f"minSize = {delegate.min_region_size}",
        ]
        if isinstance(delegate, NativeDelegate):
            fields.append(f"library = {_syntax.string(str(delegate.library))}")
        # The compiler asks a library whether it handles mutation.
        if self._owning and (isinstance(delegate, NativeDelegate) or delegate.handles_mutation):
            fields.append("mutates = true")
        if (modules := delegate.modules) is not None:
            selectors = [modules] if isinstance(modules, str) else modules
            fields.append(f"modules = [{', '.join(map(_syntax.string, selectors))}]")
        if released := sorted(self._released[delegate.name]):
            fields.append(f"released = {released}")
        return f"#graft.delegate<{', '.join(fields)}>"

    def write_table(self) -> list[str]:
        """Return the function's `graft.delegates`, if it has any."""
        entries = ", ".join(map(self._write_delegate, self._delegates))
        return [f"graft.delegates = [{entries}]"] if entries else []
