"""Puts operators of Graft's own into the graphs that `torch.compile` captures."""

from __future__ import annotations


def keep_in_order(operator_name: str) -> None:
    """Have a custom operator's calls neither dropped, merged nor reordered."""
    from torch._higher_order_ops.effects import _EffectType, _register_effectful_op

    _register_effectful_op(operator_name, _EffectType.ORDERED)
