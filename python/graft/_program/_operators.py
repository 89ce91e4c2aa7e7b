"""Calls of a Program as operators in the graph that `torch.compile` captures.

The graph never sees the state. It takes a handle's token instead, so one graph serves all clones.
The operators are marked as having effects, but Inductor reorders even those. So each also gives a
copy of the token, which the next one takes.

An operator may neither write nor alias its inputs, and gives only tensors. Dynamo traces `call`,
which makes up for that. An integer comes back to it as the shape of an empty tensor.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from graft._program._call_sizes import CallSizes
from graft._program._dispatch import Dispatcher
from graft._program._entry import Entry
from graft._program._handle import Handle, find_family, find_handle
from graft._runtime._executable import Result
from graft._runtime._instance import Instance
from graft._support import _syntax, _torch
from graft._support._errors import GraftError

# A CUDA graph around a call would replay it for the handle that was recorded.
_TAGS = (torch.Tag.cudagraph_unsafe,)


def _split(leaves: Sequence[Any]) -> tuple[Any, ...] | None:
    """Return the tensors, the ints, the floats, and a literal with their places and the rest."""
    lists: dict[str, list[Any]] = {"tensor": [], "int": [], "float": []}
    places = ""
    for leaf in leaves:
        if isinstance(leaf, bool | str) or leaf is None:
            places += f"('other', {leaf!r}),"
            continue
        kind = "tensor" if isinstance(leaf, torch.Tensor) else type(leaf).__name__
        if kind not in lists:
            return None
        places += f"('{kind}', {len(lists[kind])}),"
        lists[kind].append(leaf.detach() if kind == "tensor" else leaf)
    return lists["tensor"], lists["int"], lists["float"], f"[{places}]"


def _join(tensors: Any, ints: Any, floats: Any, places: str) -> list[Any]:
    lists = {"tensor": tensors, "int": ints, "float": floats}
    return [lists[kind][x] if kind in lists else x for kind, x in ast.literal_eval(places)]


def _encode(number: Any) -> torch.Tensor:
    return torch.empty(0, torch.sym_max(number, 0), torch.sym_max(-number, 0), device="cpu")  # type: ignore[no-untyped-call]


def _decode(tensor: torch.Tensor) -> int:
    return tensor.shape[1] - tensor.shape[2]


def _list_fresh(entry: Entry) -> dict[int, Result]:
    """Return by position the results that the operator gives."""
    return {
        position: rule
        for position, rule in enumerate(entry.executable.signature.results)
        if rule.output is not None or rule.view is not None or rule.kind == "size"
    }


def _get_leaf(entry: Entry, position: int) -> int:
    return (entry.shape.sources[position] or (0, ""))[0]


def _list_written(entry: Entry) -> list[int]:
    """Return the leaves whose new values follow those results."""
    return [_get_leaf(entry, position) for position in entry.written_arguments]


def _run(token: torch.Tensor, family: str, name: str, *parts: Any) -> list[torch.Tensor]:
    """Return the fresh results, the written arguments, the variant's number and the token."""
    variants = find_family(family).get_variants(name)

    def act(entry: Entry, instance: Instance, values: list[Any]) -> list[torch.Tensor]:
        for at in entry.written_arguments:
            values[at] = values[at].clone(memory_format=torch.contiguous_format)
        results, outputs = instance.run(values), []
        for at, rule in _list_fresh(entry).items():
            if rule.view is not None:
                results[at] = results[at].clone(memory_format=torch.contiguous_format)
            outputs.append(_encode(results[at]) if rule.kind == "size" else results[at])
        written = [values[at] for at in entry.written_arguments]
        return [*outputs, *written, _encode(variants.index(entry)), token.clone()]

    return Dispatcher(find_handle(token).state, list(variants)).act(act, _join(*parts))


def _predict(token: torch.Tensor, family: str, name: str, *parts: Any) -> list[torch.Tensor]:
    """Return fake tensors like those that `_run` will give."""
    leaves, device, problems = _join(*parts), find_family(family).device, []
    for number, entry in enumerate(find_family(family).get_variants(name)):
        sizes = CallSizes(entry, leaves, torch.library.get_ctx().new_dynamic_size)
        if problem := sizes.bind():
            problems.append(problem)
            continue
        outputs = [
            _encode(sizes.get_reported(rule.reported))
            if rule.kind == "size"
            else sizes.make_result(rule, device)
            for rule in _list_fresh(entry).values()
        ]
        written = [leaves[leaf].new_empty(leaves[leaf].shape) for leaf in _list_written(entry)]
        return [*outputs, *written, _encode(number), token.clone()]
    raise GraftError(problems[0])


_call_operator = torch.library.custom_op(
    "graft::call",
    _run,
    mutates_args=(),
    tags=_TAGS,
    schema="(Tensor token, str family, str name, Tensor[] tensors, SymInt[] ints, float[] floats, "
    "str places) -> Tensor[]",
)
_call_operator.register_fake(_predict)
_torch.keep_in_order("graft::call")


@torch.library.custom_op("graft::reset", mutates_args=(), tags=_TAGS)
def _reset_operator(token: torch.Tensor) -> torch.Tensor:
    find_handle(token).state.reset()
    return token.clone()


_reset_operator.register_fake(torch.empty_like)
_torch.keep_in_order("graft::reset")


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _can_capture(family: str, name: str) -> bool:
    """A graph holds neither a module's tensors nor a Python value that depends on data."""
    return not any(
        entry.shape.choices
        or any(source and source[1] for source in entry.shape.sources)
        or any(rule.object is not None for rule in entry.executable.signature.results)
        for entry in find_family(family).get_variants(name)
    )


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _explain_outputs(family: str, name: str, number: int) -> tuple[Any, ...]:
    """Return where each of a variant's results is found, and which leaves it writes."""
    entry = find_family(family).get_variants(name)[number]
    rules, fresh = entry.executable.signature.results, list(_list_fresh(entry))

    def locate(position: int) -> tuple[str, Any]:
        rule = rules[position]
        if position in fresh:
            return "size" if rule.kind == "size" else "output", fresh.index(position)
        if rule.kind == "repeat":
            return locate(rule.position)
        if rule.kind == "input":
            return "leaf", _get_leaf(entry, rule.position)
        device, opaque = find_family(family).device, entry.executable.opaque
        return "constant", _syntax.read_constant(rule.constant, device, opaque)

    places = tuple(locate(at) for at, rule in enumerate(rules) if rule.kind != "write")
    return places, tuple(enumerate(_list_written(entry), len(fresh)))


@torch.compiler.disable(  # type: ignore[no-untyped-call, untyped-decorator]
    reason="the Program takes a Python object, or gives a Python value that depends on data"
)
def _call_outside_graph(handle: Handle, name: str, args: Any, kwargs: Any) -> Any:
    return Dispatcher(handle.state, handle.family.get_variants(name)).call(args, kwargs)


def call(handle: Handle, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """Call an entry point in a way that Dynamo can trace."""
    family = handle.family
    leaves = family.entries[name].shape.flatten(args, kwargs)
    parts = _split(leaves)
    if parts is None or not _can_capture(family.name, name):
        return _call_outside_graph(handle, name, args, kwargs)
    outputs = _call_operator(handle.token, family.name, name, *parts)
    number, handle.token = _decode(outputs[-2]), outputs[-1]
    places, writes = _explain_outputs(family.name, name, number)
    with torch.no_grad():
        for output, leaf in writes:
            leaves[leaf].copy_(outputs[output])
    results = []
    for kind, which in places:
        found = which if kind == "constant" else (leaves if kind == "leaf" else outputs)[which]
        results.append(_decode(found) if kind == "size" else found)
    return family.get_variants(name)[number].shape.unflatten(results)


def reset(handle: Handle) -> None:
    """Reset the state in a way that Dynamo can trace."""
    handle.token = _reset_operator(handle.token)
