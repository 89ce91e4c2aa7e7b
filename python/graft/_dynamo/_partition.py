"""Tells PyTorch's min-cut partitioner what a backward graph must be given, or compute again."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

from graft._dynamo import _dropout
from graft._dynamo._frame import Sources
from graft._importer import _corrections
from graft._support import _torch

_MASK_NAMES = ("attn_mask", "attn_bias")
_LIKELIHOODS = (
    torch.ops.aten.nll_loss_backward.default,
    torch.ops.aten.nll_loss2d_backward.default,
)
_FILLS = (torch.ops.aten.full.default, torch.ops.aten.full_like.default)


def _recompute(node: fx.Node) -> None:
    node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)


def _is_elementwise(node: fx.Node) -> bool:
    target: Any = node.target
    is_plain = target in (*_FILLS, torch.ops.aten._to_copy.default)
    is_plain |= bool(_torch.get_schema(target)) and (
        target.is_view or torch.Tag.pointwise in target.tags
    )
    return is_plain and not _torch.is_random(target) and torch.is_tensor(node.meta.get("val"))


def _recompute_along(tensor: fx.Node, follow: Callable[[fx.Node], Iterable[fx.Node]]) -> None:
    """Save neither a matrix nor those of its size that elementwise ops link it to."""

    def get_sides(node: fx.Node) -> list[Any]:
        return [_torch.get_expr(size) for size in node.meta["val"].shape[-2:]]

    pending, seen = [tensor], set[fx.Node]()
    while pending:
        node = pending.pop()
        if node not in seen and _is_elementwise(node) and get_sides(node) == get_sides(tensor):
            seen.add(node)
            _recompute(node)
            pending += follow(node)


def _is_needed_later(node: fx.Node) -> bool:
    """Tell whether a gradient, or what is to be computed again, reads a tensor or a view of it."""
    return any(
        _torch.is_backward(user)
        or "recompute" in user.meta
        or (getattr(user.target, "is_view", False) and _is_needed_later(user))
        for user in node.users
    )


def _shows_memory(user: fx.Node) -> bool:
    """Tell whether it matters to a user where its operand lies, as it does to a returned view."""
    is_view = getattr(user.target, "is_view", False) or user.target is operator.getitem
    is_direct = user.op == "output" or "as_strided" in str(user.target)
    return is_direct or (is_view and any(map(_shows_memory, user.users)))


def _read_through_copy(given: fx.Node) -> None:
    """The partitioner might save the input itself, which must then keep its value."""
    graph = given.graph
    with graph.inserting_before(next(each for each in graph.nodes if each.op != "placeholder")):
        copy = graph.call_function(torch.ops.aten.clone.default, (given,))
    with _torch.propagating(given.meta["val"]):
        copy.meta.update(val=given.meta["val"].clone(), recompute=CheckpointPolicy.MUST_SAVE)
    copy.meta["partitioner_tag"] = given.meta.get("partitioner_tag")
    for user in list(given.users):
        is_write = user.target is torch.ops.aten.copy_.default and user.args[0] is given
        if user is not copy and not is_write and not _shows_memory(user):
            user.replace_input_with(given, copy)


def partition(
    joint: fx.GraphModule, inputs: Any, *, sources: Sources, draws_natively: bool, **settings: Any
) -> Any:
    """Split a joint graph into its forward and its backward graph."""
    for node in joint.graph.nodes:
        if node.target is _dropout.MASK:
            _recompute(node)
        # Only PyTorch's generator can repeat a draw, and only for an activation checkpoint.
        may_repeat = not draws_natively and "recompute" in node.meta
        if _torch.is_random(node.target) and _corrections.draws(node) and not may_repeat:
            node.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        if _torch.get_schema(node.target) and re.search("attention.*_backward", str(node.target)):
            given = _corrections.name_arguments(node)
            # It has an element for each query and key, but mostly follows from a few vectors.
            for mask in filter(None, map(given.get, _MASK_NAMES)):
                _recompute_along(mask, lambda each: each.all_input_nodes)
        if node.target in _LIKELIHOODS:
            scores = _corrections.name_arguments(node)["self"]
            _recompute_along(scores, lambda each: each.all_input_nodes)
            _recompute_along(scores, lambda each: each.users)
    overwritten = _torch.find_overwritten_inputs(joint.graph)
    for node in joint.graph.find_nodes(op="placeholder"):
        # Eager lets its caller write what it has not saved, and a later graph may do just that.
        if node in overwritten or (sources.is_data(node) and not _is_needed_later(node)):
            _read_through_copy(node)
    return _torch.partition_by_min_cut(joint, inputs, **settings)
