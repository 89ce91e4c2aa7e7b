"""The functions that users call."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from graft import _export
from graft._calls import CallShape
from graft._compilation import Compilation
from graft._errors import GraftError
from graft._executable import Executable
from graft._graph import Graph
from graft._options import Options
from graft._program import Program
from graft._weights import Weights


def trace(
    model: Callable[..., Any] | ExportedProgram,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
) -> Graph:
    """Capture a module, a function or an exported program. The model is left unchanged.

    `args`, `kwargs` and `dynamic_shapes` are as for `torch.export.export`.
    """
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise GraftError("the shapes of an exported program are already fixed")
        return Graph(_export.capture_exported(model))
    if not callable(model):
        raise GraftError(f"cannot trace a {type(model).__name__}: pass a module or a function")
    if not isinstance(args, tuple | list):
        raise GraftError(f"args must be a tuple, such as (x,), not a {type(args).__name__}")
    if not isinstance(kwargs, Mapping | None):
        raise GraftError(f"kwargs must be a dict, not a {type(kwargs).__name__}")
    return Graph(_export.capture_model(model, args, kwargs or {}, dynamic_shapes))


def compile(
    model: Callable[..., Any] | ExportedProgram | Graph,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> Program:
    """Compile a model, or a graph that `trace` gave, into a program with a copy of its state.

    The options are `target`, `arch`, `fallback`, `delegates` and `quantize`.
    """
    if "freeze" in options:
        raise GraftError("'freeze' is for torch.compile only: a Program always owns its weights")
    checked = dataclasses.replace(Options.parse(options), freeze=True)
    if not isinstance(model, Graph):
        model = trace(model, args, kwargs, dynamic_shapes=dynamic_shapes)
    elif dynamic_shapes is not None:
        raise GraftError("the shapes of a traced graph are already fixed")
    capture = model._capture
    compilation = Compilation(capture.trace, checked)

    def instantiate(executable: Executable) -> Program:
        parts = capture.call_shape, capture.state, capture.objects, compilation.device
        return Program(executable, *parts)

    return compilation.prepare(instantiate)


def load(
    path: str | os.PathLike[str], *, weights: Weights | None = None, delegates: Any = None
) -> Program:
    """Open a saved program. It holds native code, so trust it as you would a shared library.

    `weights` is a module, a state dict or a safetensors file. Delegates are found by name; list
    in `delegates` any that need arguments, or whose library lies elsewhere.
    """
    try:
        executable = Executable(Path(path).read_bytes(), delegates=delegates)
    except (OSError, GraftError) as error:
        raise GraftError(f"cannot load '{path}': {getattr(error, 'strerror', error)}") from error
    signature = executable.signature
    shape = (
        CallShape.from_json(signature.frontend)
        if signature.frontend
        else CallShape.from_signature(signature)
    )
    initial = {
        position: executable.get_initial_value(argument)
        for position, argument in enumerate(signature.arguments)
        if argument.kind == "tensor" and argument.origin != "argument"
    }
    state = {position: value for position, value in initial.items() if value is not None}
    program = Program(executable, shape, state, {}, torch.device("cpu"))
    if weights is not None:
        program.load_weights(weights)
    return program
