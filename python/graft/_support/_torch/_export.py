"""Sets `torch.export` up, and repairs what it gives."""

from __future__ import annotations

import contextlib
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterator
from typing import Any
from unittest import mock

import torch
import torch.fx.experimental._config
from torch import fx, nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import (
    ConstraintViolationError,
    ShapeEnv,
)

from graft._support import _stack
from graft._support._torch._memory import has_data, is_strided
from graft._support._torch._modes import tracing


def _keep_model_frames(_tracer: Any, frames: traceback.StackSummary) -> traceback.StackSummary:
    first = next((at for at, frame in enumerate(frames) if frame.name == "forward"), len(frames))
    # `torch.cond` runs its arms as generated code.
    others = (*_stack.LIBRARIES, "<eval_with_key>")
    own = [
        frame
        for frame in frames[first + 1 :]
        if not frame.filename.startswith(others)
        and (frame.filename, frame.name) != ("<string>", "<lambda>")
    ]
    return traceback.StackSummary.from_list(frames[first : first + 1] + own)


def _format_target(base: str, target: str) -> str:
    """FX's own writes code that does not parse for a name that is a keyword or holds a quote."""
    for name in target.split("."):
        base = f"getattr({base}, {name!r})"
    return base


@contextlib.contextmanager
def _guarding_sizes() -> Iterator[None]:
    """Keep a trace that holds for only part of a declared range; its guards say for which.

    Each guard gets the model's line. Sizes of zero and one are not assumed away.
    """
    from torch.export import _trace, _unlift

    solve, find_frame = _trace.produce_guards_and_solve_constraints, ShapeEnv._get_user_frame  # type: ignore[attr-defined]

    def solve_leniently(**arguments: Any) -> None:
        with contextlib.suppress(ConstraintViolationError):
            solve(**arguments)

    def find_model_frame(environment: ShapeEnv) -> Any:
        return next(iter(_stack.get_model_frames()), None) or find_frame(environment)

    with (
        torch.fx.experimental._config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        mock.patch.object(_trace, "produce_guards_and_solve_constraints", solve_leniently),
        mock.patch.object(ShapeEnv, "_get_user_frame", find_model_frame),
        # Decomposing would trace that function, whose `max(1, size)` adds guards of its own.
        mock.patch.object(_unlift, "_ok_to_generate_guards_fn", lambda: False),
    ):
        yield


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """Set export up. Left alone, it records only the lines of functions named `forward`."""
    frames = mock.patch.object(fx.proxy.TracerBase, "_filter_traceback_frames", _keep_model_frames)
    names = mock.patch.object(fx.graph, "_format_target", _format_target)
    with tracing(), _guarding_sizes(), frames, names, warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"The tensor attributes? \S+\._flat_weights\[")
        warnings.filterwarnings("ignore", ".*isinstance.treespec, LeafSpec", FutureWarning)
        yield


def restore_ties(exported: ExportedProgram) -> None:
    """Make tied tensors one object again. A .pt2 file keeps only that they share their memory."""
    first: dict[Hashable, torch.Tensor] = {}
    for home in exported.state_dict, exported.constants:
        for key, tensor in home.items():
            is_plain = type(tensor) in (torch.Tensor, torch.nn.Parameter)
            if is_plain and is_strided(tensor) and has_data(tensor) and tensor.numel():
                place = tensor.device, tensor.data_ptr(), tensor.shape, tensor.stride()
                home[key] = first.setdefault((type(tensor), tensor.dtype, *place), tensor)


def decompose_with_ties(exported: ExportedProgram, table: Any) -> ExportedProgram:
    """Run decompositions, which fail if two inputs are one buffer and it is written.

    Every use moves to the buffer's first name. Its other names get copies for the time being.
    """
    nodes = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    first: dict[int, fx.Node] = {}
    tied: list[tuple[str, str, torch.Tensor]] = []
    for spec in exported.graph_signature.input_specs:
        if spec.kind.name not in ("BUFFER", "CONSTANT_TENSOR") or spec.target is None:
            continue
        home = "state_dict" if spec.target in exported.state_dict else "constants"
        tensor, node = getattr(exported, home)[spec.target], nodes[spec.arg.name]
        if first.setdefault(id(tensor), node) is not node:
            node.replace_all_uses_with(first[id(tensor)])
            node.meta["val"] = node.meta["val"].clone()
            tied.append((home, spec.target, tensor))
    if tied:
        exported.graph_module.recompile()

    def assign(program: ExportedProgram, make: Callable[[torch.Tensor], torch.Tensor]) -> None:
        for home, target, tensor in tied:
            getattr(program, home)[target] = make(tensor)

    assign(exported, torch.clone)
    try:
        decomposed: ExportedProgram = exported.run_decompositions(table)
    finally:
        assign(exported, lambda tensor: tensor)
    assign(decomposed, lambda tensor: tensor)
    return decomposed


def set_buffer(owner: nn.Module, name: str, tensor: torch.Tensor) -> None:
    """Bind a buffer without the hooks that export has on assignment."""
    owner._buffers[name] = tensor


def remove_effect_tokens(exported: ExportedProgram) -> ExportedProgram:
    """Unwrap the operators that have effects. Their order in the graph is all that Graft needs."""
    from torch.export._remove_effect_tokens_pass import _remove_effect_tokens

    return _remove_effect_tokens(exported)
