"""A traced model."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Literal

from graft._capture._export import Capture
from graft._capture._sharing import share_state
from graft._compiler import _driver
from graft._importer._claims import Claims
from graft._importer._importer import import_traces
from graft._importer._trace import Trace
from graft._support import _torch
from graft._support._errors import GraftError


def write_ir(traces: Mapping[str, Trace]) -> str:
    """Return one function for each trace, with its paths merged."""
    with _torch.outside_fake_mode():
        ir = import_traces(traces, {name: Claims() for name in traces}).ir
    return _driver.merge_paths(ir) if any(each.siblings for each in traces.values()) else ir


class Graph:
    """What `graft.trace` returns and `graft.compile` takes. `str` of it is the imported MLIR."""

    def __init__(self, captures: Sequence[Capture]) -> None:
        self._captures = captures

    @functools.cached_property
    def _ir(self) -> str:
        traces = {name: each.trace for name, each in share_state(self._name("forward")).items()}
        return write_ir(traces)

    def _name(self, entry: str) -> dict[str, Capture]:
        """The variants of an entry point follow it, as `entry.1`, `entry.2` and so on."""
        return {f"{entry}.{at}" if at else entry: x for at, x in enumerate(self._captures)}

    def __str__(self) -> str:
        return self._ir

    def export(
        self, format: Literal["linalg"], *, state: Literal["arguments", "globals"] = "arguments"
    ) -> str:
        """Return the model as MLIR of upstream's dialects alone. The weights are arguments.

        State that the model writes is in `arguments` and results, or in `globals` of `ml_program`.
        """
        if format != "linalg":
            raise GraftError(f"cannot export to {format!r}: the only format is 'linalg'")
        if state not in ("arguments", "globals"):
            raise GraftError(f"state is {state!r}, but must be 'arguments' or 'globals'")
        return _driver.export_linalg(self._ir, state)

    def select(self, selector: str, *others: str) -> dict[str, str]:
        """Map the path of each module that the selectors cover to the one that governs it."""
        return _driver.select_modules(self._ir, [selector, *others])
