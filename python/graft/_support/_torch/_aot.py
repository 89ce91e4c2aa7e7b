"""Runs AOTAutograd, and reads the graphs that it gives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from graft._support._torch._modes import tracing


def unwrap_effects(graph: fx.Graph) -> None:
    """Unwrap the operators that have effects. AOTAutograd passes None for each token."""
    wrapper = torch.ops.higher_order.with_effects
    for node in graph.find_nodes(op="call_function", target=wrapper):
        token, node.target, *args = node.args
        node.args, values = tuple(args), node.meta["val"][1:]
        has_one_result = len(values) == 1
        node.meta["val"], token.meta["val"] = values[0] if has_one_result else values, None
        for user in list(node.users):
            if user.args[1] and not has_one_result:
                user.args = node, user.args[1] - 1
                continue
            user.replace_all_uses_with(node if user.args[1] else token)
            graph.erase_node(user)


def find_state_wrappers(graph: fx.Graph) -> tuple[list[fx.Node], list[fx.Node]]:
    """Return the calls that save the generator's state before an operator, and that restore it."""
    from torch._prims.rng_prims import run_and_save_rng_state, run_with_rng_state

    return (
        graph.find_nodes(op="call_function", target=run_and_save_rng_state),
        graph.find_nodes(op="call_function", target=run_with_rng_state),
    )


def get_original_position(placeholder: fx.Node) -> tuple[int | None, list[str]]:
    """Return which of dynamo's inputs a placeholder of AOTAutograd's graph is, if just one.

    If that is a tensor subclass, the names lead from it to the placeholder's tensor.
    """
    described: Any = placeholder.meta.get("desc")
    names: list[str] = []
    while type(described).__name__ == "SubclassGetAttrAOTInput":
        names.insert(0, described.attr)
        described = described.base
    return described.idx if type(described).__name__ == "PlainAOTInput" else None, names


def merges_inputs(graph: fx.Graph, count: int) -> bool:
    """Tell whether AOTAutograd has made one input of several of dynamo's, which overlap."""
    kept = set()
    for node in graph.find_nodes(op="placeholder"):
        described: Any = node.meta.get("desc")
        # A tensor subclass arrives as the tensors and sizes inside it.
        while type(described).__name__.startswith("Subclass"):
            described = described.base
        if type(described).__name__ == "PlainAOTInput":
            kept.add(described.idx)
    return not kept.issuperset(range(count))


def find_saved_results(graph: fx.Graph) -> list[int]:
    """Return the positions of the results that only the backward graph is given."""
    described = graph.output_node().meta.get("desc", ())
    return [at for at, each in enumerate(described) if "SavedForBackward" in type(each).__name__]


def writes_inputs_outside_graph() -> bool:
    """Tell, while AOTAutograd calls a compiler, whether it will itself copy results back."""
    context = torch._guards.TracingContext.try_get()
    metadata = context and context.fw_metadata
    return bool(metadata and metadata.mutated_inp_runtime_indices)


def run_aot_autograd(
    module: fx.GraphModule,
    examples: Sequence[Any],
    compile_inference: Callable[..., Any],
    compile_forward: Callable[..., Any],
    compile_backward: Callable[..., Any],
    decompositions: Any,
    partition: Callable[..., Any],
) -> Callable[..., Any]:
    """Functionalize and differentiate a graph of dynamo's. The compilers give boxed functions."""
    from torch._dynamo.backends.common import aot_autograd

    def boxing(compiler: Callable[..., Any]) -> Callable[..., Any]:
        def compile_boxed(graph: fx.GraphModule, inputs: Any) -> Any:
            compiled = compiler(graph)
            compiled._boxed_call = True
            return compiled

        return compile_boxed

    backend = aot_autograd(
        inference_compiler=boxing(compile_inference),
        fw_compiler=boxing(compile_forward),
        bw_compiler=boxing(compile_backward),
        decompositions=decompositions,
        partition_fn=partition,
        keep_inference_input_mutations=True,
    )
    with tracing():
        return backend(module, examples)
