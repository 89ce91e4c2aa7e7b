"""Traces dropout as a seed and a function of it, so that no mask is saved for the gradient.

The operators here exist only in traces. `graft-legalize-aten` has their rules.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from graft._support import _torch

_SETTINGS = "float dropout_p, bool is_causal, float scale"
_INPUTS = "Tensor query, Tensor key, Tensor value, Tensor? attn_mask, Tensor seed"
torch.library.define("graft::dropout_mask", "(Tensor seed, SymInt[] size, float p) -> Tensor")
torch.library.define(
    "graft::attention", f"({_INPUTS}, {_SETTINGS}, int[] order) -> (Tensor, Tensor)"
)
torch.library.define(
    "graft::attention_backward",
    f"(Tensor grad_out, Tensor out, Tensor logsumexp, {_INPUTS}, {_SETTINGS})"
    " -> (Tensor, Tensor, Tensor, Tensor)",
)
MASK = torch.ops.graft.dropout_mask.default
_ATTENTION = torch.ops.graft.attention.default
_ATTENTION_BACKWARD = torch.ops.graft.attention_backward.default


def _describe_mask(seed: Tensor, size: Sequence[int], _rate: float) -> Tensor:
    return seed.new_empty(size, dtype=torch.bool)


def _describe_attention(query: Tensor, _key: Tensor, value: Tensor, *rest: Any) -> Any:
    sizes, wide = (
        (*query.shape[:-1], value.shape[-1]),
        torch.promote_types(query.dtype, torch.float),
    )
    result = torch.empty_permuted(sizes, rest[-1], dtype=query.dtype, device=query.device)
    return result, query.new_empty(sizes[:-1], dtype=wide)


def _describe_gradients(gradient: Tensor, _result: Tensor, _sums: Tensor, *inputs: Any) -> Any:
    return tuple(gradient.new_empty(0) if x is None else x.new_empty(x.shape) for x in inputs[:4])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.mark_non_differentiable(output[1])
    ctx.settings = inputs[5:8]


def _differentiate(ctx: Any, gradient: Tensor, _of_sums: Tensor) -> tuple[Tensor | None, ...]:
    gradients = _ATTENTION_BACKWARD(gradient, *ctx.saved_tensors, *ctx.settings)
    padded = (*gradients, *[None] * len(ctx.needs_input_grad))
    return tuple(
        x if needed else None for needed, x in zip(ctx.needs_input_grad, padded, strict=False)
    )


torch.library.register_fake(MASK, _describe_mask)
torch.library.register_fake(_ATTENTION, _describe_attention)
torch.library.register_fake(_ATTENTION_BACKWARD, _describe_gradients)
torch.library.register_autograd(_ATTENTION, _differentiate, setup_context=_save)


def _draw_seed(device: torch.device) -> Tensor:
    return torch.randint(torch.iinfo(torch.int64).max, (), device=device)


def drop_out(tensor: Tensor, p: float, train: bool | None) -> Any:
    """The decomposition of `native_dropout`."""
    if train is False or not 0 < p < 1:
        return NotImplemented
    mask = MASK(_draw_seed(tensor.device), tensor.shape, p)
    return tensor * mask * (1 / (1 - p)), mask


def _attend(
    original: Callable[..., Tensor],
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **settings: Any,
) -> Tensor:
    """PyTorch would store the scores on the CPU, and draw in its own kernel on a GPU."""
    arguments = query, key, value, attn_mask, dropout_p, is_causal
    if not dropout_p or query.is_nested or not query.is_floating_point():
        return original(*arguments, **settings)
    like = _torch.describe_call(original, arguments, settings)
    scale = settings.get("scale")
    scale = 1 / math.sqrt(max(int(query.shape[-1]), 1)) if scale is None else scale
    query = query.expand(*like.shape[:-1], query.shape[-1])
    inputs = query, key, value, attn_mask, _draw_seed(query.device)
    result: Tensor = _ATTENTION(*inputs, dropout_p, is_causal, scale, _torch.get_dim_order(like))[0]
    return result


def keeping_attention_whole() -> contextlib.AbstractContextManager[None]:
    """Trace in this."""
    return _torch.tracing_as(torch.ops.aten.scaled_dot_product_attention.default, _attend)
