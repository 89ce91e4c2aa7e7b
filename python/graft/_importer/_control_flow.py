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
_SCANS = tuple(getattr(torch.ops.higher_order, x) for x in ("scan", "associative_scan", "map_impl"))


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
            margin = body.symbols.write_margin(_torch.get_condition(example), late=True)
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


def _is_integer(argument: Any) -> bool:
    return type(_get_example(argument)) in (int, torch.SymInt)


def _open_loop(body: Body, opening: str, types: Sequence[str]) -> list[Value]:
    """Start a region, and return the values that it takes."""
    own = [Value(body.make_value(None).name, each) for each in types]
    declared = ", ".join(f"{each.name}: {each.type} loc(unknown)" for each in own)
    body.lines += [opening, f"^bb0({declared}):"]
    return own


def _write_carried(inits: Sequence[Value]) -> str:
    return f"({', '.join(x.name for x in inits)} : {', '.join(x.type for x in inits)})"


def _add_while(body: Body, node: fx.Node) -> bool:
    """An integer is carried as a tensor, and is a size wherever it is used."""
    arguments: Any = node.args
    test, step = map(_get_subgraph, arguments[:2])
    carried, others = arguments[2:4]
    examples, structure = _torch.flatten(node.meta["val"])
    taken = [graph.find_nodes(op="placeholder")[: len(carried)] for graph in (test, step)]
    groups = carried, examples, _get_results(step), *taken
    if not _have_one_type(body, *([x for x in each if not _is_integer(x)] for each in groups)):
        return False

    def pack(given: Sequence[Any]) -> list[Value]:
        pairs = zip(given, _get_values(body, given), strict=True)
        return [body.add_count(node, value) if _is_integer(x) else value for x, value in pairs]

    def unpack(values: Sequence[Value], traced: Sequence[Any]) -> list[Value]:
        pairs = zip(values, map(_get_example, traced), strict=True)
        return [body.read_size(node, v, x) if _is_integer(x) else v for v, x in pairs]

    inits, start = pack(carried), len(body.lines)
    results = [Value(body.make_value(None).name, each.type) for each in inits]
    openings = f"{_write_results(results)}graft.while {_write_carried(inits)} {{", "} do {"
    for opening, graph, inputs in zip(openings, (test, step), taken, strict=True):
        own = _open_loop(body, opening, [each.type for each in inits])
        with body.enter_region(node):
            _add_region(body, graph, unpack(own, inputs) + _get_values(body, others))
            given = _get_results(graph)
            yielded: Any = [_add_condition(body, given[0])] if graph is test else pack(given)
            _add_yield(body, list(filter(None, yielded)))
        if yielded == [None]:
            del body.lines[start:]
            return False
    body.lines.append(f"}} {body.locations.write(node)}")
    body.values[node] = structure.unflatten(unpack(results, examples))
    return True


def _add_slices(body: Body, node: fx.Node, stacks: Sequence[fx.Node], index: Any) -> list[Value]:
    """Return the element of each stack at one position."""
    slices = []
    for stack in stacks:
        kind = body.write_type(stack.meta["val"], drop=1)
        slices.append(body.add_aten(node, "select.int", kind, self=stack, dim=0, index=index))
    return slices


def _add_scan(body: Body, node: fx.Node) -> bool:
    """Add a `scan`, a `map`, which carries nothing, or an `associative_scan`.

    The last carries its own results, and takes the first slice as it is.
    """
    arguments: Any = node.args
    graph, (stacks, others) = _get_subgraph(arguments[0]), arguments[-2:]
    is_associative = node.target is torch.ops.higher_order.associative_scan
    carried = arguments[1] if node.target is torch.ops.higher_order.scan else []
    examples, structure = _torch.flatten(node.meta["val"])
    given, taken = _get_results(graph), graph.find_nodes(op="placeholder")
    count = len(stacks if is_associative else carried)
    if not (
        all(body.is_held(_get_example(each)) for each in (*stacks, *examples, *given))
        and _have_one_type(body, taken[:count], given[:count])
        and all(
            x.meta["val"].ndim == y.meta["val"].ndim + 1
            for x, y in zip(stacks, taken[count:], strict=False)
        )
    ):
        return False
    outputs = [
        body.add_aten(
            node, "empty.memory_format", body.write_type(x), size=list(x.shape), dtype=x.dtype
        )
        for x in examples[len(carried) :]
    ]
    inits = _get_values(body, carried) + outputs
    if is_associative:
        inits = _add_slices(body, node, stacks, 0) + _get_values(body, stacks)
    results = [Value(body.make_value(None).name, each.type) for each in inits]
    counter, skipped = body.symbols.add("min = 0"), int(is_associative)
    rounds = f"{body.symbols.write(stacks[0].meta['val'].shape[0])} - {skipped}"
    header = f"graft.for <{counter}> below <{rounds}> {_write_carried(inits)} {{"
    own = _open_loop(body, _write_results(results) + header, [each.type for each in inits])
    with body.enter_region(node):
        index = body.add_size(f"{counter} + {skipped}")
        slices = _add_slices(body, node, stacks, index)
        _add_region(body, graph, own[:count] + slices + _get_values(body, others))
        values = _get_values(body, given)
        stacked = [
            body.add_aten(node, "select_scatter.default", x.type, self=x, src=y, dim=0, index=index)
            for x, y in zip(own[count:], values[len(carried) :], strict=True)
        ]
        _add_yield(body, values[:count] + stacked)
    body.lines.append(f"}} {body.locations.write(node)}")
    body.values[node] = structure.unflatten(results[count - len(carried) :])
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
        elif node.target in _SCANS:
            _add_scan(body, node)
        body.add(node)
