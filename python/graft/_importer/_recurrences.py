"""Keeps LSTM, GRU and RNN layers whole while tracing, which would unroll them to one length."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch import fx
from torch.overrides import TorchFunctionMode

from graft._support import _torch

aten = torch.ops.aten
_ORIGINALS = {
    torch.lstm: aten.lstm.input,
    torch.gru: aten.gru.input,
    torch.rnn_tanh: aten.rnn_tanh.input,
    torch.rnn_relu: aten.rnn_relu.input,
}


def _make_results(sequence: torch.Tensor, first: Any, *others: Any) -> tuple[torch.Tensor, ...]:
    states = first if isinstance(first, list | tuple) else [first]
    *_, bidirectional, batch_first = others
    sizes = *sequence.shape[:2], states[0].shape[2] * (2 if bidirectional else 1)
    # PyTorch's own has the steps outermost in memory.
    order = (1, 0, 2) if batch_first else (0, 1, 2)
    outputs = torch.empty_permuted(sizes, order, dtype=sequence.dtype, device=sequence.device)
    return outputs, *(each.new_empty(each.shape) for each in states)


@functools.cache
def _get_stand_in(original: Any) -> Any:
    """Return an operator with the same schema, whose results have symbolic sizes."""
    name, _, signature = str(_torch.get_schema(original)).removeprefix("aten::").partition(".input")
    torch.library.define(f"graft::{name}", signature, tags=original.tags)
    torch.library.impl(f"graft::{name}", "default", original)
    torch.library.register_fake(f"graft::{name}", _make_results)
    return getattr(torch.ops.graft, name).default


def get_original(target: Any) -> Any:
    """Return the operator of PyTorch's that one stands for, or else that one itself."""
    if target.namespace != "graft":
        return target
    return next((each for each in _ORIGINALS.values() if _get_stand_in(each) is target), target)


def _replace(function: Any, args: Any) -> Any:
    """The overload for a packed sequence has its weights where this one has a flag."""
    is_plain = function in _ORIGINALS and len(args) == 9 and isinstance(args[3], bool)
    return _get_stand_in(_ORIGINALS[function]) if is_plain else function


class KeepingRecurrences(TorchFunctionMode):
    """Run the model in this."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _replace(function, args)(*args, **(kwargs or {}))


def keep_in_graph(module: fx.GraphModule) -> None:
    """Do the same for a graph of dynamo's, unless it may need gradients."""
    if torch.is_grad_enabled() or any("grad" in str(x.target) for x in module.graph.nodes):
        return
    for node in module.graph.nodes:
        node.target = _replace(node.target, node.args)
    module.recompile()
