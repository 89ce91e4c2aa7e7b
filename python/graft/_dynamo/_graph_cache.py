"""Keeps imported graphs on disk, so that a later process runs neither AOTAutograd nor import.

It holds IR and not artifacts, because `graft-compile` has a cache for those and knows their key.
"""

from __future__ import annotations

import dataclasses
import logging
import pickle
from collections.abc import Sequence
from typing import Any

from torch import fx

from graft._compiler._options import Options
from graft._dynamo import _graph_key
from graft._dynamo._aot_graph import ImportedGraph
from graft._dynamo._frame import Sources
from graft._support import _cache, _torch

_logger = logging.getLogger("graft.cache")
# Graphs that have one key differ in their guards.
_MAX_VARIANTS = 8


@dataclasses.dataclass(frozen=True)
class Saved:
    """One outcome of tracing and importing."""

    graph: ImportedGraph
    inference: _torch.Inference


class Slot:
    """The place in the cache for the graph that dynamo is handing over."""

    def __init__(self, file: _cache.Entry, options: Options, *, shares_memory: bool) -> None:
        self._file = file
        self._options = options
        self._shares_memory = shares_memory
        self._recorder = _torch.Recorder()

    def _read(self) -> list[Saved]:
        contents = self._file.read()
        return pickle.loads(contents) if contents else []

    def load(self) -> Saved | None:
        """Return a saved graph whose guards hold, and make those guards dynamo's."""
        for each in self._read():
            entry = each.graph.entry
            # The default delegates depend on what is installed.
            is_current = entry.options == self._options.resolve(entry.device)
            if is_current and each.inference.assume_guards():
                _logger.debug("the graph is in the cache")
                return each
        _logger.debug("the graph is not in the cache")
        return None

    def store(self, graph: ImportedGraph) -> None:
        """Keep the graph that AOTAutograd has just returned from, if it can be run without that."""
        inference = self._recorder.finish(shares_memory=self._shares_memory)
        if inference is None or graph.entry.imported.opaque:
            _logger.debug("the graph cannot be cached: calling it takes more than its IR")
            return
        self._file.write(pickle.dumps([Saved(graph, inference), *self._read()][:_MAX_VARIANTS]))


def find_slot(
    module: fx.GraphModule, examples: Sequence[Any], sources: Sources, options: Options
) -> Slot | None:
    """Return the place for a graph, unless the cache is off or the graph has no safe key."""
    if (folder := _cache.find_folder("graphs")) is None:
        return None
    try:
        key = _graph_key.make_key(module, examples, sources, options)
    except _graph_key.UnknownError as reason:
        _logger.debug("the graph cannot be cached: %s", reason)
        return None
    shares_memory = bool(_torch.find_sharing(examples))
    return Slot(_cache.Entry(folder, key), options, shares_memory=shares_memory)
