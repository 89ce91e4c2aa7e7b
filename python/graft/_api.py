"""The functions that users call."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export import ExportedProgram

from graft._capture import _capture
from graft._capture._export import Capture
from graft._capture._graph import Graph
from graft._capture._sharing import share_state
from graft._compiler._compilation import Compilation
from graft._compiler._options import Options
from graft._program._embedded import read_embedded
from graft._program._entry import Entry
from graft._program._handle import Family, Handle, open_handle
from graft._program._program import Program
from graft._program._state import State
from graft._program._weights import Weights
from graft._runtime._executable import Executable
from graft._support import _progress, _torch
from graft._support._errors import GraftError

_DEFAULT_MAX_PATHS = 16


def trace(
    model: Callable[..., Any] | ExportedProgram,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    max_paths: int = _DEFAULT_MAX_PATHS,
) -> Graph:
    """Capture a module, a method of one, a function or an exported program, and leave it unchanged.

    `args`, `kwargs` and `dynamic_shapes` are as for `torch.export.export`. The model is traced once
    for each way through its branches on tensors' values, of which there may be `max_paths`.
    """
    if isinstance(model, ExportedProgram):
        if dynamic_shapes is not None:
            raise GraftError("the shapes of an exported program are already fixed")
        with _torch.outside_fake_mode(), _progress.showing("tracing"):
            return Graph([_capture.capture_exported(model)])
    if not callable(model) or isinstance(model, Program | type):
        raise GraftError(f"cannot trace a {type(model).__name__}: pass a module or a function")
    if not isinstance(args, tuple | list):
        raise GraftError(f"args must be a tuple, such as (x,), not a {type(args).__name__}")
    if not isinstance(kwargs, Mapping | None):
        raise GraftError(f"kwargs must be a dict, not a {type(kwargs).__name__}")
    if type(max_paths) is not int or max_paths < 1:
        raise GraftError(f"'max_paths' is {max_paths!r}, but must be a positive int")
    with _torch.outside_fake_mode(), _progress.showing("tracing"):
        return Graph(_capture.capture_model(model, args, kwargs or {}, dynamic_shapes, max_paths))


def _get_captures(graphs: Mapping[Any, Any]) -> dict[str, Capture]:
    if not graphs:
        raise GraftError("a program needs at least one entry point")
    captures: dict[str, Capture] = {}
    for name, graph in graphs.items():
        if not (isinstance(name, str) and name.isascii() and name.isidentifier()):
            raise GraftError(f"the name of an entry point must be an identifier, not {name!r}")
        if not isinstance(graph, Graph):
            raise GraftError(f"the entry point '{name}' must be a graph that graft.trace gave")
        captures |= graph._name(name)
    return share_state(captures)


def compile(
    model: Callable[..., Any] | ExportedProgram | Graph | Mapping[str, Graph],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    max_paths: int = _DEFAULT_MAX_PATHS,
    **options: Any,
) -> Program:
    """Compile a model, or a graph that `trace` gave, into a program with a copy of its state.

    A dict of graphs gives a program with an entry point for each, which share their state. The
    options are `target`, `arch`, `fallback`, `random`, `delegates`, `quantize` and `tune`.
    """
    if "freeze" in options:
        raise GraftError("'freeze' is for torch.compile only: a Program always owns its weights")
    checked = Options.parse(options | {"freeze": True})
    if not isinstance(model, Graph | Mapping):
        model = trace(model, args, kwargs, dynamic_shapes=dynamic_shapes, max_paths=max_paths)
    elif dynamic_shapes is not None:
        raise GraftError("the shapes of a traced graph are already fixed")
    captures = _get_captures(model if isinstance(model, Mapping) else {"forward": model})
    compilation = Compilation({name: each.trace for name, each in captures.items()}, checked)

    def instantiate(executable: Executable) -> Program:
        state, entries = State(executable, compilation.device), {}
        tensors: dict[str, torch.Tensor] = {}
        for name, capture in captures.items():
            entries[name] = Entry(state.entries[name], capture.call_shape, capture.objects)
            arguments = state.entries[name].signature.arguments
            tensors |= {arguments[at].paths[0]: each for at, each in capture.state.items()}
        state.take(tensors)
        return Program(Handle(state, Family(entries, state.device)), executable.name)

    return compilation.prepare(instantiate)


def load(
    path: str | os.PathLike[str], *, weights: Weights | None = None, delegates: Any = None
) -> Program:
    """Open a saved program. It holds native code, so trust it as you would a shared library.

    `weights` is a module, a state dict, or the path of a safetensors file, an index of shards or
    a folder. It may be a file that `Program.save_weights` wrote, which is then mapped. Delegates
    are found by name; list in `delegates` any that need arguments, or whose library lies elsewhere.
    """
    try:
        executable = Executable(Path(path).read_bytes(), delegates=delegates)
        state = State(executable, torch.device("cpu"))
    except (OSError, GraftError) as error:
        raise GraftError(f"cannot load '{path}': {getattr(error, 'strerror', error)}") from error
    handle = open_handle(state)
    state.take(read_embedded(state.entries.values()))
    if weights is not None:
        state.load(weights)
    return Program(handle, executable.name)
