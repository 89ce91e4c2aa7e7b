"""Turns terms into a graph, in which the choices on one condition are one branch."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx, nn

from graft._capture._branches._terms import Term, Terms, unite
from graft._importer import _trace
from graft._importer._locations import find_line
from graft._support import _torch
from graft._support._errors import GraftError


def _add_node(graph: fx.Graph, like: fx.Node, target: Any, args: Any, kwargs: Any) -> fx.Node:
    """The examples are computed anew, since each trace had symbols and storages of its own."""
    node = graph.call_function(target, args, kwargs)
    node.meta = {key: like.meta.get(key) for key in ("stack_trace", "nn_module_stack")}
    if target not in (_trace.branch, _trace.check):
        args, kwargs = fx.map_arg((args, kwargs), lambda each: each.meta["val"])
        node.meta["val"] = target(*args, **kwargs)
    return node


def _describe(example: Any) -> str:
    if not isinstance(example, torch.Tensor):
        return f"the number {example}"
    return f"a {str(example.dtype).removeprefix('torch.')} tensor of shape {list(example.shape)}"


def _make_example(condition: fx.Node, first: Any, second: Any) -> torch.Tensor:
    """Return the example for a result of a branch, if its arms agree on one."""
    if (
        not (isinstance(first, torch.Tensor) and isinstance(second, torch.Tensor))
        or _torch.get_type(first) != _torch.get_type(second)
        or first.layout != torch.strided
    ):
        file, line = find_line(condition) or ("the model", "")
        raise GraftError(
            f"{file.rpartition('/')[2]}:{line}: the arms of this branch on a tensor's value give "
            f"results of different structure, {_describe(first)} and {_describe(second)}; make "
            "them give the same, or use torch.compile"
        )
    return torch.empty_strided(first.shape, first.stride(), dtype=first.dtype, device=first.device)


class Block:
    """One graph. `nodes` are those of the graphs around it, and `root` gets any subgraphs."""

    def __init__(
        self, terms: Terms, graph: fx.Graph, nodes: dict[Term, fx.Node], root: nn.Module
    ) -> None:
        self.graph = graph
        self.nodes = dict(nodes)
        self._terms = terms
        self._root = root
        self._pending = self._started = 0
        graph.owning_module = root  # type: ignore[assignment]

    def add(self, wanted: Sequence[Term | None]) -> None:
        """Add what these terms always need, in the order of the model as far as can be."""
        self._pending = unite(each.needs for each in wanted if each)
        self._pending &= ~unite(each.bit for each in self.nodes)
        for term in sorted(self._terms.members(self._pending), key=lambda each: each.position):
            self._add_with_operands(term)

    def _add_operands(self, terms: Sequence[Term]) -> None:
        bits = unite(each.bit for each in terms)
        self._started |= bits
        for term in self._terms.members(
            unite(each.reach for each in terms) & self._pending & ~bits
        ):
            self._add_with_operands(term)

    def _add_with_operands(self, term: Term) -> None:
        if not term.bit & self._pending:
            return
        self._add_operands([term])
        group = [term]
        if term.is_choice:
            alike = [
                each
                for each in self._terms.members(self._pending)
                if each.is_choice and each.operands[0] is term.operands[0]
            ]
            blocking = (unite(each.bit for each in alike) | self._started) & self._pending
            group += [x for x in alike if not x.bit & self._started and x.reach & blocking == x.bit]
            self._add_operands(group)
            self._add_branch(group)
        else:
            self._add_op(term)
        self._pending &= ~unite(each.bit for each in group)

    def _add_op(self, term: Term) -> None:
        like, operands = term.node, iter(term.operands)
        if like.op == "get_attr":
            module = operator.attrgetter(str(like.target))(like.graph.owning_module)
            name = f"subgraph{term.bit.bit_length()}"
            self._root.add_module(name, module)
            self.nodes[term] = self.graph.create_node("get_attr", name)
            self.nodes[term].meta["val"] = module
            return
        args, kwargs = fx.map_arg((like.args, like.kwargs), lambda _: self.nodes[next(operands)])
        self.nodes[term] = _add_node(self.graph, like, like.target, args, kwargs)

    def _add_branch(self, choices: list[Term]) -> None:
        condition = self.nodes[choices[0].operands[0]]
        arms = [Block(self._terms, fx.Graph(), self.nodes, self._root) for _ in range(2)]
        for side, arm in enumerate(arms, 1):
            arm.add([each.operands[side] for each in choices])
        valued = [each for each in choices if each.example is not None]
        results: list[list[fx.Node]] = [[], []]
        for choice in valued:
            given = [x and arm.nodes[x] for arm, x in zip(arms, choice.operands[1:], strict=True)]
            like = (given[0] or given[1]).meta["val"]
            for arm, node, found in zip(arms, given, results, strict=True):
                full = torch.ops.aten.full.default, (list(like.shape), 0)
                kind = {"dtype": like.dtype, "device": like.device}
                found.append(node or _add_node(arm.graph, condition, *full, kind))
        for arm, found in zip(arms, results, strict=True):
            arm.graph.output(found)
        branch = _add_node(self.graph, condition, _trace.branch, (condition,), {})
        branch.meta["arms"] = [arm.graph for arm in arms]
        branch.meta["val"] = [
            _make_example(condition, first.meta["val"], second.meta["val"])
            for first, second in zip(*results, strict=True)
        ]
        self.nodes.update(dict.fromkeys(choices, branch))
        for position, choice in enumerate(valued):
            self.nodes[choice] = _add_node(
                self.graph, condition, operator.getitem, (branch, position), {}
            )
