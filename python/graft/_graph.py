"""A traced model."""

from __future__ import annotations

from graft import _compiler
from graft._claims import Claims
from graft._export import Capture
from graft._importer import import_trace


class Graph:
    """What `graft.trace` returns and `graft.compile` takes. `str` of it is the imported MLIR."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._ir = import_trace(capture.trace, Claims()).ir

    def __str__(self) -> str:
        return self._ir

    def select(self, selector: str, *others: str) -> dict[str, str]:
        """Map the path of each module that the selectors cover to the one that governs it."""
        return _compiler.select_modules(self._ir, [selector, *others])
