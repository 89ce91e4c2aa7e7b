"""Notes what a run of AOTAutograd leaves behind, and repeats that without tracing."""

from __future__ import annotations

import dataclasses
import types
from collections.abc import Callable
from typing import Any

import sympy
import torch


def _get_context() -> Any:
    return torch._guards.TracingContext.get()


def _describe_symbols(environment: Any) -> list[str]:
    """Return what is known of each symbol, apart from its value in the example."""
    return sorted(
        f"{sympy.srepr(symbol)} {bounds} {environment.replace(symbol)}"
        for symbol, bounds in environment.var_to_range.items()
    )


def has_only_sizes() -> bool:
    """Tell whether each symbol of the frame is an integer that its inputs give.

    Others stand for data or for Python floats, and tracing does more to them than add guards.
    """
    environment = _get_context().fake_mode.shape_env
    known = environment.backed_var_to_val
    return not environment.num_deferred_runtime_asserts and all(
        symbol.is_integer and symbol in known for symbol in environment.var_to_range
    )


def describe_assumptions() -> list[Any]:
    """Return what dynamo has assumed of the frame's sizes, and how large they roughly are.

    The example's sizes guide the choice of schedules, so those of one magnitude share a program.
    """
    environment = _get_context().fake_mode.shape_env
    hints = environment.backed_var_to_val.items()
    return [
        _describe_symbols(environment),
        [str(guard.expr) for guard in environment.guards],
        sorted((str(symbol), int(hint).bit_length()) for symbol, hint in hints),
        dataclasses.astuple(environment.settings),
    ]


@dataclasses.dataclass(frozen=True)
class Inference:
    """What AOTAutograd makes of a graph that needs no backward, apart from the new graph."""

    # Which inputs are written and which results are aliases.
    metadata: Any
    # What tracing assumed of the sizes, beyond what dynamo had.
    guards: list[sympy.Basic]
    symbols: list[str]

    def assume_guards(self) -> bool:
        """Have dynamo check the guards before each call, if they hold for this frame's sizes."""
        environment = _get_context().fake_mode.shape_env
        hints = environment.backed_var_to_val
        # A guard may divide by a size that an earlier one keeps from zero.
        if any(guard.xreplace(hints) is not sympy.true for guard in self.guards):
            return False
        for guard in self.guards:
            environment.evaluate_expr(guard)
        return _describe_symbols(environment) == self.symbols

    def writes_inputs_outside_graph(self) -> bool:
        """Tell whether the wrapper copies results back into inputs."""
        return bool(self.metadata.mutated_inp_runtime_indices)

    def wrap(self, compiled: Any) -> Callable[..., Any]:
        """Return the function that AOTAutograd would make of a compiled graph."""
        from torch._functorch._aot_autograd.runtime_wrappers import RuntimeWrapper

        compiled._boxed_call = True
        config: Any = types.SimpleNamespace(keep_inference_input_mutations=True)
        wrapper = RuntimeWrapper(
            indices_of_inps_to_detach=[],
            trace_joint=False,
            disable_amp=torch._C._is_any_autocast_enabled(),
        )
        boxed = wrapper.post_compile(compiled, config, runtime_metadata=self.metadata)
        return lambda *arguments: boxed(list(arguments))


class Recorder:
    """Made before AOTAutograd runs on the frame that dynamo is compiling."""

    def __init__(self) -> None:
        self._first_guard = len(_get_context().fake_mode.shape_env.guards)

    def finish(self, *, shares_memory: bool) -> Inference | None:
        """Return what AOTAutograd did, unless it needs more of a wrapper than `Inference` has."""
        context = _get_context()
        metadata, environment = context.fw_metadata, context.fake_mode.shape_env
        inputs = metadata.input_info
        if (
            metadata.tokens
            or context.guards_context.aotautograd_guards
            or any(each.mutates_metadata or each.mutates_storage_metadata for each in inputs)
            or (shares_memory and any(each.mutates_data for each in inputs))
            or not has_only_sizes()
        ):
            return None
        guards = [guard.expr for guard in environment.guards[self._first_guard :]]
        return Inference(metadata, guards, _describe_symbols(environment))
