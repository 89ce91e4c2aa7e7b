"""Finds which values of a graph share memory."""

from __future__ import annotations

from typing import Any

import torch
from torch import fx

from graft._support import _torch

# The node that made some memory, and which of its storages that is.
_Memory = tuple[fx.Node, int]


def _get_storages(node: fx.Node) -> set[int]:
    leaves = _torch.flatten(node.meta.get("val"))[0]
    return {_torch.get_storage_id(each) for each in leaves if _torch.is_strided(each)}


class Aliasing:
    """Follows memory from operands to results.

    A fake storage alone does not show an alias. The inputs of a backward graph may share one, as
    may the results of two calls of a subgraph, though their tensors are apart when they run.
    """

    def __init__(self) -> None:
        self._memories: dict[fx.Node, dict[int, _Memory]] = {}
        self._owners: dict[_Memory, fx.Node] = {}

    def add(self, node: fx.Node) -> None:
        """Take in a node, after its operands."""
        inherited: dict[int, _Memory] = {}
        for operand in () if _torch.is_higher_order(node.target) else node.all_input_nodes:
            inherited = self._memories.get(operand, {}) | inherited
        own = {each: inherited.get(each, (node, each)) for each in _get_storages(node)}
        self._memories[node] = own
        if isinstance(node.meta.get("val"), torch.Tensor):
            for memory in own.values():
                self._owners.setdefault(memory, node)

    def get_owner(self, value: Any) -> fx.Node | None:
        """Return the first node whose tensor lies in the same memory, if a value is a tensor."""
        if not isinstance(value, fx.Node) or not isinstance(value.meta.get("val"), torch.Tensor):
            return None
        return next((self._owners[each] for each in self._memories[value].values()), None)
