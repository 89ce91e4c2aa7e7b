"""Writes PyTorch's symbolic sizes as the dialect's size expressions."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator

import sympy
import torch

from graft._support import _torch

Size = int | torch.SymInt

_FUNCTIONS = {
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "Mod": "mod",
    "PythonMod": "mod",
    "Min": "min",
    "Max": "max",
}

_MOST_EXACT = 2**12


class UnwritableError(Exception):
    """The expression has an unknown symbol, or a function that the dialect lacks."""


def _fold(function: str, operands: Iterable[str]) -> str:
    return functools.reduce(lambda lhs, rhs: f"{function}({lhs}, {rhs})", operands)


def _to_fraction(expr: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr] | None:
    """Return integers whose quotient is a Python float, if rounding cannot cross an integer."""
    if type(expr).__name__ == "IntTrueDiv":
        return expr.args[0], expr.args[1]
    scale, rest = expr.as_coeff_Mul()
    if type(rest).__name__ == "FloatTrueDiv" and scale == 1 and rest.args[1].is_Number:
        scale, rest = 1 / sympy.Rational(rest.args[1]), rest.args[0]
    ratio = sympy.Rational(scale)
    if type(rest).__name__ != "ToFloat" or max(abs(ratio.p), ratio.q) > _MOST_EXACT:
        return None
    return rest.args[0] * ratio.p, sympy.Integer(ratio.q)


class Symbols:
    """The symbols of one function.

    Those that the inputs bind are early. Any size that cannot be written in them, such as one
    that depends on data, is a late symbol. A `graft.read_size` or a loop binds that, or else the
    operator that first gives it.
    """

    def __init__(
        self, ranges: dict[sympy.Expr, _torch.Range], guards: Iterable[sympy.Basic]
    ) -> None:
        self._ranges = ranges
        # A slice of a table of positions has the size min(length, 512), which a guard settles.
        self._settled = {
            extremum: other
            for guard in guards
            if isinstance(guard, sympy.Eq)
            for extremum, other in (guard.args, reversed(guard.args))
            if type(extremum).__name__ in ("Min", "Max") and other in extremum.args
        }
        self._names: dict[sympy.Expr, str] = {}
        self._early: set[sympy.Expr] = set()
        self.declarations: list[str] = []

    def add(self, *fields: str) -> str:
        """Return the name of a new symbol, with these fields in its declaration."""
        self.declarations.append(f"#graft.symbol<{', '.join(fields)}>")
        return f"s{len(self.declarations) - 1}"

    @contextlib.contextmanager
    def enter_region(self) -> Iterator[None]:
        """Forget afterwards the symbols that a branch or a loop binds."""
        outer = dict(self._names)
        yield
        self._names = outer

    def add_number(self, number: torch.SymInt) -> str:
        """Return the name of a new late symbol for an integer."""
        self._declare(_torch.get_expr(number), number, signed=True)
        return self.write_known(number)

    def explain_offset(self, offset: Size, whole: torch.Tensor, dim: int, start: Size) -> None:
        """Give the offset of a slice its expression. A negative start counts from the end."""
        symbol = _torch.get_expr(offset)
        if not symbol.is_Symbol or symbol in self._names:
            return
        with contextlib.suppress(UnwritableError):
            base, stride, size, first = (
                f"({self.write_known(each)})"
                for each in (whole.storage_offset(), whole.stride(dim), whole.shape[dim], start)
            )
            wrapped = f"{first} + {size} * min(1, max(0 - {first}, 0))"
            self._names[symbol] = f"({base} + {stride} * min(max({wrapped}, 0), {size}))"

    def _declare(self, expr: sympy.Expr, like: torch.SymInt, *, signed: bool) -> None:
        low, high = self._ranges.get(expr) or _torch.get_range(like, expr)
        low = (-(2**63) if signed else 0) if low is None else low
        fields = [f"min = {low}"] + ([] if high is None else [f"max = {high}"])
        if (hint := _torch.get_hint(like, expr)) is not None:
            fields.append(f"hint = {hint}")
        self._names[expr] = self.add(*fields)

    def bind_inputs(self, sizes: Iterable[Size], scalars: Iterable[torch.SymInt]) -> None:
        """Declare a symbol for each thing that a call's sizes, strides and integers reveal."""
        values = [(size, False) for size in sizes if isinstance(size, torch.SymInt)]
        values += [(scalar, True) for scalar in scalars]
        for value, signed in values:
            scale, symbol = _torch.get_expr(value).as_coeff_Add()[1].as_coeff_Mul()
            if symbol.is_Symbol and scale > 0 and symbol not in self._names:
                self._declare(symbol, value, signed=signed)
        self._early.update(self._names)
        for value, signed in values:
            if self.write_early(value) is None:
                self._declare(_torch.get_expr(value), value, signed=signed)
                self._early.add(_torch.get_expr(value))

    def _write(self, expr: sympy.Expr, *, late: bool = False) -> str:
        if expr in self._early or (late and expr in self._names):
            return self._names[expr]
        if expr.is_Integer and abs(expr) < 2**63:
            return str(expr)
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            return " * ".join([f"({self._write(expr.base, late=late)})"] * int(expr.exp))
        if type(expr).__name__ in ("FloorToInt", "CeilToInt", "TruncToInt"):
            return self._write_rounded(expr, late=late)
        function = _FUNCTIONS.get(type(expr).__name__)
        # PyTorch makes a Mod only of operands that it knows are not negative.
        divides = function in ("floordiv", "mod") and type(expr).__name__ != "Mod"
        if not (function or expr.is_Add or expr.is_Mul) or (
            divides and not expr.args[1].is_nonnegative
        ):
            raise UnwritableError(str(expr))
        operands = [self._write(operand, late=late) for operand in expr.args]
        if function:
            return _fold(function, operands)
        if expr.is_Add:
            return " + ".join(operands)
        return " * ".join(f"({text})" if " + " in text else text for text in operands)

    def _write_rounded(self, expr: sympy.Expr, *, late: bool) -> str:
        fraction, rounding = _to_fraction(expr.args[0]), type(expr).__name__
        if not fraction or not fraction[1].is_positive:
            raise UnwritableError(str(expr))
        above, below = (self._write(each, late=late) for each in fraction)
        down, up = f"floordiv({above}, {below})", f"floordiv({above} + {below} - 1, {below})"
        if rounding == "TruncToInt" and not fraction[0].is_nonnegative:
            return f"max({down}, min({up}, 0))"
        return up if rounding == "CeilToInt" else down

    def write_early(self, size: Size) -> str | None:
        """Return the expression for an integer, if it is known before any operator runs."""
        try:
            return self._write(_torch.get_expr(size).xreplace(self._settled))
        except UnwritableError:
            return None

    def write_known(self, size: Size) -> str:
        """Return the expression for an integer, in the symbols declared so far."""
        return self._write(_torch.get_expr(size).xreplace(self._settled), late=True)

    def write(self, size: Size) -> str:
        """Return the expression for a tensor's size, declaring a late symbol if it needs one."""
        try:
            return self.write_known(size)
        except UnwritableError:
            assert isinstance(size, torch.SymInt)
            self._declare(_torch.get_expr(size), size, signed=False)
            return self.write_known(size)

    def write_margin(self, condition: sympy.Basic, *, late: bool = False) -> str:
        """Return an expression that is negative exactly when a condition does not hold."""
        write_part = functools.partial(self.write_margin, late=late)
        if condition in (sympy.true, sympy.false):
            return "0" if condition else "-1"
        if isinstance(condition, sympy.And | sympy.Or):
            function = "min" if isinstance(condition, sympy.And) else "max"
            return _fold(function, map(write_part, condition.args))
        if isinstance(condition, sympy.Not):
            return f"-1 - ({write_part(condition.args[0])})"
        if not isinstance(condition, sympy.Rel):
            raise UnwritableError(str(condition))
        lhs, rhs = self._write(condition.lhs, late=late), self._write(condition.rhs, late=late)
        above, below = f"{lhs} - ({rhs})", f"{rhs} - ({lhs})"
        return {
            ">=": above,
            ">": f"{above} - 1",
            "<=": below,
            "<": f"{below} - 1",
            "==": f"min({above}, {below})",
            "!=": f"max({above}, {below}) - 1",
        }[condition.rel_op]
