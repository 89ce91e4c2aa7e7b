"""Calls of a Program as operators in the graph that `torch.compile` captures.

The graph never sees the state. It takes a handle's token instead, so one graph serves all clones,
and the operators are marked as having effects, so they are neither dropped nor reordered. An
operator may not write or alias its inputs, so that is done around it.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import torch

from graft._program._call_sizes import CallSizes
from graft._program._dispatch import Dispatcher
from graft._program._entry import Entry
from graft._program._handle import find_family, find_handle
from graft._runtime._executable import Result
from graft._support import _syntax, _torch
from graft._support._errors import GraftError


def _refuse(what: str) -> NoReturn:
    raise GraftError(f"torch.compile cannot capture a call of a Program that {what}")


def _refuse_size(**_range: int | None) -> NoReturn:
    _refuse("gives a number which depends on data")


def _split(leaves: Sequence[Any]) -> tuple[list[torch.Tensor], list[Any], str]:
    """Return the tensors, the integers, and JSON that says where they go and holds the rest."""
    tensors, integers, places = [], [], list[Any]()
    for leaf in leaves:
        if isinstance(leaf, torch.Tensor):
            places.append(["tensor", len(tensors)])
            tensors.append(leaf.detach())
        elif type(leaf) in (int, torch.SymInt):
            places.append(["integer", len(integers)])
            integers.append(leaf)
        elif isinstance(leaf, torch.SymFloat | torch.SymBool):
            places.append(["other", (float if isinstance(leaf, torch.SymFloat) else bool)(leaf)])
        elif isinstance(leaf, bool | float | str | None):
            places.append(["other", leaf])
        else:
            _refuse(f"takes a {type(leaf).__name__}")
    return tensors, integers, json.dumps(places)


def _join(tensors: Sequence[torch.Tensor], integers: Sequence[int], places: str) -> list[Any]:
    lists: dict[str, Sequence[Any]] = {"tensor": tensors, "integer": integers}
    return [lists[kind][each] if kind in lists else each for kind, each in json.loads(places)]


def _list_fresh(entry: Entry) -> dict[int, Result]:
    """Return by position the results that the operator gives."""
    rules = enumerate(entry.executable.signature.results)
    return {at: rule for at, rule in rules if rule.output is not None or rule.view is not None}


def _get_leaf(entry: Entry, position: int) -> int:
    return (entry.shape.sources[position] or (0, ""))[0]


def _list_written(entry: Entry) -> list[int]:
    """Return the leaves whose new values follow those results."""
    return [_get_leaf(entry, position) for position in entry.written_arguments]


@torch.library.custom_op("graft::call", mutates_args=())
def _call_operator(
    token: torch.Tensor,
    family: str,
    name: str,
    tensors: list[torch.Tensor],
    integers: list[int],
    places: str,
) -> list[torch.Tensor]:
    entry, leaves = find_family(family).entries[name], _join(tensors, integers, places)
    written = _list_written(entry)
    for leaf in written:
        leaves[leaf] = leaves[leaf].clone(memory_format=torch.contiguous_format)
    dispatcher = Dispatcher(find_handle(token).state, [entry])
    results = dispatcher.act(lambda _entry, instance, values: instance.run(values), leaves)
    fresh = [
        results[at].clone(memory_format=torch.contiguous_format) if rule.view else results[at]
        for at, rule in _list_fresh(entry).items()
    ]
    return fresh + [leaves[leaf] for leaf in written]


@_call_operator.register_fake
def _predict_results(
    _token: torch.Tensor,
    family: str,
    name: str,
    tensors: list[torch.Tensor],
    integers: list[int],
    places: str,
) -> list[torch.Tensor]:
    entry, leaves = find_family(family).entries[name], _join(tensors, integers, places)
    sizes = CallSizes(entry, leaves, torch.library.get_ctx().new_dynamic_size)
    sizes.bind()
    device = find_family(family).device
    fresh = [sizes.make_result(rule, device) for rule in _list_fresh(entry).values()]
    return fresh + [leaves[leaf].new_empty(leaves[leaf].shape) for leaf in _list_written(entry)]


@torch.library.custom_op("graft::reset", mutates_args=())
def reset(token: torch.Tensor) -> None:
    """Reset the state of a token's handle."""
    find_handle(token).state.reset()


reset.register_fake(lambda _token: None)
_torch.keep_in_order("graft::call")
_torch.keep_in_order("graft::reset")


def _choose_variant(variants: list[Entry], leaves: list[Any]) -> tuple[Entry, CallSizes]:
    problems = []
    for entry in variants:
        sizes = CallSizes(entry, leaves, _refuse_size)
        if (problem := sizes.bind()) is None:
            return entry, sizes
        problems.append(problem)
    raise GraftError(problems[0])


def _capture(token: torch.Tensor, family: str, variants: list[Entry], leaves: list[Any]) -> Any:
    parts = _split(leaves)
    entry, sizes = _choose_variant(variants, leaves)
    rules = [each for each in entry.executable.signature.results if each.kind != "write"]
    if entry.shape.choices or any(rule.object is not None for rule in rules):
        _refuse("gives a Python value which depends on data")
    outputs = _call_operator(token, family, entry.executable.name, *parts)
    fresh = dict(zip(_list_fresh(entry), outputs, strict=False))
    with torch.no_grad():
        for leaf, value in zip(_list_written(entry), outputs[len(fresh) :], strict=True):
            leaves[leaf].copy_(value)

    def build(position: int) -> Any:
        rule = rules[position]
        if position in fresh:
            return fresh[position]
        if rule.kind == "repeat":
            return build(rule.position)
        if rule.kind == "input":
            return leaves[_get_leaf(entry, rule.position)]
        if rule.kind == "size":
            return sizes.get_reported(rule.reported)
        device = find_family(family).device
        return _syntax.read_constant(rule.constant, device, entry.executable.opaque)

    return entry.shape.unflatten([build(position) for position in range(len(rules))])


@_torch.hide_from_dynamo
def call(
    token: torch.Tensor, family: str, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Call an entry point. The token is real after a graph break, or with no compiler at all."""
    variants = find_family(family).get_variants(name)
    if type(token) is torch.Tensor:
        return Dispatcher(find_handle(token).state, variants).call(args, kwargs)
    return _capture(token, family, variants, variants[0].shape.flatten(args, kwargs))
