"""Compiles and calls one graph of AOTAutograd's."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from graft._compiler._compilation import Compilation, EntryIr, import_entry
from graft._compiler._options import Options
from graft._dynamo._frame import Sources
from graft._dynamo._freezing import FrozenInstances
from graft._importer import _corrections
from graft._importer._aliasing import Aliasing
from graft._importer._trace import Input, Origin, Trace
from graft._runtime import _pytorch_delegate
from graft._runtime._instance import Instance
from graft._support import _torch
from graft._support._errors import ArgumentError, LayoutError
from graft._support._paths import Path


def copy_module(module: fx.GraphModule) -> fx.GraphModule:
    """Return a module with the same attributes, and a graph that may be changed."""
    graph = fx.Graph()
    graph.output(graph.graph_copy(module.graph, {}))
    return fx.GraphModule(module, graph)


def find_saved_parameters(forward: fx.Graph, sources: Sources) -> dict[str, Origin]:
    """Return, by name, the inputs of the backward graph that are parameters or views of them.

    They stay arguments: a saved-tensor hook may hand back other memory.
    """
    aliasing, found = Aliasing(), {}
    for node in forward.nodes:
        aliasing.add(node)
    for result in _torch.flatten(forward.output_node().args[0])[0]:
        owner = aliasing.get_owner(result)
        origin = sources.find_origin(owner) if owner and owner.op == "placeholder" else None
        if origin and origin.kind == "parameter":
            path = origin.paths[0] if result is owner else Path("graph").attribute(result.name)
            found[result.name] = Origin("argument", (path,), static=True)
    return found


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


def _build_trace(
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


def _restore_strides(examples: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """Return the values, with a copy for each tensor that does not lie as it was traced."""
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


class CompiledGraph:
    """A compiled graph, which AOTAutograd calls with a list of arguments."""

    def __init__(
        self,
        compilation: Compilation,
        results: int,
        literals: list[torch.Tensor],
        backward_examples: list[Any] | None = None,
    ) -> None:
        self._compilation = compilation
        self._results = results
        self._literals = literals
        self._forward = backward_examples is None
        self._examples = backward_examples or []
        self._find_bound_inputs()
        self._instances = FrozenInstances()
        self.overlaps_are_apparent = False

    def _find_bound_inputs(self) -> None:
        signature = self._compilation.executable.signature
        self._bound = [at for at, each in enumerate(signature.arguments) if each.frozen]
        self._constant = sorted(set(self._bound) - set(signature.get_written()))

    def _get_frozen(self, values: list[Any]) -> tuple[list[Any], list[Any]]:
        return [values[at] for at in self._bound], [values[at] for at in self._constant]

    def _run(self, values: list[Any]) -> list[Any]:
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
            self._find_bound_inputs()
            self._instances.add(instance, *self._get_frozen(values))
        return instance.run(values, separate=self.overlaps_are_apparent)[: self._results]

    def __call__(self, arguments: list[Any]) -> list[Any]:
        values = arguments + self._literals
        arguments.clear()
        try:
            return self._run(values)
        except (ArgumentError, LayoutError):
            # Nothing guards a backward graph, and a hook may give saved tensors back in any layout.
            if self._forward:
                raise
        return self._run(_restore_strides(self._examples, values))


def _get_literals(trace: Trace) -> list[torch.Tensor]:
    nodes = (each.nodes[0] for each in trace.inputs)
    return [operator.attrgetter(str(x.target))(trace.module) for x in nodes if x.op == "get_attr"]


def _fit_options(options: Options, trace: Trace) -> Options:
    """A checkpoint repeats its draws from PyTorch's generator, so that must make them."""
    repeats = _corrections.repeats_draws(trace.module.graph)
    return dataclasses.replace(options, random="eager") if repeats else options


def compile_forward(module: fx.GraphModule, sources: Sources, options: Options) -> CompiledGraph:
    """Compile a forward graph."""
    trace = _build_trace(module, sources, sources.find_origin)
    compilation = Compilation({"forward": trace}, _fit_options(options, trace))
    return CompiledGraph(compilation, len(trace.results), _get_literals(trace))


def compile_backward(
    module: fx.GraphModule, sources: Sources, options: Options, saved: Mapping[str, Origin]
) -> CompiledGraph:
    """Compile a backward graph. `saved` is what `find_saved_parameters` gave."""
    trace = _build_trace(module, sources, lambda node: saved.get(node.name))
    examples = [each.example for each in trace.inputs]
    compilation = Compilation({"forward": trace}, _fit_options(options, trace))
    return CompiledGraph(compilation, len(trace.results), _get_literals(trace), examples)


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
    trace = _build_trace(module, sources, sources.find_origin)
    return ImportedGraph(import_entry(trace, options), len(trace.results), _get_literals(trace))
