"""Compiles and calls one graph of AOTAutograd's."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx

from graft import _torch
from graft._compilation import Compilation
from graft._frame import Sources
from graft._instance import Instance
from graft._options import Options
from graft._paths import Path
from graft._trace import Input, Origin, Trace

# How many sets of frozen weights stay packed for a graph, which serves every instance of a class.
_MAX_INSTANCES = 64


def copy_module(module: fx.GraphModule) -> fx.GraphModule:
    """Return a module with the same attributes, and a graph that may be changed."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    return fx.GraphModule(module, graph)


def _find_inputs(module: fx.GraphModule, origins: Sequence[Origin]) -> list[Input]:
    inputs, taken = [], set[Path]()
    for node in module.graph.find_nodes(op="placeholder"):
        position = _torch.get_original_position(node) if origins else None
        origin = None if position is None else origins[position]
        if origin is None or taken.intersection(origin.paths):
            origin = Origin("argument", (Path("graph").attribute(node.name),))
        example = node.meta.get("val")
        if not isinstance(example, torch.Tensor):
            origin = dataclasses.replace(origin, kind="argument")
        taken.update(origin.paths)
        inputs.append(Input(origin, [node], example))
    return inputs


def _build_trace(module: fx.GraphModule, sources: Sources, *, forward: bool) -> Trace:
    """Describe a graph of AOTAutograd's, whose only writes are copies into inputs."""
    module = copy_module(module)
    graph = module.graph
    _torch.unwrap_effects(graph)
    inputs = _find_inputs(module, sources.origins if forward else ())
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
    return Trace(module, inputs, results, sources.get_scopes)


class CompiledGraph:
    """A compiled graph, which AOTAutograd calls with a list of arguments."""

    def __init__(
        self, module: fx.GraphModule, *, sources: Sources, options: Options, forward: bool
    ) -> None:
        trace = _build_trace(module, sources, forward=forward)
        self._compilation = Compilation({"forward": trace}, options)
        self._results = len(trace.results)
        self._literals = [
            operator.attrgetter(str(each.nodes[0].target))(module)
            for each in trace.inputs
            if each.nodes[0].op == "get_attr"
        ]
        self._find_bound_inputs()
        self._instances: dict[tuple[int, ...], tuple[list[int], Instance]] = {}
        self.overlaps_are_apparent = False

    def _find_bound_inputs(self) -> None:
        signature = self._compilation.executable.signature
        self._bound = [at for at, each in enumerate(signature.arguments) if each.frozen]
        self._constant = sorted(set(self._bound) - set(signature.get_written()))

    def _get_instance(self, values: list[Any]) -> Instance:
        """An instance keeps the tensors that it binds alive, so an address names only one."""
        addresses = tuple(values[position].data_ptr() for position in self._bound)
        versions = [_torch.get_version(values[position]) for position in self._constant]
        known = self._instances.get(addresses)
        if known and known[0] == versions:
            return known[1]
        device = self._compilation.device
        instance = self._compilation.prepare(
            lambda ready: Instance(ready, values, device, guarded=True)
        )
        self._find_bound_inputs()
        self._instances[addresses] = versions, instance
        if len(self._instances) > _MAX_INSTANCES:
            del self._instances[next(iter(self._instances))]
        return instance

    def __call__(self, arguments: list[Any]) -> list[Any]:
        values = arguments + self._literals
        arguments.clear()
        instance = self._get_instance(values)
        return instance.run(values, separate=self.overlaps_are_apparent)[: self._results]
