"""Numbers the values of several traces, and joins those that differ by the way a branch went.

Sets of terms are integers with a bit for each, since every term has two such sets.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import fx

from graft._support import _torch

Pair = tuple["Term", "Term"]


@dataclasses.dataclass(eq=False)
class Term:
    """A value, or an op that is kept for its effect.

    A choice has the operands condition, true value and false value, and computes only the value
    that it picks. None there stands for a value that nobody will look at.
    """

    # The op and its constant arguments; for a choice, the node of its condition.
    node: fx.Node
    signature: Hashable
    # The terms of the node's arguments, then the effect that comes before it, if any.
    operands: tuple[Any, ...]
    is_choice: bool
    # Where it stood in its trace.
    position: int
    example: Any
    bit: int
    # Itself and what it depends on; and those of them that are computed whenever it is.
    reach: int
    needs: int


def unite(sets: Iterable[int]) -> int:
    """Return the union."""
    return functools.reduce(operator.or_, sets, 0)


def _get_site(node: fx.Node) -> Hashable:
    stack = node.meta.get("nn_module_stack") or {}
    return node.meta.get("stack_trace"), tuple(str(entry[0]) for entry in stack.values())


def _get_layout(example: Any) -> Hashable:
    """Return what two tensors must share for one to pass for the other; None for no tensor."""
    if not isinstance(example, torch.Tensor) or example.layout != torch.strided:
        return None
    if any(map(_torch.get_data_symbol, example.shape)):
        return object()
    return _torch.get_type(example), tuple(str(_torch.get_expr(x)) for x in example.stride())


def _get_storages(node: fx.Node) -> set[int]:
    tensors = filter(torch.is_tensor, _torch.flatten(node.meta.get("val"))[0])
    return {_torch.get_storage_id(each) for each in tensors if each.layout == torch.strided}


class _Operand:
    def __repr__(self) -> str:
        return "%"


def get_signature(node: fx.Node) -> Hashable:
    """Return all that says what a node computes, but for which nodes it takes."""
    if node.op == "get_attr":
        module = operator.attrgetter(str(node.target))(node.graph.owning_module)
        if not isinstance(module, fx.GraphModule):
            return id(module)
        numbers = {inner: number for number, inner in enumerate(module.graph.nodes)}
        return tuple(
            (
                None if x.op == "placeholder" else get_signature(x),
                repr(fx.map_arg((x.args, x.kwargs), numbers.get)),
            )
            for x in numbers
        )
    return node.target, repr(fx.map_arg((node.args, node.kwargs), lambda _: _Operand()))  # type: ignore[arg-type, return-value]


class Terms:
    """Every term so far. Operands come before the terms that use them."""

    def __init__(self) -> None:
        self.all: list[Term] = []
        self.effects = 0
        self.state = 0
        self._known: dict[Hashable, Term] = {}

    def members(self, bits: int) -> Iterator[Term]:
        """Yield the terms of a set, operands first."""
        while bits:
            lowest = bits & -bits
            yield self.all[lowest.bit_length() - 1]
            bits ^= lowest

    def _add(
        self, key: Hashable, operands: Sequence[Term | None], needs: int, **fields: Any
    ) -> Term:
        if key not in self._known:
            bit = 1 << len(self.all)
            reach = unite(each.reach for each in operands if each) | bit
            term = Term(operands=tuple(operands), bit=bit, reach=reach, needs=needs | bit, **fields)
            self.all.append(self._known.setdefault(key, term))
        return self._known[key]

    def add_op(
        self, node: fx.Node, signature: Hashable, operands: Sequence[Term], position: int
    ) -> Term:
        """Return the term for an op."""
        needs = unite(each.needs for each in operands)
        fields = {"node": node, "signature": signature, "example": node.meta.get("val")}
        return self._add(
            (signature, *operands), operands, needs, is_choice=False, position=position, **fields
        )

    def add_choice(
        self,
        condition: Term,
        first: Term | None,
        second: Term | None,
        early: int,
        *,
        valued: bool = True,
    ) -> Term:
        """Return a choice. What it uses of `early` is computed before the branch."""
        arms = [each for each in (first, second) if each]
        early = early & unite(each.reach for each in arms) | (
            first.needs & second.needs if first and second else 0
        )
        return self._add(
            ("choice", condition, first, second, valued),
            (condition, first, second),
            condition.needs | unite(each.needs for each in self.members(early)),
            node=condition.node,
            signature="choice",
            is_choice=True,
            position=condition.position,
            example=arms[0].example if valued else None,
        )

    def add_graph(
        self, graph: fx.Graph, results: Sequence[Any], terms: dict[fx.Node, Term]
    ) -> Sequence[Term]:
        """Add a term to `terms` for each node but the inputs. Return those kept for an effect."""
        seen = set[int]().union(*(_get_storages(x) for x in results if isinstance(x, fx.Node)))
        repeats = collections.Counter[Hashable]()
        kept: list[Term] = []
        last: list[Term] = []
        for position, node in enumerate(graph.nodes):
            # The types that these assert are part of each term.
            if node.op in ("placeholder", "output") or "_assert_tensor_metadata" in str(
                node.target
            ):
                continue
            taken: list[fx.Node] = []
            fx.map_arg((node.args, node.kwargs), taken.append)
            operands = [terms[each] for each in taken]
            # Export drops such a copy where it is a buffer's last write, so on only some paths.
            if (
                node.target is torch.ops.aten.copy.default
                and len(taken) == 2
                and len({_torch.get_type(x.meta["val"]) for x in taken}) == 1
            ):
                terms[node] = operands[-1]
                continue
            is_kept = node.op == "call_function" and _torch.has_effect(node)
            is_ordered = is_kept and (
                node.meta.get("val") is not None or "assert" not in str(node.target)
            )
            operands += last if is_ordered else []
            # Two equal ops of one trace stay two if the caller would see them share memory.
            signature = get_signature(node), _get_site(node)
            earlier = repeats[key := (signature, *operands)]
            is_seen = _get_storages(node) & seen
            repeats[key] += bool(is_seen)
            term = terms[node] = self.add_op(
                node, (signature, earlier if is_seen else 0), operands, position
            )
            if is_ordered:
                self.effects, last = self.effects | term.bit, [term]
            elif is_kept:
                kept.append(term)
        return [*kept, *last]


class Join:
    """Joins what two arms compute. Ops from the same line of the model become one after both."""

    def __init__(self, terms: Terms, condition: Term, common: int) -> None:
        self._terms = terms
        self._condition = condition
        # What is computed whichever way the branch goes.
        self._common = common
        self._joined: dict[Pair, Term] = {}

    def _can_pair(self, first: Term | None, second: Term | None) -> bool:
        if first is second or first is None or second is None:
            return first is second
        if (layout := _get_layout(first.example)) is None:
            return self.can_merge(first, second)
        # Choosing between two weights would copy one, and keep both from being packed.
        is_state = first.bit & self._terms.state and second.bit & self._terms.state
        return layout == _get_layout(second.example) and not is_state

    def can_merge(self, first: Term, second: Term) -> bool:
        """Tell whether two terms are one piece of code, which can follow the branch."""
        bits, schema = first.bit | second.bit, _torch.get_schema(first.node.target)
        effects = self._terms.effects & ~self._common
        return (
            not bits & (self._common | effects)
            and first.is_choice == second.is_choice
            and first.node.op == second.node.op == "call_function"
            and (first.is_choice or get_signature(first.node) == get_signature(second.node))
            and _get_site(first.node) == _get_site(second.node)
            # Merging choices nests this branch inside theirs, which could repeat an effect.
            and not (first.is_choice and (first.reach | second.reach) & effects)
            and not (schema and any(each.name == "storage_offset" for each in schema.arguments))
            and len(first.operands) == len(second.operands)
            and all(map(self._can_pair, first.operands, second.operands))
        )

    def _merge(self, first: Term, second: Term) -> Term:
        operands = [self._get(*pair) for pair in zip(first.operands, second.operands, strict=True)]
        if not first.is_choice:
            signature = first.signature, second.signature
            position = max(first.position, second.position)
            return self._terms.add_op(first.node, signature, operands, position)
        early = first.needs & second.needs | unite(
            term.bit
            for (a, b), term in self._joined.items()
            if a.bit & first.needs and b.bit & second.needs
        )
        return self._terms.add_choice(
            operands[0], operands[1], operands[2], early, valued=first.example is not None
        )

    def _get(self, first: Any, second: Any) -> Any:
        return first if first is second else self._joined[first, second]

    def __call__(self, first: Term | None, second: Term | None) -> Term | None:
        """Return the term that is `first` if the condition holds, and `second` if not."""
        if first is second:
            return first
        if first is None or second is None:
            return self._terms.add_choice(self._condition, first, second, self._common)
        merges: dict[Pair, bool] = {}
        pending = [(first, second)]
        for pair in pending:
            if pair[0] is not pair[1] and pair not in merges and pair not in self._joined:
                merges[pair] = self.can_merge(*pair)
                pending += (
                    zip(pair[0].operands, pair[1].operands, strict=True) if merges[pair] else ()
                )
        for pair in sorted(merges, key=lambda each: each[0].bit):
            self._joined[pair] = (
                self._merge(*pair)
                if merges[pair]
                else self._terms.add_choice(self._condition, *pair, self._common)
            )
        return self._joined[first, second]

    def keep(self, first: Sequence[Term], second: Sequence[Term]) -> list[Term]:
        """Return terms with the effects of `first` if the condition holds, else of `second`."""
        kept, others = [], [each for each in second if each not in first]
        for term in first:
            twin = next((each for each in others if self.can_merge(term, each)), None)
            if twin:
                others.remove(twin)
            kept.append(
                term if term in second else self(term, twin) if twin else self._keep(term, None)
            )
        return [each for each in kept if each] + [self._keep(None, each) for each in others]

    def _keep(self, first: Term | None, second: Term | None) -> Term:
        return self._terms.add_choice(self._condition, first, second, self._common, valued=False)
