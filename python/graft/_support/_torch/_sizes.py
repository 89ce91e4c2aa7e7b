"""Reads symbolic sizes and what tracing has assumed of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch.fx.experimental.symbolic_shapes import (
    GuardOnDataDependentSymNode,
    free_unbacked_symbols,
    statically_known_true,
)

Range = tuple[int | None, int | None]
NeedsData = GuardOnDataDependentSymNode
# What the functions in a size raise for a value that no size could have.
UNDEFINED = (AssertionError, ZeroDivisionError)


def get_expr(size: int | torch.SymInt) -> sympy.Expr:
    """Return a size as an expression."""
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def get_condition(truth: bool | torch.SymBool) -> sympy.Basic:
    """Return a truth value as an expression."""
    return truth.node.expr if isinstance(truth, torch.SymBool) else sympy.S(truth)


def get_data_symbol(value: Any) -> sympy.Symbol | None:
    """Return a symbol of a number or a truth value that depends on data, if it does."""
    is_symbolic = isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool)
    return next(iter(free_unbacked_symbols(value.node.expr)), None) if is_symbolic else None


def depends_on_data(expr: sympy.Basic) -> bool:
    """Tell whether an expression has a symbol that no input's size gives a value."""
    return bool(free_unbacked_symbols(expr))


def get_type(tensor: torch.Tensor) -> tuple[Any, ...]:
    """Return the element type and the sizes, in a form that is compared without adding a guard."""
    return tensor.dtype, *(str(get_expr(size)) for size in tensor.shape)


def to_range(bounds: Any) -> Range:
    """Return the ends of a ValueRanges, with None for an open one."""
    low, high = (
        int(end) if isinstance(end, sympy.Integer) and abs(end) < 2**63 else None
        for end in (bounds.lower, bounds.upper)
    )
    return low, high


def get_range(like: torch.SymInt, expr: sympy.Expr) -> Range:
    """Return what the trace that `like` belongs to knows of an expression."""
    return to_range(like.node.shape_env.bound_sympy(expr))


def get_hint(like: torch.SymInt, expr: sympy.Expr) -> int | None:
    """Return the value that an expression had in the example, if it does not depend on data."""
    value = expr.xreplace(like.node.shape_env.backed_var_to_val)
    return int(value) if value.is_number else None


def get_size_guards(examples: Sequence[Any]) -> list[tuple[sympy.Basic, str]]:
    """Return what tracing assumed of the inputs' sizes, each with the line that made it."""
    sizes = [size for each in examples for size in getattr(each, "shape", [each])]
    like = next((size for size in sizes if isinstance(size, torch.SymInt)), None)
    if like is None:
        return []
    environment = like.node.shape_env
    guards = [(environment.simplify(guard.expr), guard.sloc) for guard in environment.guards]
    return [
        (condition, _describe_source_line(where))
        for condition, where in guards
        if condition is not sympy.true
    ]


def _describe_source_line(where: Any) -> str:
    frame = where.framework_loc
    if isinstance(frame, str | None):
        return str(where.maybe_user_loc or frame or "")
    return f"{frame.filename.rpartition('/')[2]}:{frame.lineno}"


def is_row_major(tensor: torch.Tensor) -> bool:
    """Tell whether the strides are exactly those of a new tensor, without adding a guard."""
    expected: Any = 1
    for size, stride in zip(reversed(tensor.shape), reversed(tensor.stride()), strict=True):
        # A size that may be zero enters a stride as max(1, size).
        plain = get_expr(stride).replace(
            lambda part: type(part).__name__ == "Max" and len(part.args) == 2 and 1 in part.args,
            lambda part: part.args[0] * part.args[1],
        )
        if sympy.expand(plain - get_expr(expected)) != 0 and not statically_known_true(
            stride == expected
        ):
            return False
        expected = expected * size
    return True


def is_dense(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor surely fills its memory, in any order of dimensions."""
    return is_row_major(tensor) or bool(is_non_overlapping_and_dense_or_false(tensor))
