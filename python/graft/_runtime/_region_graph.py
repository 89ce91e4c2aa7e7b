"""Rebuilds a region as the `GraphModule` that a Python delegate receives."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx, nn

from graft._support import _dtypes, _torch

aten = torch.ops.aten
# A region's tensors need not have the strides that were traced, and a view depends on them.
_REPLACEMENTS: dict[Any, Any] = {
    aten.view.default: aten.reshape.default,
    aten._unsafe_view.default: aten.reshape.default,
}


def _add_operator(graph: fx.Graph, name: str, named: dict[str, Any], count: int) -> list[fx.Node]:
    target = _torch.find_operator(name)
    schema, args = _torch.get_schema(target), []
    for argument in schema.arguments:
        if argument.kwarg_only or argument.name not in named:
            break
        args.append(named.pop(argument.name))
    node = graph.call_function(_REPLACEMENTS.get(target, target), tuple(args), named)
    if len(schema.returns) == 1 and not isinstance(schema.returns[0].type, torch.ListType):
        return [node]
    return [graph.call_function(operator.getitem, (node, at)) for at in range(count)]


def _may_view(node: fx.Node, buffers: list[fx.Node]) -> bool:
    while node.target is operator.getitem or getattr(node.target, "is_view", False):
        node = node.all_input_nodes[0]
    return node in buffers


def _add_outputs(graph: fx.Graph, outputs: list[dict[str, Any]], nodes: dict[int, fx.Node]) -> None:
    """End with the writes to the delegate's state, after any view of it is copied."""
    buffers = [nodes[each["updates"]] for each in outputs if "updates" in each]
    results = [nodes[each["value"]] for each in outputs]
    results = [
        graph.call_function(aten.clone.default, (node,)) if _may_view(node, buffers) else node
        for node in results
    ]
    for position, output in enumerate(outputs):
        if "updates" in output:
            write = nodes[output["updates"]], results[position]
            results[position] = graph.call_function(aten.copy_.default, write)
    graph.output(tuple(results))


def build_graph(
    region: dict[str, Any],
    owned: dict[int, torch.Tensor],
    read: Callable[[Any, dict[int, Any]], Any],
) -> fx.GraphModule:
    """`owned` is by the position of an input. `read` turns an argument's JSON into its value."""
    graph, root = fx.Graph(), nn.Module()
    nodes = {
        at: graph.placeholder(f"input{at}")
        for at in range(len(region["inputs"]))
        if at not in owned
    }
    for position, tensor in owned.items():
        root.register_buffer(f"owned{position}", tensor)
        nodes[position] = graph.get_attr(f"owned{position}")
        nodes[position].meta["path"] = region["inputs"][position]["path"]
    for each in region["operators"]:
        named = {
            name: read(argument, nodes) for name, argument in each["arguments"] if "." not in name
        }
        results = _add_operator(graph, each["name"], named, len(each["results"]))
        nodes.update(zip(each["results"], results, strict=True))
    for number, described in enumerate(region["types"]):
        if described and all(isinstance(size, int) for size in described["sizes"]):
            dtype = _dtypes.BY_MLIR_NAME[described["dtype"]]
            nodes[number].meta["val"] = torch.empty(described["sizes"], dtype=dtype, device="meta")
    _add_outputs(graph, region["outputs"], nodes)
    return fx.GraphModule(root, graph, "Region")
