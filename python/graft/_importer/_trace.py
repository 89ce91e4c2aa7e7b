"""What tracing hands the importer, whichever way the graph was captured."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import sympy
import torch
from torch import fx

from graft._support._paths import Path
from graft._support._torch import Range

Kind = Literal["parameter", "buffer", "constant", "argument"]


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where an input comes from."""

    kind: Kind
    paths: tuple[Path, ...]
    persistent: bool = True
    static: bool = False
    # The keys that checkpoints hold it under, besides those that follow from its paths.
    keys: tuple[str, ...] = ()


@dataclasses.dataclass
class Input:
    """One input, with every node that stands for it."""

    origin: Origin
    nodes: list[fx.Node]
    # A fake tensor, a symbolic number, or the constant that later calls must repeat.
    example: Any
    # For a tensor that no checkpoint holds.
    initial: torch.Tensor | None = None
    # The node whose value replaces it.
    written: fx.Node | None = None


@dataclasses.dataclass(frozen=True)
class Scope:
    """One call of one module."""

    path: Path
    class_name: str
    call: int

    @classmethod
    def from_entry(cls, key: str, path: Path, kind: type | str) -> Scope:
        """Read an entry of an `nn_module_stack`, whose key ends in `@n` for a later call."""
        call = re.search(r"@(\d+)$", key)
        name = kind.rpartition(".")[2] if isinstance(kind, str) else kind.__name__
        return cls(path, name, int(call[1]) if call else 0)


@dataclasses.dataclass(frozen=True)
class ArgumentGuard:
    """A property of an argument that tracing relied on, and the branch that it decided, if any."""

    path: Path
    property: Literal["rank", "shape", "dtype", "value"]
    text: str


def decide(condition: torch.Tensor, taken: bool) -> None:
    """The target of a node that becomes a `graft.decide`."""
    raise TypeError("a decision is imported, never called")


def fail(message: str, raises: str) -> None:
    """The target of a node that becomes a `graft.raise`."""
    raise TypeError("an exception is imported, never called")


def allows_tf32() -> bool:
    """Tell whether PyTorch's settings allow TF32, for both products and convolutions."""
    backends: Any = torch.backends
    return bool(backends.cuda.matmul.fp32_precision == backends.cudnn.conv.fp32_precision == "tf32")


@dataclasses.dataclass
class Trace:
    """A functional graph of ATen operators, and its signature."""

    module: fx.GraphModule
    inputs: list[Input]
    results: list[Any]
    get_scopes: Callable[[fx.Node], Sequence[Scope]]
    # Whether callers may pass any strides, and must not be given views of the state.
    standalone: bool = False
    ranges: dict[sympy.Expr, Range] = dataclasses.field(default_factory=dict)
    # Conditions on sizes that nobody else checks, each with its wording.
    guards: list[tuple[sympy.Basic, str]] = dataclasses.field(default_factory=list)
    argument_guards: list[ArgumentGuard] = dataclasses.field(default_factory=list)
    frontend: str | None = None
    # The positions of the results that only a backward graph takes, on whatever device.
    saved: Sequence[int] = ()
    # The model's other paths. Their inputs stand for this one's, position by position.
    siblings: Sequence[Trace] = ()
    allows_tf32: bool = dataclasses.field(default_factory=allows_tf32)
    deterministic: bool = dataclasses.field(
        default_factory=torch.are_deterministic_algorithms_enabled
    )

    def find_device(self) -> torch.device:
        """Return the device that stands for the target: the first that is not the CPU."""
        values = (node.meta.get("val") for node in self.module.graph.nodes)
        devices = (value.device for value in values if isinstance(value, torch.Tensor))
        return next((device for device in devices if device.type != "cpu"), torch.device("cpu"))
