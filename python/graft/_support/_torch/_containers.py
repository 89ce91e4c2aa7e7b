"""Looks inside nested containers, as PyTorch does."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import torch
from torch import nn
from torch.utils import _pytree as pytree

Structure = pytree.TreeSpec

flatten = pytree.tree_flatten
flatten_with_path = pytree.tree_flatten_with_path
map_tensors = functools.partial(pytree.tree_map_only, torch.Tensor)
dump_structure = pytree.treespec_dumps
load_structure = pytree.treespec_loads


def register_dataclasses(tree: Any) -> None:
    """Make PyTorch look inside the dataclasses in a tree, as it does inside lists and dicts."""
    for leaf in pytree.tree_leaves(tree):
        if dataclasses.is_dataclass(leaf) and not isinstance(leaf, type | nn.Module):
            kind = type(leaf)
            if kind not in pytree.SUPPORTED_NODES:
                name = f"{kind.__module__}.{kind.__qualname__}"
                torch.export.register_dataclass(kind, serialized_type_name=name)
            register_dataclasses(leaf)
