"""Watches the model's own code while export runs it."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType
from typing import Any
from unittest import mock

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import (
    statically_known_true,
)

from graft._support import _stack
from graft._support._torch._sizes import UNDEFINED, get_data_symbol, get_expr

_TORCH_FOLDER = torch.__file__.removesuffix("__init__.py")

_model_context: ContextVar[object] = ContextVar("model_context", default=None)


@contextlib.contextmanager
def running_model() -> Iterator[None]:
    """Note the compile context of export itself, which later versions of PyTorch have."""
    token = _model_context.set(torch._guards.CompileContext.try_get())
    try:
        yield
    finally:
        _model_context.reset(token)


def is_traced_directly() -> bool:
    """Tell whether export is running the model's code, and not dynamo, as for `torch.cond`."""
    return (
        not torch.compiler.is_dynamo_compiling()
        and torch._guards.CompileContext.try_get() is _model_context.get()
    )


def get_calling_code() -> list[CodeType]:
    """Return the code of the innermost function outside Graft and PyTorch's function modes."""
    frame = inspect.currentframe()
    while frame and (
        frame.f_code.co_filename.startswith(_stack.LIBRARIES[1])
        or (
            frame.f_code.co_name in ("__torch_function__", "__bool__")
            and not _stack.is_users(frame)
        )
    ):
        frame = frame.f_back
    return [frame.f_code] if frame else []


@contextlib.contextmanager
def unwinding_modules() -> Iterator[None]:
    """Take the modules that an exception has left off export's stack, so that it can go on."""
    stack = torch.fx.experimental.proxy_tensor.get_proxy_mode().tracer.module_stack  # type: ignore[union-attr]
    depth = len(stack)
    try:
        yield
    finally:
        while len(stack) > depth:
            stack.popitem()


@contextlib.contextmanager
def deciding_on_data(decide: Callable[[torch.SymBool], bool]) -> Iterator[None]:
    """Have `decide` answer the model's own tests of `.item()` and of sizes that depend on data."""
    original = torch.SymBool.__bool__

    def to_bool(truth: torch.SymBool) -> bool:
        if (
            get_data_symbol(truth) is None
            or any(code.co_filename.startswith(_TORCH_FOLDER) for code in get_calling_code())
            or statically_known_true(truth)
            or statically_known_true(torch.sym_not(truth))  # type: ignore[no-untyped-call]
        ):
            return bool(original(truth))  # type: ignore[no-untyped-call]
        return decide(truth)

    with mock.patch.object(torch.SymBool, "__bool__", to_bool):
        yield


@contextlib.contextmanager
def noting_nonzero_sizes(note: Callable[[sympy.Symbol], None]) -> Iterator[None]:
    """Report each size that the model compares in a way that zero would change.

    The symbols of sizes are positive, so `x.numel() == 0` is false without leaving a guard.
    """

    def wrap(name: str, relation: type[sympy.Rel]) -> Any:
        original = getattr(torch.SymInt, name)

        def compare(size: torch.SymInt, other: Any) -> Any:
            is_own = not any(x.co_filename.startswith(_TORCH_FOLDER) for x in get_calling_code())
            if is_own and isinstance(other, int | torch.SymInt):
                sides = get_expr(size), get_expr(other)
                known = relation(*sides)
                for symbol in sides[0].free_symbols | sides[1].free_symbols:
                    at_zero = (side.subs(symbol, 0) for side in sides)
                    with contextlib.suppress(*UNDEFINED):
                        if known.is_Atom and symbol.is_positive and relation(*at_zero) != known:
                            note(symbol)
            return original(size, other)

        return compare

    names = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
    relations = (sympy.Eq, sympy.Ne, sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge)
    with mock.patch.multiple(
        torch.SymInt, **dict(zip(names, map(wrap, names, relations), strict=True))
    ):
        yield
