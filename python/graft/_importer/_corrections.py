"""Puts traced graphs into forms that PyTorch's own stages treat as eager does."""

from __future__ import annotations

from typing import Any

import torch
from torch import fx
from torch.nn import functional

from graft._support import _torch

aten = torch.ops.aten
# Each takes an input, a probability and a flag, whose name and default these are.
_DROPOUTS: dict[Any, tuple[str, bool]] = {
    functional.dropout: ("training", True),
    torch.dropout: ("train", True),
    aten.dropout: ("train", True),
    aten.dropout.default: ("train", True),
}


def _is_inactive_dropout(node: fx.Node) -> bool:
    if node.op != "call_function" or node.target not in _DROPOUTS:
        return False
    flag, default = _DROPOUTS[node.target]
    given: dict[str, Any] = dict(zip(("input", "p", flag), node.args, strict=False)) | node.kwargs
    return given.get(flag, default) is False or given.get("p") == 0


def bypass_dropouts(module: fx.GraphModule) -> None:
    """An inactive dropout gives its input itself, where PyTorch's decomposition gives a copy."""
    for each in module.modules():
        if not isinstance(each, fx.GraphModule):
            continue
        for node in filter(_is_inactive_dropout, list(each.graph.nodes)):
            source: Any = node.args[0] if node.args else node.kwargs["input"]
            # The node stays, since an exported program's signature may name it.
            node.target, node.args, node.kwargs = aten.alias.default, (source,), {}
        each.recompile()


def factor_contiguously(determinant: Any, matrix: torch.Tensor) -> Any:
    """A decomposition. PyTorch factors the transpose of a real matrix just if that is contiguous.

    The gradient relies on the choice, and a program's strides need not be the traced ones.
    """
    if matrix.is_complex() or matrix.is_contiguous():
        return NotImplemented
    return determinant(matrix.mT.contiguous())


def _get_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


@fx.has_side_effect
def _swap_state(device: str, state: torch.Tensor | None) -> torch.Tensor:
    """Return the state of a device's generator, and replace it if another is given."""
    generator = _get_generator(torch.device(device))
    previous = generator.get_state()
    if state is not None:
        generator.set_state(state)
    return previous


def name_arguments(node: fx.Node) -> dict[str, Any]:
    """Return all arguments of an operator's call, by their names in its schema."""
    given = {each.name: each.default_value for each in _torch.get_schema(node.target).arguments}
    return given | dict(zip(given, node.args, strict=False)) | node.kwargs


def draws(node: fx.Node) -> bool:
    """Tell whether a random operator draws. Attention counts as one even without dropout."""
    return bool(name_arguments(node).get("dropout_p") != 0)


def _get_first_tensor(node: fx.Node) -> torch.Tensor:
    example: torch.Tensor = _torch.flatten(node.meta["val"])[0][0]
    return example


def _unwrap_saving(node: fx.Node) -> None:
    state, result = sorted(node.users, key=lambda user: user.args[1] != 0)
    target: Any = node.args[0]
    node.target, node.args, node.meta = target, node.args[1:], result.meta
    result.replace_all_uses_with(node)
    node.graph.erase_node(result)
    example = _get_first_tensor(node)
    if draws(node):
        state.target, state.args = _swap_state, (str(example.device), None)
    else:
        state.target, state.args = aten.full.default, ([0], 0)
        state.kwargs = {"dtype": example.dtype, "device": example.device}
        state.meta["val"] = example.new_empty(0)
    node.prepend(state)


def _unwrap_restoring(node: fx.Node) -> None:
    wrapped: Any = node.args
    state, node.target, node.args = wrapped[0], wrapped[1], wrapped[2:]
    examples = (each.meta.get("val") for each in node.graph.find_nodes(op="placeholder"))
    like = next(x for x in examples if isinstance(x, torch.Tensor) and not _torch.has_data(x))
    args, kwargs = fx.map_arg((node.args, node.kwargs), lambda each: each.meta["val"])
    with _torch.propagating(like):
        node.meta["val"] = wrapped[1](*args, **kwargs)
    if draws(node):
        device = str(_get_first_tensor(node).device)
        with node.graph.inserting_before(node):
            previous = node.graph.call_function(_swap_state, (device, state))
        with node.graph.inserting_after(node):
            node.graph.call_function(_swap_state, (device, previous))
    else:
        state.meta["val"] = _get_first_tensor(node).new_empty(0)


def unwrap_recomputed_draws(graph: fx.Graph) -> None:
    """Make plain operators of the random ones that an activation checkpoint runs twice.

    The generator's state is saved and restored around them, unless they draw nothing.
    """
    saving, restoring = _torch.find_state_wrappers(graph)
    for node in saving:
        _unwrap_saving(node)
    for node in restoring:
        _unwrap_restoring(node)
