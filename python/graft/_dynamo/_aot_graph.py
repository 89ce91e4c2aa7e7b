"""Compiles and calls one graph of AOTAutograd's."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from graft._compiler._compilation import Compilation, EntryIr, import_entry
from graft._compiler._options import Options
from graft._dynamo._frame import Sources
from graft._dynamo._freezing import FrozenInstances
from graft._importer import _corrections
from graft._importer._trace import Input, Origin, Trace
from graft._runtime._instance import Instance
from graft._support import _torch
from graft._support._paths import Path


def copy_module(module: fx.GraphModule) -> fx.GraphModule:
    """Return a module with the same attributes, and a graph that may be changed."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    return fx.GraphModule(module, graph)


def _find_inputs(
    module: fx.GraphModule, find_origin: Callable[[fx.Node], Origin | None]
) -> list[Input]:
    inputs, taken = [], set[Path]()
    for node in module.graph.find_nodes(op="placeholder"):
        origin = find_origin(node)
        if origin is None or taken.intersection(origin.paths):
            origin = Origin("argument", (Path("graph").attribute(node.name),))
        example = node.meta.get("val")
        if not isinstance(example, torch.Tensor):
            origin = dataclasses.replace(origin, kind="argument")
        taken.update(origin.paths)
        inputs.append(Input(origin, [node], example))
    return inputs


def build_trace(
    module: fx.GraphModule, sources: Sources, find_origin: Callable[[fx.Node], Origin | None]
) -> Trace:
    """Describe a graph of AOTAutograd's, whose only writes are copies into inputs."""
    saved = _torch.find_saved_results(module.graph)
    module = copy_module(module)
    graph = module.graph
    _torch.unwrap_effects(graph)
    _corrections.unwrap_recomputed_draws(graph)
    inputs = _find_inputs(module, find_origin)
    by_node = {each.nodes[0]: each for each in inputs}
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        target, source = node.args[:2]
        if target in by_node:
            by_node[target].written = node
            node.target = torch.ops.aten.copy.default
            node.args = (target, source)
    for node in graph.find_nodes(op="get_attr"):
        value = operator.attrgetter(node.target)(module)
        if isinstance(value, torch.Tensor):
            origin = Origin("constant", (Path("graph").attribute(node.name),))
            inputs.append(Input(origin, [node], node.meta.get("val", value)))
    results = _torch.flatten(graph.output_node().args[0])[0]
    return Trace(module, inputs, results, sources.get_scopes, saved=saved)


class CompiledGraph:
    """A compiled graph, which AOTAutograd calls with a list of arguments."""

    def __init__(
        self,
        compilation: Compilation,
        results: int,
        literals: list[torch.Tensor],
        *,
        is_forward: bool = True,
    ) -> None:
        self._compilation = compilation
        self._results = results
        self.literals = literals
        self._forward = is_forward
        self._find_bound_inputs()
        self._instances = FrozenInstances()
        self.overlaps_are_apparent = False

    def _find_bound_inputs(self) -> None:
        signature = self._compilation.executable.signature
        self._bound = [at for at, each in enumerate(signature.arguments) if each.frozen]
        self._constant = sorted(set(self._bound) - set(signature.get_written()))

    def _get_frozen(self, values: list[Any]) -> tuple[list[Any], list[Any]]:
        return [values[at] for at in self._bound], [values[at] for at in self._constant]

    def run(self, values: list[Any]) -> list[Any]:
        """Return the results. A backward graph takes tensors out of `values` as it goes."""
        instance = self._instances.find(*self._get_frozen(values))
        if instance is None:
            instance = self._compilation.prepare(
                functools.partial(
                    Instance,
                    values=values,
                    device=self._compilation.device,
                    lends=True,
                    guarded=self._forward,
                    label="forward" if self._forward else "backward",
                )
            )
            if not self._forward:
                instance.consume_inputs()
            self._find_bound_inputs()
            self._instances.add(instance, *self._get_frozen(values))
        return instance.run(values, separate=self.overlaps_are_apparent)[: self._results]

    def __call__(self, arguments: list[Any]) -> list[Any]:
        values = arguments + self.literals
        arguments.clear()
        return self.run(values)


def _get_literals(trace: Trace) -> list[torch.Tensor]:
    nodes = (each.nodes[0] for each in trace.inputs)
    return [operator.attrgetter(str(x.target))(trace.module) for x in nodes if x.op == "get_attr"]


def compile_trace(trace: Trace, options: Options, *, is_forward: bool) -> CompiledGraph:
    """Compile what `build_trace` gave."""
    compilation = Compilation({"forward": trace}, options)
    return CompiledGraph(
        compilation, len(trace.results), _get_literals(trace), is_forward=is_forward
    )


def compile_forward(module: fx.GraphModule, sources: Sources, options: Options) -> CompiledGraph:
    """Compile a forward graph."""
    return compile_trace(
        build_trace(module, sources, sources.find_origin), options, is_forward=True
    )


@dataclasses.dataclass(frozen=True)
class ImportedGraph:
    """A forward graph that no longer refers to its trace."""

    entry: EntryIr
    results: int
    literals: list[torch.Tensor]

    def compile(self) -> CompiledGraph:
        """Compile the IR."""
        compilation = Compilation(self.entry, self.entry.options)
        return CompiledGraph(compilation, self.results, self.literals)


def import_graph(module: fx.GraphModule, sources: Sources, options: Options) -> ImportedGraph:
    """Import a forward graph, for options that name no Python delegate."""
    trace = build_trace(module, sources, sources.find_origin)
    return ImportedGraph(import_entry(trace, options), len(trace.results), _get_literals(trace))
