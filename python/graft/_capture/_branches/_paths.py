"""Gives the traces of a model's paths the same inputs and results, for the compiler to merge."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import fx

from graft._capture._branches._decisions import Decision, Raised
from graft._capture._export import Capture
from graft._importer import _trace
from graft._importer._trace import Input, Trace
from graft._support import _syntax
from graft._support._errors import GraftError
from graft._support._paths import Path

# The capture in which an input was first seen, and its position there.
_Place = tuple[Capture, int]


@dataclasses.dataclass
class TracedPath:
    """The last results of its trace are the conditions of its decisions."""

    capture: Capture
    decisions: list[Decision]
    raised: Raised | None

    def get_results(self) -> list[Any]:
        """Return the model's own results."""
        count = 0 if self.raised else self.capture.call_shape.results.num_leaves
        return self.capture.trace.results[:count]


def _show(path: TracedPath) -> str:
    leaves = ["Tensor" if isinstance(each, fx.Node) else each for each in path.get_results()]
    return repr(path.capture.call_shape.results.unflatten(leaves)).replace("'Tensor'", "Tensor")


def _expect_same_structure(first: TracedPath, second: TracedPath) -> None:
    if first.capture.call_shape.results == second.capture.call_shape.results and all(
        isinstance(a, fx.Node) == isinstance(b, fx.Node)
        for a, b in zip(first.get_results(), second.get_results(), strict=True)
    ):
        return
    pairs = zip(first.decisions, second.decisions, strict=False)
    fork = next((a for a, b in pairs if a.value != b.value), first.decisions[-1])
    raise GraftError(
        f"{fork.where}: the arms of this branch on a tensor's value give results of different "
        f"structure, {_show(first)} and {_show(second)}; make them give the same, or use "
        "torch.compile"
    )


def _find_choices(returning: Sequence[TracedPath]) -> dict[int, list[Any]]:
    """Return the values of each result that is a constant on every path, but not the same."""
    choices = {}
    for position, values in enumerate(zip(*map(TracedPath.get_results, returning), strict=True)):
        distinct = list({repr(each): each for each in values}.values())
        if not isinstance(values[0], fx.Node) and len(distinct) > 1:
            choices[position] = distinct
    return choices


def _identify(capture: Capture, position: int) -> Hashable:
    """Return what an input has in common with the same input of another path."""
    given, tensor = capture.trace.inputs[position], capture.state.get(position)
    if tensor is None:
        return given.origin.paths
    # Each trace makes its literals anew.
    if given.origin.paths[0].root == "graph" and given.initial is not None:
        return tensor.dtype, tensor.shape, _syntax.dense_bytes(tensor)
    return id(tensor)


def _align_inputs(capture: Capture, places: dict[Hashable, _Place]) -> list[Input]:
    """Return one of a capture's inputs for each place, with no nodes if it does not use that."""
    inputs, taken = {}, set[Path]()
    for key, (first, position) in places.items():
        given = first.trace.inputs[position]
        origin = given.origin
        if taken.intersection(origin.paths):
            origin = dataclasses.replace(origin, paths=(origin.paths[0].item(len(taken)),))
        taken.update(origin.paths)
        inputs[key] = Input(origin, [], given.example, given.initial)
    for position, given in enumerate(capture.trace.inputs):
        aligned = inputs[_identify(capture, position)]
        aligned.nodes += given.nodes
        aligned.example, aligned.written = given.example, given.written or aligned.written
    return list(inputs.values())


def _mark_path(path: TracedPath, choices: dict[int, list[Any]]) -> Trace:
    """Put the decisions and the exception in the graph. A choice of constants becomes a number."""
    trace, results = path.capture.trace, path.get_results()
    graph = trace.module.graph
    conditions = trace.results[len(trace.results) - len(path.decisions) :]
    for condition, decision in zip(conditions, path.decisions, strict=True):
        with graph.inserting_after(condition):
            marker = graph.call_function(_trace.decide, (condition, decision.value))
        marker.meta = condition.meta | {"val": None}
    with graph.inserting_before(graph.output_node()):
        if path.raised:
            graph.call_function(_trace.fail, (path.raised.message, path.raised.kind))
            return dataclasses.replace(trace, results=[])
        kind: dict[str, Any] = {"dtype": torch.int64, "device": trace.find_device()}
        for position, values in choices.items():
            number = list(map(repr, values)).index(repr(results[position]))
            results[position] = graph.call_function(
                torch.ops.aten.scalar_tensor.default, (number,), kind
            )
            results[position].meta["val"] = conditions[0].meta["val"].new_empty((), **kind)
    return dataclasses.replace(trace, results=results)


def unite_paths(paths: Sequence[TracedPath]) -> Capture:
    """Return the capture of the first path, with the others as its trace's `siblings`."""
    returning = [each for each in paths if not each.raised]
    for path in returning:
        _expect_same_structure(returning[0], path)
    choices, places = _find_choices(returning), dict[Hashable, _Place]()
    for capture in (each.capture for each in paths):
        for position in range(len(capture.trace.inputs)):
            places.setdefault(_identify(capture, position), (capture, position))
    first, *others = (
        dataclasses.replace(_mark_path(each, choices), inputs=_align_inputs(each.capture, places))
        for each in paths
    )
    shape = dataclasses.replace(
        (returning or paths)[0].capture.call_shape,
        sources=[capture.call_shape.sources[at] for capture, at in places.values()],
        choices=list(choices.items()),
    )
    numbered = list(enumerate(places.values()))
    return Capture(
        dataclasses.replace(first, siblings=others, frontend=shape.to_json()),
        shape,
        {new: x.state[at] for new, (x, at) in numbered if at in x.state},
        {new: x.objects[at] for new, (x, at) in numbered if at in x.objects},
    )
