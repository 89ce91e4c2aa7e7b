"""Merges the traces of a model's paths into one graph with branches."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import fx, nn

from graft._capture._branches._decisions import Decision, Raised
from graft._capture._branches._schedule import Block
from graft._capture._branches._terms import Join, Term, Terms, get_signature, unite
from graft._capture._export import Capture
from graft._importer import _trace
from graft._importer._trace import Input
from graft._support import _syntax, _torch
from graft._support._errors import GraftError
from graft._support._paths import Path

aten = torch.ops.aten


@dataclasses.dataclass
class TracedPath:
    """The last results of its trace are the conditions of its decisions."""

    capture: Capture
    decisions: list[Decision]
    raised: Raised | None
    terms: dict[fx.Node, Term] = dataclasses.field(default_factory=dict)
    kept: Sequence[Term] = ()
    writes: dict[Term, Term] = dataclasses.field(default_factory=dict)

    def get_condition(self, depth: int) -> Term:
        """Return what decided one of its branches."""
        return self.terms[self.capture.trace.results[depth - len(self.decisions)]]

    def get_results(self) -> list[Any]:
        """Return the model's own results."""
        return self.capture.trace.results[: self.capture.call_shape.results.num_leaves]


@dataclasses.dataclass
class _Outcome:
    """What some paths come to. There are no values if all of them raise and write nothing."""

    values: list[Term | None] | None
    kept: list[Term]

    def get_needs(self) -> int:
        return unite(each.needs for each in (*(self.values or ()), *self.kept) if each)


def _find_fork(first: TracedPath, second: TracedPath) -> str:
    pairs = zip(first.decisions, second.decisions, strict=False)
    return next((a.where for a, b in pairs if a.value != b.value), first.decisions[-1].where)


def _refuse_structure(first: TracedPath, second: TracedPath, shown: Sequence[Any]) -> GraftError:
    return GraftError(
        f"{_find_fork(first, second)}: the arms of this branch on a tensor's value give results of "
        f"different structure, {shown[0]} and {shown[1]}; make them give the same, or use "
        "torch.compile"
    )


def _show(path: TracedPath) -> str:
    leaves = ["Tensor" if isinstance(each, fx.Node) else each for each in path.get_results()]
    return repr(path.capture.call_shape.results.unflatten(leaves)).replace("'Tensor'", "Tensor")


def _identify(capture: Capture, position: int) -> Hashable:
    """Return what an input has in common with the same input of another path."""
    given, tensor = capture.trace.inputs[position], capture.state.get(position)
    if tensor is None:
        return given.origin.paths
    # Each trace makes its literals anew.
    if given.origin.paths[0].root == "graph" and given.initial is not None:
        return tensor.dtype, tensor.shape, _syntax.dense_bytes(tensor)
    return id(tensor)


def _get_sizes(example: Any) -> list[str]:
    sizes = [example] if isinstance(example, torch.SymInt) else getattr(example, "shape", ())
    return [str(_torch.get_expr(size)) for size in sizes]


class _Merger:
    def __init__(self, paths: list[TracedPath]) -> None:
        self._paths = paths
        self._returning = [each for each in paths if not each.raised]
        if not self._returning:
            raise GraftError(f"{paths[0].decisions[0].where}: every path through the model raises")
        self._terms = Terms()
        self._scratch = fx.Graph()
        # For each input: its term, and the capture and the position where it was first seen.
        self._inputs: dict[Hashable, tuple[Term, Capture, int]] = {}
        for path in paths:
            self._add_path(path)
        self._written = list(dict.fromkeys(term for path in paths for term in path.writes))
        # A path that writes before it raises must fail after the writes.
        self._late = [each for each in paths if each.raised and each.writes]
        self._choices = self._find_choices()
        self._device = paths[0].capture.trace.find_device()

    def _add_path(self, path: TracedPath) -> None:
        trace, written = path.capture.trace, []
        for position, given in enumerate(trace.inputs):
            key = _identify(path.capture, position)
            node = given.nodes[0] if given.nodes else self._scratch.placeholder("object")
            term = self._terms.add_op(node, ("input", key), (), -1)
            _, known, at = self._inputs.setdefault(key, (term, path.capture, position))
            if _get_sizes(known.trace.inputs[at].example) != _get_sizes(given.example):
                raise GraftError(
                    f"{_find_fork(self._paths[0], path)}: the arms of this branch assume different "
                    f"things of the sizes of {given.origin.paths[0]}; say in dynamic_shapes which "
                    "sizes are equal or fixed"
                )
            self._terms.state |= term.bit if position in path.capture.state else 0
            path.terms.update(dict.fromkeys(given.nodes, term))
            written += [(term, given.written)] if given.written else []
        path.kept = self._terms.add_graph(trace.module.graph, path.get_results(), path.terms)
        path.writes = {term: path.terms[node] for term, node in written}

    def _find_choices(self) -> dict[int, list[Any]]:
        """Return the values of each result that is a constant on every path, but not the same."""
        first, choices = self._returning[0], {}
        for path in self._returning:
            if path.capture.call_shape.results != first.capture.call_shape.results or any(
                isinstance(a, fx.Node) != isinstance(b, fx.Node)
                for a, b in zip(first.get_results(), path.get_results(), strict=True)
            ):
                raise _refuse_structure(first, path, [_show(first), _show(path)])
        for position, values in enumerate(
            zip(*map(TracedPath.get_results, self._returning), strict=True)
        ):
            distinct = list({repr(each): each for each in values}.values())
            if not isinstance(values[0], fx.Node) and len(distinct) > 1:
                choices[position] = distinct
        return choices

    def _add_op(
        self, target: Any, args: Sequence[Any], like: Term, example: Any, **kwargs: Any
    ) -> Term:
        """Return the term for an op that is in no trace, at the place of `like`."""
        nodes = tuple(each.node if isinstance(each, Term) else each for each in args)
        node = self._scratch.call_function(target, nodes, kwargs)
        node.meta = like.node.meta | {"val": example}
        operands = [each for each in args if isinstance(each, Term)]
        return self._terms.add_op(node, get_signature(node), operands, like.position)

    def _add_constant(self, value: bool | int, like: Term) -> Term:
        example = torch.tensor(value)
        kind = {"dtype": example.dtype, "device": self._device}
        return self._add_op(aten.scalar_tensor.default, [value], like, example, **kind)

    def _add_check(self, condition: Term, path: TracedPath, *, late: bool = False) -> Term:
        assert path.raised
        args = condition, path.raised.message, path.raised.kind, late
        return self._add_op(_trace.check, args, path.get_condition(len(path.decisions) - 1), None)

    def _get_outcome(self, path: TracedPath) -> _Outcome:
        last = path.get_condition(len(path.decisions) - 1)
        if path.raised and not path.writes:
            return _Outcome(None, [self._add_check(self._add_constant(False, last), path)])
        values: list[Term | None] = [None] * len(self._returning[0].get_results())
        for position, result in enumerate([] if path.raised else path.get_results()):
            if position in self._choices:
                number = list(map(repr, self._choices[position])).index(repr(result))
                values[position] = self._add_constant(number, last)
            elif isinstance(result, fx.Node):
                values[position] = path.terms[result]
        values += [path.writes.get(term, term) for term in self._written]
        values += [self._add_constant(path is not each, last) for each in self._late]
        return _Outcome(values, list(path.kept))

    def _join(self, paths: list[TracedPath], depth: int) -> _Outcome:
        """Return the outcome of the paths that agree on their first `depth` decisions."""
        if len(paths) == 1 and len(paths[0].decisions) == depth:
            return self._get_outcome(paths[0])
        if any(
            len(x.decisions) <= depth or x.get_condition(depth) is not paths[0].get_condition(depth)
            for x in paths
        ):
            raise GraftError(
                f"{paths[0].decisions[-1].where}: the code before this branch on a tensor's value "
                "differs from one trace to the next, so it must depend on Python state that it "
                "changes; keep that in a buffer, or use torch.compile"
            )
        condition = paths[0].get_condition(depth)
        sides = [[x for x in paths if x.decisions[depth].value is value] for value in (True, False)]
        first, second = (self._join(side, depth + 1) for side in sides)
        common = first.get_needs() & second.get_needs()
        for path in paths:
            marker = path.capture.trace.results[depth - len(path.decisions)]
            common |= unite(term.bit for node, term in path.terms.items() if node <= marker)
        join = Join(self._terms, condition, common)
        if first.values is not None and second.values is not None:
            return _Outcome(
                list(map(join, first.values, second.values)), join.keep(first.kept, second.kept)
            )
        if first.values is None and second.values is None:
            return _Outcome(None, join.keep(first.kept, second.kept))
        going_on, failing = (second, sides[0]) if first.values is None else (first, sides[1])
        if len(failing) > 1:
            checks = (
                join.keep(first.kept, ()) if first.values is None else join.keep((), second.kept)
            )
            return _Outcome(going_on.values, checks + going_on.kept)
        if first.values is None:
            condition = self._add_op(
                aten.logical_not.default, [condition], condition, condition.example
            )
        return _Outcome(going_on.values, [self._add_check(condition, failing[0]), *going_on.kept])

    def _add_input(
        self, graph: fx.Graph, capture: Capture, position: int, taken: set[Path]
    ) -> Input:
        given, node = capture.trace.inputs[position], graph.placeholder(f"input{len(taken)}")
        origin, example = given.origin, given.example
        if taken.intersection(origin.paths):
            origin = dataclasses.replace(origin, paths=(origin.paths[0].item(len(taken)),))
        taken.update(origin.paths)
        if capture is not self._paths[0].capture:
            kind = {"dtype": example.dtype, "device": example.device}
            example = torch.empty_strided(example.shape, example.stride(), **kind)
        node.meta["val"] = example
        return Input(origin, [node], example, given.initial)

    def _build(self, outcome: _Outcome) -> tuple[fx.GraphModule, list[Input], list[Any]]:
        assert outcome.values is not None
        graph, root, taken = fx.Graph(), nn.Module(), set[Path]()
        inputs = {
            term: self._add_input(graph, capture, position, taken)
            for term, capture, position in self._inputs.values()
        }
        block = Block(self._terms, graph, {term: x.nodes[0] for term, x in inputs.items()}, root)
        block.add([*outcome.values, *outcome.kept])
        values = iter(outcome.values)
        results = [
            block.nodes[term] if term else constant
            for constant, term in zip(self._returning[0].get_results(), values, strict=False)
        ]
        for written, term in zip(self._written, values, strict=False):
            inputs[written].written = block.nodes[term] if term else None
        for path, term in zip(self._late, values, strict=True):
            assert term
            block.add([self._add_check(term, path, late=True)])
        graph.output(results)
        return fx.GraphModule(root, graph), list(inputs.values()), results

    def run(self) -> Capture:
        outcome = self._join(self._paths, 0)
        with _torch.propagating(self._paths[0].get_condition(0).example):
            module, inputs, results = self._build(outcome)
        places = [place[1:] for place in self._inputs.values()]
        shape = dataclasses.replace(
            self._returning[0].capture.call_shape,
            sources=[capture.call_shape.sources[at] for capture, at in places],
            choices=list(self._choices.items()),
        )
        traces = [path.capture.trace for path in self._paths]
        trace = dataclasses.replace(
            traces[0],
            module=module,
            inputs=inputs,
            results=results,
            ranges={
                size: each
                for size, each in traces[0].ranges.items()
                if not _torch.depends_on_data(size)
            },
            guards=[guard for each in traces for guard in each.guards],
            argument_guards=[guard for each in traces for guard in each.argument_guards],
            frontend=shape.to_json(),
        )
        state = {new: x.state[at] for new, (x, at) in enumerate(places) if at in x.state}
        objects = {new: x.objects[at] for new, (x, at) in enumerate(places) if at in x.objects}
        return Capture(trace, shape, state, objects)


def merge_paths(paths: list[TracedPath]) -> Capture:
    """Return one capture for them all. A call must meet the guards of every path."""
    return _Merger(paths).run()
