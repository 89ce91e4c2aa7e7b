"""Steers one trace down one path through the branches on tensors' values."""

from __future__ import annotations

import dataclasses
import dis
import functools
import linecache
import operator
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any, cast

import sympy
import torch
from torch.overrides import TorchFunctionMode

from graft._capture._branches._python_state import Snapshot
from graft._support import _stack, _torch
from graft._support._errors import name_exception

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloatTrueDiv": operator.truediv,
    "And": operator.and_,
    "Or": operator.or_,
    "Equality": operator.eq,
    "Unequality": operator.ne,
    "LessThan": operator.le,
    "StrictLessThan": operator.lt,
    "GreaterThan": operator.ge,
    "StrictGreaterThan": operator.gt,
}


class Refusal(BaseException):
    """The model cannot be captured soundly. Its own `except Exception` must not hide that."""


@dataclasses.dataclass(frozen=True)
class Decision:
    """The way that one branch went."""

    value: bool
    # `file.py:line`, and the text of that line.
    where: str
    line: str


@dataclasses.dataclass(frozen=True)
class Raised:
    """How a path that gives no result ends."""

    kind: str
    message: str


def _compute(expr: sympy.Basic, items: Mapping[sympy.Basic, torch.Tensor]) -> Any:
    """Evaluate what Python computed from `.item()`s with the tensors that they came from."""
    if expr.is_Number:
        return int(expr) if expr.is_Integer else float(expr)
    if expr in items:
        return items[expr]
    operands = [_compute(each, items) for each in expr.args]
    if isinstance(expr, sympy.Abs | sympy.Not):
        return abs(operands[0]) if isinstance(expr, sympy.Abs) else ~operands[0]
    return functools.reduce(_OPERATORS[type(expr).__name__], operands)


def _find_line() -> str:
    frames = _stack.get_model_frames()
    return _stack.describe(frames[0]) if frames else "the model"


def _refuse_data(error: Exception) -> Refusal:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    lines = [_stack.describe(frame) for frame in frames if _stack.is_users(frame)]
    cause = str(error).splitlines()[0].partition(" (unhinted")[0]
    return Refusal(
        f"{lines[-1] if lines else 'the model'}: tracing needs a number here that depends on a "
        f"tensor's value ({cause}); state it with torch._check, or use torch.compile"
    )


class Decisions(TorchFunctionMode):
    """Answers the first branches as `given` says, and takes the true arm of all later ones.

    Each of those opens another path, and there is room for `room` more within `limit`.
    """

    def __init__(self, given: Sequence[bool], room: int, limit: int) -> None:
        super().__init__()
        self.taken: list[Decision] = []
        self.conditions: list[torch.Tensor] = []
        self.raised: Raised | None = None
        self._given = given
        self._room = room
        self._limit = limit
        self._state: Mapping[str, Any] = {}
        self._snapshot = Snapshot()
        self._answers: dict[tuple[int, int], tuple[torch.Tensor, bool]] = {}
        self._items: dict[sympy.Basic, torch.Tensor] = {}
        self._branching: set[CodeType] = set()

    def _refuse_more_paths(self, where: str) -> Refusal:
        if (runs := 1 + sum(each.where == where for each in self.taken)) > 1:
            return Refusal(
                f"{where}: this branch on a tensor's value runs at least {runs} times in a call, "
                f"and the model has more than {self._limit} paths; if it ends a loop, write that "
                "with torch.while_loop, and if not, write it with torch.cond or torch.where, or "
                "raise max_paths"
            )
        return Refusal(
            f"{where}: with this branch on a tensor's value, the model has more than {self._limit} "
            "paths; write some branches with torch.cond or torch.where, or raise max_paths"
        )

    def _decide(self, condition: torch.Tensor) -> bool:
        if condition.numel() != 1:
            raise RuntimeError("Boolean value of Tensor with other than one value is ambiguous")
        key = id(condition), _torch.get_version(condition)
        if key in self._answers:
            return self._answers[key][1]
        frames = _stack.get_model_frames()
        where = _find_line()
        if len(self.taken) >= len(self._given) + self._room:
            raise self._refuse_more_paths(where)
        for name, value in self._state.items():
            self._snapshot.watch(name, value)
        self._snapshot.watch_frames(frames)
        self._branching.update(_torch.get_calling_code())
        value = self._given[len(self.taken)] if len(self.taken) < len(self._given) else True
        line = linecache.getline(frames[0].f_code.co_filename, frames[0].f_lineno) if frames else ""
        self.taken.append(Decision(value, where, line.strip()))
        # A new tensor marks the branch's place in the graph, and outlives writes to the old one.
        scalar = condition.detach().reshape(())
        self.conditions.append(scalar.clone() if scalar.dtype == torch.bool else scalar != 0)
        self._answers[key] = condition, value
        return value

    def _decide_symbolic(self, condition: torch.SymBool) -> bool:
        try:
            return self._decide(_compute(_torch.get_condition(condition), self._items))
        except KeyError:
            return self._decide(torch.full((), cast(bool, condition), dtype=torch.bool))

    def _take_item(self, tensor: torch.Tensor) -> Any:
        # Export would assert the range of a bool, which keeps its `.item()` in the graph.
        if tensor.dtype == torch.bool:
            return self._take_item(tensor.long()) != 0
        item = tensor.item()
        if (symbol := _torch.get_data_symbol(item)) is not None:
            wide = torch.float64 if tensor.is_floating_point() else torch.int64
            self._items[symbol] = tensor.detach().reshape(()).to(wide, copy=True)
        return item

    def _take_bounds(self, index: Any) -> Any:
        """Give a slice the items of its tensors, of which it would need the values."""
        if isinstance(index, tuple):
            return tuple(map(self._take_bounds, index))
        if not isinstance(index, slice):
            return index
        bounds = index.start, index.stop, index.step
        return slice(*(self._take_item(x) if torch.is_tensor(x) else x for x in bounds))

    def _take_number(self, convert: Callable[[torch.Tensor], Any], tensor: torch.Tensor) -> Any:
        if _torch.get_data_symbol(tensor.item()) is None:
            return convert(tensor)
        raise Refusal(
            f"{_find_line()}: {convert.__name__.strip('_')}() needs a tensor's value while "
            "tracing; use the tensor, or its .item()"
        )

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not _torch.is_traced_directly():
            return function(*args, **kwargs)
        if function in (torch.Tensor.__bool__, torch.Tensor.is_nonzero, torch.is_nonzero):
            return self._decide(args[0])
        if function in (torch.allclose, torch.Tensor.allclose):
            return self._decide(torch.isclose(*args, **kwargs).all())
        if function in (torch.equal, torch.Tensor.equal):
            first, second = list(args) + list(kwargs.values())
            return first.shape == second.shape and self._decide((first == second).all())
        if function is torch.Tensor.item:
            return self._take_item(args[0])
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            args = args[0], self._take_bounds(args[1]), *args[2:]
        if function in (torch.Tensor.__int__, torch.Tensor.__float__):
            return self._take_number(function, args[0])
        if self.taken and function in (torch.Tensor.__format__, torch.Tensor.__repr__):
            return "<tensor>"
        return function(*args, **kwargs)

    def _is_meant(self, error: Exception) -> bool:
        """Tell a `raise` of the model's from an operator that cannot be traced."""
        last = error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if not (self.taken and last):
            return False
        code = last.tb_frame.f_code
        is_raise = dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
        return is_raise and (_stack.is_users(last.tb_frame) or code in self._branching)

    @contextmanager
    def steering(self, state: Mapping[str, Any]) -> Iterator[None]:
        """Run the model in this. A `raise` in an arm ends the path, and is kept in `raised`.

        `state` names the objects that must not change once a branch is taken.
        """
        self._state = state
        try:
            with _torch.unwinding_modules(), self, _torch.deciding_on_data(self._decide_symbolic):
                yield
        except _torch.NeedsData as error:
            # Export would print all of the graph so far.
            raise _refuse_data(error) from None
        except Exception as error:
            if not self._is_meant(error):
                raise
            message = str(error) or f"{type(error).__name__} after `{self.taken[-1].line}`"
            self.raised = Raised(name_exception(type(error)), message)
        finally:
            changed = self._snapshot.restore()
        if changed:
            raise Refusal(
                f"{self.taken[-1].where}: after this branch on a tensor's value, the model changes "
                f"the Python state {changed[0]}, which a Program cannot repeat; keep it in a "
                "buffer, return it, or use torch.compile"
            )
