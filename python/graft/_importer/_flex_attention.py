"""Replaces `flex_attention` with operators that take its functions at all positions at once."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch import fx
from torch.nn import functional

from graft._support import _torch

_PLACE = ("stack_trace", "nn_module_stack", "source_fn_stack")
_SUMS = (operator.add, torch.add, "add", torch.ops.aten.add.Tensor)
_DIFFERENCES = (operator.sub, torch.sub, "sub", torch.ops.aten.sub.Tensor)


def _get_function(node: fx.Node) -> fx.GraphModule:
    function: fx.GraphModule = operator.attrgetter(str(node.target))(node.graph.owning_module)
    return function


def _index_plainly(function: fx.GraphModule) -> None:
    """Export hides the indexing of a captured tensor in a call of an autograd function."""
    graph = function.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.higher_order.flat_apply):
        hidden, (name, tensor, *indices) = node.all_input_nodes[:2], node.args[2:]
        if str(name).endswith(".ModIndex"):
            node.target, node.args = torch.ops.aten.index.Tensor, (tensor, indices)
            for each in (each for each in hidden if not each.users):
                graph.erase_node(each)
    function.recompile()


def _is_pointwise(function: fx.GraphModule) -> bool:
    """Tell whether it computes only scalars, so that it may be given grids of them instead."""
    calls = (x for x in function.graph.nodes if x.op in ("call_function", "call_method"))
    examples = (x.meta.get("val", x.meta.get("example_value")) for x in calls)
    return not function.graph.find_nodes(op="get_attr") and all(
        not isinstance(each, torch.Tensor) or each.ndim == 0 for each in examples
    )


def _only_adds(function: fx.GraphModule) -> bool:
    """Tell whether a score function adds to the score something that does not depend on it."""
    node = function.graph.find_nodes(op="placeholder")[0]
    while len(node.users) == 1:
        (user,) = node.users
        if user.op == "output":
            return True
        places = [at for at, each in enumerate(user.args) if each is node]
        adds = user.target in _SUMS or (user.target in _DIFFERENCES and places == [0])
        if not adds or len(places) != 1 or user.kwargs:
            return False
        node = user
    return False


def _make_places(query: torch.Tensor, key: torch.Tensor) -> list[torch.Tensor]:
    """Return the numbers of the rows, heads, queries and keys, each along its own dimension."""
    sizes = *query.shape[:3], key.shape[2]
    return [
        torch.arange(size, device=query.device).reshape(-1, *[1] * (3 - dim))
        for dim, size in enumerate(sizes)
    ]


def _spread(each: torch.Tensor, query: torch.Tensor) -> torch.Tensor:
    each = each.expand(query.shape[0], -1, -1, -1)
    return each.repeat_interleave(query.shape[1] // each.shape[1], 1)


def _make_zero(query: torch.Tensor, _key: torch.Tensor, _scale: float) -> torch.Tensor:
    return query.new_zeros((1, 1, 1, 1), dtype=torch.promote_types(query.dtype, torch.float32))


def _make_scores(query: torch.Tensor, key: torch.Tensor, scale: float) -> torch.Tensor:
    real = torch.promote_types(query.dtype, torch.float32)
    return query.to(real) @ _spread(key, query).to(real).mT * scale


def _hide(scores: torch.Tensor, visible: torch.Tensor, plain: torch.Tensor) -> torch.Tensor:
    return torch.where(visible, scores, -math.inf).to(plain.dtype) + torch.zeros_like(plain)


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor, scale: float
) -> tuple[torch.Tensor]:
    key, value = (each.expand(query.shape[0], -1, -1, -1) for each in (key, value))
    attend = functional.scaled_dot_product_attention
    return (attend(query, key, value, mask, scale=scale, enable_gqa=True),)


def _weigh(
    query: torch.Tensor,
    _key: torch.Tensor,
    value: torch.Tensor,
    scores: torch.Tensor,
    _scale: float,
) -> tuple[torch.Tensor, ...]:
    """Return the result, and each query's log-sum-exp and greatest score in base two."""
    weights = torch.ops.aten._safe_softmax(scores, -1).to(query.dtype)
    sums, peaks = scores.logsumexp(-1), scores.amax(-1)
    return weights @ _spread(value, query), sums / math.log(2), peaks / math.log(2)


def _replace(node: fx.Node) -> None:
    arguments: Any = node.args
    query, key, value, modify, (*_, hide), scale, _, score_tensors, mask_tensors = arguments
    graph = node.graph

    def call(function: Any, *args: Any) -> fx.Node:
        added = graph.call_function(function, args)
        added.meta = {name: node.meta[name] for name in _PLACE if name in node.meta}
        return added

    def inline(function: fx.Node, *args: Any) -> Any:
        body = _get_function(function).graph
        inputs = dict(zip(body.find_nodes(op="placeholder"), args, strict=True))
        return _torch.flatten(graph.graph_copy(body, inputs))[0][0]

    for user in [each for each in node.users if not each.users]:
        graph.erase_node(user)
    is_plain = _only_adds(_get_function(modify)) and all(x.args[1] == 0 for x in node.users)
    with graph.inserting_before(node):
        grids = call(_make_places, query, key)
        places = [call(operator.getitem, grids, at) for at in range(4)]
        plain = call(_make_zero if is_plain else _make_scores, query, key, scale)
        scores = inline(modify, plain, *places, *score_tensors)
        scores = call(_hide, scores, inline(hide, *places, *mask_tensors), plain)
        node.replace_all_uses_with(
            call(_attend if is_plain else _weigh, query, key, value, scores, scale)
        )
    for each in node, modify, hide:
        if not each.users:
            graph.erase_node(each)


def spell_out(module: fx.GraphModule) -> None:
    """Attention stays one operator if its score function only adds, and only its result is used."""
    for owner in (each for each in module.modules() if isinstance(each, fx.GraphModule)):
        target = torch.ops.higher_order.flex_attention
        for node in owner.graph.find_nodes(op="call_function", target=target):
            functions = [_get_function(each) for each in (node.args[3], node.args[4][-1])]
            for function in functions:
                _index_plainly(function)
            if all(map(_is_pointwise, functions)):
                _replace(node)
                owner.recompile()
