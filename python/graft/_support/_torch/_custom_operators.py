"""Puts operators of Graft's own into the graphs that `torch.compile` captures."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def keep_in_order(operator_name: str) -> None:
    """Have a custom operator's calls neither dropped, merged nor reordered."""
    from torch._higher_order_ops.effects import _EffectType, _register_effectful_op

    _register_effectful_op(operator_name, _EffectType.ORDERED)


def hide_from_dynamo(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have dynamo put a function's calls in its graph whole, for AOTAutograd to run and trace."""
    from torch._dynamo import nonstrict_trace

    untraced = torch.compiler.disable(function)

    def call_whole(*arguments: Any) -> Any:
        return untraced(*arguments)

    return nonstrict_trace(call_whole)
