"""Writes branches and loops as the dialect's ops."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from graft._importer import _trace
from graft._importer._body import Body, Value
from graft._importer._sizes import UnwritableError
from graft._support import _syntax, _torch

_CONDITION = "tensor<i1>"


def _get_results(graph: fx.Graph) -> list[Any]:
    return _torch.flatten(graph.output_node().args[0])[0]


def _get_example(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, fx.Node) else argument


def _get_subgraph(node: Any) -> fx.Graph:
    graph: fx.Graph = operator.attrgetter(node.target)(node.graph.owning_module).graph
    return graph


def _have_one_type(body: Body, *groups: Sequence[Any]) -> bool:
    """Tell whether each group has tensors that the runtime can hold, of the first's types."""
    return all(
        body.is_held(example) and _torch.get_type(example) == _torch.get_type(examples[0])
        for examples in zip(*(map(_get_example, group) for group in groups), strict=True)
        for example in examples
    )


def _add_condition(body: Body, argument: Any) -> Value | None:
    """Return a `tensor<i1>`, unless only PyTorch can compute the condition."""
    example = _get_example(argument)
    if isinstance(example, bool | torch.SymBool):
        try:
            margin = body.symbols.write_margin(_torch.get_condition(example))
        except UnwritableError:
            return None
        truth = f"#graft.size<min(max({margin} + 1, 0), 1)>"
        return body.add_op(f"graft.full {truth} -> {_CONDITION}", _CONDITION)
    if not body.is_held(example) or example.dtype.is_complex or example.dtype == torch.uint8:
        return None
    value: Value = body.values[argument]
    scalar = body.write_type(example.new_empty(()))
    for op, wanted in (("reshape", scalar), ("cast", _CONDITION)):
        if value.type != wanted:
            value = body.add_op(f"graft.{op} {value.name} : {value.type} -> {wanted}", wanted)
    return value


def _add_region(body: Body, graph: fx.Graph, inputs: Sequence[Any]) -> None:
    body.values.update(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
    add_graph(body, graph)


def _add_yield(body: Body, values: Sequence[Value]) -> None:
    names, types = ", ".join(x.name for x in values), ", ".join(x.type for x in values)
    body.lines.append(f"graft.yield {f'{names} : {types} ' if values else ''}loc(unknown)")


def _get_values(body: Body, arguments: Any) -> list[Any]:
    return [body.values[each] if isinstance(each, fx.Node) else each for each in arguments]


def _write_results(results: Sequence[Value]) -> str:
    return ", ".join(each.name for each in results) + " = " if results else ""


def _add_if(body: Body, node: fx.Node) -> bool:
    arms, inputs = list(map(_get_subgraph, node.args[1:3])), node.args[3]
    examples, structure = _torch.flatten(node.meta["val"])
    given = [at for at, example in enumerate(examples) if example is not None]
    groups = [[each[at] for at in given] for each in (examples, *map(_get_results, arms))]
    condition = _have_one_type(body, *groups) and _add_condition(body, node.args[0])
    if not condition:
        return False
    results = [body.make_value(example) for example in groups[0]]
    types = f" -> {', '.join(each.type for each in results)}" if results else ""
    openings = f"{_write_results(results)}graft.if {condition.name}{types} {{", "} else {"
    for opening, arm, yielded in zip(openings, arms, groups[1:], strict=True):
        body.lines.append(opening)
        with body.enter_region(node):
            _add_region(body, arm, _get_values(body, inputs))
            _add_yield(body, _get_values(body, yielded))
    body.lines.append(f"}} {body.locations.write(node)}")
    found = dict(zip(given, results, strict=True))
    body.values[node] = structure.unflatten([found.get(at) for at in range(len(examples))])
    return True


def _add_while(body: Body, node: fx.Node) -> bool:
    arguments: Any = node.args
    test, step = map(_get_subgraph, arguments[:2])
    carried, others = arguments[2:4]
    examples, structure = _torch.flatten(node.meta["val"])
    taken = [graph.find_nodes(op="placeholder")[: len(carried)] for graph in (test, step)]
    if not _have_one_type(body, carried, examples, _get_results(step), *taken):
        return False
    start, inits = len(body.lines), _get_values(body, carried)
    results = [body.make_value(example) for example in examples]
    signature = f"{', '.join(x.name for x in inits)} : {', '.join(x.type for x in inits)}"
    openings = f"{_write_results(results)}graft.while ({signature}) {{", "} do {"
    for opening, graph in zip(openings, (test, step), strict=True):
        own = [body.make_value(example) for example in examples]
        declared = ", ".join(f"{each.name}: {each.type} loc(unknown)" for each in own)
        body.lines += [opening, f"^bb0({declared}):"]
        with body.enter_region(node):
            _add_region(body, graph, own + _get_values(body, others))
            yielded = _get_values(body, _get_results(graph))
            if graph is test:
                yielded = [_add_condition(body, _get_results(test)[0])]
                if yielded == [None]:
                    del body.lines[start:]
                    return False
            _add_yield(body, yielded)
    body.lines.append(f"}} {body.locations.write(node)}")
    body.values[node] = structure.unflatten(results)
    return True


def _add_marker(body: Body, node: fx.Node) -> None:
    first, second = _get_values(body, node.args)
    if node.target is _trace.decide:
        text = f"graft.decide {first.name} is {body.write_constant(second)}"
    else:
        text = f"graft.raise {_syntax.string(first)} as {_syntax.string(second)}"
    body.lines.append(f"{text} {body.locations.write(node)}")
    body.values[node] = None


def add_graph(body: Body, graph: fx.Graph) -> None:
    """Import each node. PyTorch gets a branch or a loop whose values have no fixed types."""
    for node in graph.nodes:
        if node.target in (_trace.decide, _trace.fail):
            _add_marker(body, node)
        elif node.target is torch.ops.higher_order.cond:
            _add_if(body, node)
        elif node.target is torch.ops.higher_order.while_loop:
            _add_while(body, node)
        body.add(node)
