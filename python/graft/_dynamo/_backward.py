"""Compiles a backward graph for the tensors that it is really given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from graft._compiler._options import Options
from graft._dynamo import _aot_graph
from graft._dynamo._aot_graph import CompiledGraph
from graft._dynamo._frame import Sources
from graft._importer._aliasing import Aliasing
from graft._importer._trace import Input, Origin
from graft._runtime import _memory, _pytorch_delegate
from graft._support import _torch
from graft._support._errors import ArgumentError, LayoutError
from graft._support._paths import Path


def _find_owners(graph: fx.Graph) -> dict[fx.Node, fx.Node]:
    """Return, for each result that lies in the memory of an input, that input."""
    aliasing = Aliasing()
    for node in graph.nodes:
        aliasing.add(node)
    owners = {result: aliasing.get_owner(result) for result in graph.output_node().all_input_nodes}
    return {result: x for result, x in owners.items() if x and x.op == "placeholder"}


def find_saved_parameters(forward: fx.Graph, sources: Sources) -> dict[str, Origin]:
    """Return, by name, the inputs of the backward graph that are parameters or views of them.

    They stay arguments: a saved-tensor hook may hand back other memory.
    """
    found = {}
    for result, owner in _find_owners(forward).items():
        origin = sources.find_origin(owner)
        if origin and origin.kind == "parameter":
            path = origin.paths[0] if result is owner else Path("graph").attribute(result.name)
            found[result.name] = Origin("argument", (path,), static=True)
    return found


def _restore_strides(examples: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """Return the values, with a copy for each tensor that does not lie as it was compiled for."""
    pairs = list(zip(examples, values, strict=True))
    tensors = {at: x for at, x in enumerate(pairs) if _torch.is_strided(x[0])}
    sizes = [x for x in pairs if isinstance(x[0], torch.SymInt)]
    sizes += [
        x for like, given in tensors.values() for x in zip(like.shape, given.shape, strict=False)
    ]
    known = {
        _torch.get_expr(size): value for size, value in sizes if isinstance(size, torch.SymInt)
    }
    restored = list(values)
    for position, (like, given) in tensors.items():
        traced = (sympy.S(_torch.get_expr(each).xreplace(known)) for each in like.stride())
        strides = [
            int(x) if x.is_number else own for x, own in zip(traced, given.stride(), strict=False)
        ]
        # A gradient that is known to be zero has no memory.
        if strides != list(given.stride()) or not given.data_ptr():
            copy = given.new_empty_strided(given.shape, strides)
            restored[position] = _pytorch_delegate.fill(copy, given.detach())
    return restored


def _replace_with_zeros(given: Input) -> None:
    node, like = given.nodes[0], given.example
    settings = {"dtype": like.dtype, "device": like.device}
    first = next(each for each in node.graph.nodes if each.op != "placeholder")
    with node.graph.inserting_before(first):
        zeros = node.graph.call_function(torch.ops.aten.full.default, (), settings)
    # The importer takes symbolic sizes as they are, of which fx would warn.
    zeros.args, zeros.meta["val"] = (like.shape, 0), like
    node.replace_all_uses_with(zeros)
    node.meta["val"] = given.example = None


def _adopt_layout(given: Input, value: torch.Tensor) -> None:
    """The forward graph saves a tensor as it has computed it, perhaps with its channels last."""
    like, order = given.example, _torch.get_dim_order(value)
    if value.ndim == like.ndim > 2 and _torch.is_dense(value) and not value.is_contiguous():
        with _torch.propagating(like):
            given.example = torch.empty_permuted(
                like.shape, order, dtype=like.dtype, device=like.device
            )


class BackwardGraph:
    """What AOTAutograd calls with a list of saved tensors and gradients.

    The gradient of a result that the loss does not use is None, and each set of those has a
    compilation of its own. `saved` is what `find_saved_parameters` gave.
    """

    def __init__(
        self,
        module: fx.GraphModule,
        sources: Sources,
        options: Options,
        saved: Mapping[str, Origin],
    ) -> None:
        self._module, self._sources, self._options, self._saved = module, sources, options, saved
        examples = (node.meta.get("val") for node in module.graph.find_nodes(op="placeholder"))
        self._tensors = [at for at, each in enumerate(examples) if _torch.is_strided(each)]
        self._variants: dict[tuple[int, ...], tuple[CompiledGraph, list[Any]]] = {}

    def _compile(self, arguments: Sequence[Any]) -> tuple[CompiledGraph, list[Any]]:
        trace = _aot_graph.build_trace(
            self._module, self._sources, lambda x: self._saved.get(x.name)
        )
        viewed = _find_owners(trace.module.graph).values()
        for position in self._tensors:
            given, value = trace.inputs[position], arguments[position]
            if not _torch.is_strided(given.example):
                continue
            if value is None:
                _replace_with_zeros(given)
            elif given.nodes[0] not in viewed and not given.written:
                _adopt_layout(given, value)
        _memory.keep_freed_pages()
        graph = _aot_graph.compile_trace(trace, self._options, is_forward=False)
        return graph, [each.example for each in trace.inputs]

    def __call__(self, arguments: list[Any]) -> list[Any]:
        absent = tuple(at for at in self._tensors if arguments[at] is None)
        if absent not in self._variants:
            self._variants[absent] = self._compile(arguments)
        graph, examples = self._variants[absent]
        values = arguments + graph.literals
        arguments.clear()
        try:
            return graph.run(values)
        except (ArgumentError, LayoutError):
            # Nothing guards a backward graph, and a hook may give saved tensors back in any layout.
            values = _restore_strides(examples, values)
        return graph.run(values)
