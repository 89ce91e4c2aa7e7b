"""Finds the sizes of one for which a trace does not hold, though the user has allowed them."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.export import Dim

from graft._capture._export import Capture
from graft._support import _torch

# A leaf of the arguments, and one of its dimensions.
Place = tuple[int, int]


@dataclasses.dataclass(frozen=True)
class Variant:
    """The sizes in which an example differs from the user's, and which of them are fixed."""

    sizes: frozenset[tuple[Place, int]] = frozenset()
    fixed: frozenset[Place] = frozenset()

    def get_sizes(self, leaf: int, shape: Sequence[int]) -> list[int]:
        """Return the shape of one leaf."""
        return [dict(self.sizes).get((leaf, dim), size) for dim, size in enumerate(shape)]

    def get_dynamic_shape(self, leaf: int, declared: Any) -> Any:
        """Return the entry of `dynamic_shapes` for one leaf."""
        if not any(place[0] == leaf for place in self.fixed):
            return declared
        return {dim: x for dim, x in _get_dims(declared) if (leaf, dim) not in self.fixed} or None


def _get_dims(declared: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(declared, dict | list | tuple):
        for dim, each in declared.items() if isinstance(declared, dict) else enumerate(declared):
            if not isinstance(each, int | None) and each != Dim.STATIC:
                yield dim, each


def _find_dynamic(
    capture: Capture, shapes: Sequence[Any]
) -> Iterator[tuple[Place, Any, sympy.Expr, str]]:
    """Yield each size that is declared dynamic, with its declaration, traced value and name."""
    for given, source in zip(capture.trace.inputs, capture.call_shape.sources, strict=True):
        if source and not source[1] and isinstance(given.example, torch.Tensor):
            for dim, declared in _get_dims(shapes[source[0]]):
                size = _torch.get_expr(given.example.shape[dim])
                yield (source[0], dim), declared, size, f"{given.origin.paths[0]}.shape[{dim}]"


def find_variants(capture: Capture, shapes: Sequence[Any], base: Variant) -> Iterator[Variant]:
    """Yield the examples that would cover what the trace of `base` has left out."""
    dynamic = [each for each in _find_dynamic(capture, shapes) if each[0] not in base.fixed]

    def holds(symbol: sympy.Expr, value: int) -> bool:
        guards = [x for path in (capture.trace, *capture.trace.siblings) for x in path.guards]
        with contextlib.suppress(*_torch.UNDEFINED):
            return all(each.subs(symbol, value) is not sympy.false for each, _ in guards)
        return False

    def is_stuck(declared: Any, size: sympy.Expr) -> bool:
        only_one = size == 1 or (size.is_Symbol and holds(size, 1) and not holds(size, 2))
        return bool(only_one and declared.max != 1)

    if ones := {place: 2 for place, declared, size, _ in dynamic if is_stuck(declared, size)}:
        yield Variant(frozenset((dict(base.sizes) | ones).items()), base.fixed)
    allowed = (
        size for _, declared, size, _ in dynamic if size.is_Symbol and (declared.min or 0) < 2
    )
    for symbol in dict.fromkeys(allowed):
        if holds(symbol, 2) and not holds(symbol, 1):
            sizes = {
                place: size.subs(symbol, 1) for place, _, size, _ in dynamic if size.has(symbol)
            }
            known = {place: int(size) for place, size in sizes.items() if size.is_number}
            yield Variant(frozenset((dict(base.sizes) | known).items()), base.fixed.union(known))


def warn_of_fixed_sizes(captures: Sequence[Capture], shapes: Sequence[Any]) -> None:
    """Export would fail on these. The program is right for the one size, and refuses others."""
    for alike in zip(*(_find_dynamic(each, shapes) for each in captures), strict=True):
        _, declared, size, name = alike[0]
        if declared != Dim.AUTO and all(each[2] == size and size.is_number for each in alike):
            warnings.warn(
                f"{name} is declared dynamic, but the trace holds only for {size}, so calls with "
                "other sizes are refused",
                stacklevel=4,
            )
