"""Steers what AOTAutograd saves for a backward graph, and what it passes to one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import fx

from graft._support._torch._containers import flatten
from graft._support._torch._operators import is_random


def partition_by_min_cut(joint: fx.GraphModule, inputs: Any, **settings: Any) -> Any:
    """Split a joint graph into its forward and its backward graph."""
    from torch._functorch import compile_utils, partitioners

    # The partitioner merges equal calls, and knows only some of the random operators.
    drawing = [node.target.overloadpacket for node in joint.graph.nodes if is_random(node.target)]
    with mock.patch.object(compile_utils, "rand_ops", [*compile_utils.rand_ops, *drawing]):
        return partitioners.min_cut_rematerialization_partition(joint, inputs, **settings)


def is_backward(node: fx.Node) -> bool:
    """Tell whether a node of a joint graph comes from the gradient."""
    return "backward" in (node.meta.get("partitioner_tag") or "")


def find_overwritten_inputs(joint: fx.Graph) -> list[fx.Node]:
    """Return the inputs that the forward graph writes, or that AOTAutograd writes after it."""
    copies = joint.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
    inside = {x.args[0] for x in copies if not is_backward(x)}
    results = flatten(joint.output_node().meta.get("desc", ()))[0]
    outside = [each.mutated_input for each in results if hasattr(each, "mutated_input")]
    inputs = joint.find_nodes(op="placeholder")
    return [each for each in inputs if each in inside or each.meta.get("desc") in outside]


def allow_retained_graphs() -> None:
    """Say, while a forward graph is compiled, that its backward overwrites no saved tensor."""
    context = torch._guards.TracingContext.try_get()
    if context and context.fw_metadata and context.fw_metadata.bw_donated_idxs:
        context.fw_metadata.bw_donated_idxs.clear()


def may_omit_gradients(module: fx.GraphModule) -> bool:
    """Tell whether, for a graph of dynamo's, a result's gradient of zeros can be left out."""
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

    results = module.graph.output_node().all_input_nodes
    examples = [node.meta.get("example_value") for node in results]
    tensors = [each for each in examples if isinstance(each, torch.Tensor)]
    return (
        sum(each.requires_grad for each in tensors) > 1
        and not torch._dynamo.config.compiled_autograd
        and all(type(each).__name__ == "FakeTensor" for each in tensors)
        and not any(map(free_unbacked_symbols, tensors))
    )


def omitting_gradients(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have the backward graph of AOTAutograd's function take None for a result that is unused."""

    def call(*arguments: Any) -> Any:
        first = torch._C._autograd._get_sequence_nr()
        results = function(*arguments)
        for result in results:
            node = getattr(result, "grad_fn", None)
            if type(node).__name__ == "CompiledFunctionBackward" and node._sequence_nr() >= first:  # type: ignore[union-attr]
                node.set_materialize_grads(False)  # type: ignore[union-attr]
                break
        return results

    return call


@contextlib.contextmanager
def tracing_as(operator: Any, replacement: Callable[..., Any]) -> Iterator[None]:
    """While tracing, have a composite operator call `replacement` with its own definition first.

    That reaches the calls inside PyTorch's functions too, and comes after autocast.
    """
    key = torch._C.DispatchKey.CompositeImplicitAutograd

    def original(*args: Any, **kwargs: Any) -> Any:
        return operator._op_dk(key, *args, **kwargs)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        from torch.utils._python_dispatch import is_traceable_wrapper_subclass

        if any(map(is_traceable_wrapper_subclass, flatten((args, kwargs))[0])):
            return original(*args, **kwargs)
        return replacement(original, *args, **kwargs)

    operator._dispatch_cache.clear()
    try:
        with mock.patch.dict(operator.py_kernels, {key: kernel}):
            yield
    finally:
        operator._dispatch_cache.clear()


def describe_call(function: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
    """Return the fake results of a call, and leave it out of the trace under way."""
    from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing

    with disable_proxy_modes_tracing():
        return function(*args, **kwargs)
