"""Makes the fused steps of `torch.optim` traceable."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

_FUSED_STEPS = ("_fused_adagrad", "_fused_adam", "_fused_adamw", "_fused_sgd")


def _step_and_copy(name: str, *lists: list[torch.Tensor], **settings: Any) -> None:
    results = getattr(torch.ops.aten, name)(*lists, **settings)
    for position, (targets, values) in enumerate(zip(lists, results, strict=False)):
        # The gradients change only if they are unscaled.
        if position != 1 or settings.get("grad_scale") is not None:
            for target, value in zip(targets, values, strict=True):
                target.copy_(value)


def functionalize_fused_steps(module: fx.GraphModule) -> None:
    """AOTAutograd fails on one that has an empty list, as Adam has without `amsgrad`."""
    for name in _FUSED_STEPS:
        for node in module.graph.find_nodes(op="call_function", target=getattr(torch, f"{name}_")):
            if any(isinstance(each, list | tuple) for each in node.kwargs.values()):
                continue
            with module.graph.inserting_before(node):
                step = module.graph.call_function(_step_and_copy, (name, *node.args), node.kwargs)
            step.meta = node.meta
            module.graph.erase_node(node)
            module.recompile()


def _choose_step(kept_out: Callable[..., Any], is_traced: Callable[[], bool]) -> Any:
    original = inspect.unwrap(kept_out)

    def step(params: list[torch.Tensor], *args: Any, lr: Any, **kwargs: Any) -> Any:
        if not (torch.compiler.is_dynamo_compiling() and is_traced() and params):
            return kept_out(params, *args, lr=lr, **kwargs)
        # As a number, each rate of a schedule would need a graph of its own.
        if not isinstance(lr, torch.Tensor):
            lr = (
                params[0].new_ones((), dtype=torch.promote_types(params[0].dtype, torch.float)) * lr
            )
        return original(params, *args, lr=lr, **kwargs)

    return step


def _describe_fused_steps() -> None:
    """They return nothing, but tracing needs to be told so, and PyTorch tells it for only some."""
    for name in _FUSED_STEPS:
        for overload in f"{name}_", f"{name}_.tensor_lr":
            if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{overload}", "Meta"):
                torch.library.register_fake(f"aten::{overload}", lambda *_args, **_kwargs: None)


def trace_fused_optimizers(backend: Callable[..., Any]) -> None:
    """Dynamo keeps them out of every graph, and for other back ends it still does."""
    from torch._dynamo.eval_frame import TorchPatcher
    from torch._dynamo.symbolic_convert import InstructionTranslator

    @torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
    def is_traced() -> bool:
        compiler: Any = InstructionTranslator.current_tx().output.compiler_fn
        while inner := getattr(compiler, "compiler_fn", None) or getattr(
            compiler, "_torchdynamo_orig_backend", None
        ):
            compiler = inner
        return compiler is backend

    _describe_fused_steps()
    TorchPatcher.patch()
    for name in "adagrad", "adam", "sgd":
        module = importlib.import_module(f"torch.optim.{name}")
        kept_out = getattr(module, f"_fused_{name}")
        setattr(module, f"_fused_{name}", _choose_step(kept_out, is_traced))
