"""A traced model."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from graft._capture._export import Capture
from graft._capture._sharing import share_state
from graft._compiler import _driver
from graft._importer._claims import Claims
from graft._importer._importer import import_traces
from graft._support import _torch


class Graph:
    """What `graft.trace` returns and `graft.compile` takes. `str` of it is the imported MLIR."""

    def __init__(self, captures: Sequence[Capture]) -> None:
        self._captures = captures

    @functools.cached_property
    def _ir(self) -> str:
        traces = {name: each.trace for name, each in share_state(self._name("forward")).items()}
        with _torch.outside_fake_mode():
            return import_traces(traces, {name: Claims() for name in traces}).ir

    def _name(self, entry: str) -> dict[str, Capture]:
        """The variants of an entry point follow it, as `entry.1`, `entry.2` and so on."""
        return {f"{entry}.{at}" if at else entry: x for at, x in enumerate(self._captures)}

    def __str__(self) -> str:
        return self._ir

    def select(self, selector: str, *others: str) -> dict[str, str]:
        """Map the path of each module that the selectors cover to the one that governs it."""
        return _driver.select_modules(self._ir, [selector, *others])
