"""The `torch.compile` backend "graft"."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from graft import _compiler, _torch
from graft._compilation import Compilation
from graft._errors import GraftError, OverlapError
from graft._frame import Sources
from graft._instance import Instance
from graft._options import Options
from graft._paths import Path
from graft._trace import Input, Origin, Trace

# How many sets of frozen weights stay packed for a graph, which serves every instance of a class.
_MAX_INSTANCES = 64


def _copy(module: fx.GraphModule) -> fx.GraphModule:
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
    module = _copy(module)
    graph = module.graph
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


class _CompiledGraph:
    """A compiled graph, which AOTAutograd calls with a list of arguments."""

    def __init__(
        self, module: fx.GraphModule, *, sources: Sources, options: Options, forward: bool
    ) -> None:
        trace = _build_trace(module, sources, forward=forward)
        self._compilation = Compilation(trace, options)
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
        instance = self._compilation.prepare(lambda ready: Instance(ready, values, device, guarded=True))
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


def _describe_sharing(arguments: Sequence[Any]) -> Hashable:
    """Return all that a trace for arguments which share storage depends on; None if none do."""
    owners: dict[int, int] = {}
    tensors = [each for each in arguments if isinstance(each, torch.Tensor)]
    groups = [
        owners.setdefault(_torch.get_storage_id(tensor), position)
        for position, tensor in enumerate(tensors)
        if tensor.layout == torch.strided
    ]
    if len(owners) == len(groups):
        return None
    layouts = [
        (each.shape, each.stride(), each.storage_offset(), each.untyped_storage().nbytes())
        if isinstance(each, torch.Tensor) and each.layout == torch.strided
        else (each if isinstance(each, int) else None)
        for each in arguments
    ]
    return (*groups, *layouts)


class _Dispatcher:
    """Picks the compilation that is right for the way in which the arguments overlap.

    Dynamo reuses a graph when its arguments start or stop sharing memory, but AOTAutograd's
    treatment of a write depends on just that.
    """

    def __init__(self, module: fx.GraphModule, examples: Sequence[Any], options: Options) -> None:
        self._module = module
        self._sources = Sources(module)
        self._options = options
        self._writes_elsewhere = False
        self._writes = False
        self._variants: dict[Hashable, Callable[..., Any]] = {}
        first = self._compile(module, examples, specialized=False)
        with _torch.outside_fake_mode():
            shared = _describe_sharing([e for e in examples if isinstance(e, torch.Tensor)])
        self._separate = None if shared is not None and self._writes else first

    def _compile(
        self, module: fx.GraphModule, examples: Sequence[Any], *, specialized: bool
    ) -> Callable[..., Any]:
        build = functools.partial(_CompiledGraph, sources=self._sources, options=self._options)

        def compile_forward(graph: fx.GraphModule) -> _CompiledGraph:
            self._writes_elsewhere |= _torch.writes_inputs_outside_graph()
            copies = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
            self._writes |= self._writes_elsewhere or bool(copies)
            compiled = build(graph, forward=True)
            compiled.overlaps_are_apparent = specialized
            return compiled

        kept = _compiler.legalizable_operators()
        return _torch.run_aot_autograd(
            module,
            examples,
            compile_forward,
            functools.partial(build, forward=False),
            _torch.get_decompositions(kept, for_export=False),
        )

    def _specialize(self, arguments: Sequence[Any]) -> Callable[..., Any]:
        sizes = [getattr(each, "shape", each) for each in arguments]
        key = (_describe_sharing(arguments), *sizes)
        if key not in self._variants:
            self._variants[key] = self._compile(_copy(self._module), arguments, specialized=True)
        return self._variants[key]

    def __call__(self, *arguments: Any) -> Any:
        if self._separate and not (self._writes_elsewhere and _describe_sharing(arguments)):
            try:
                return self._separate(*arguments)
            except OverlapError:
                pass  # The runtime checks before it runs anything.
        return self._specialize(arguments)(*arguments)


def backend(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compile a graph that dynamo captured."""
    if mode not in (None, "default"):
        raise GraftError(f"Graft has no mode {mode!r}; pass options={{...}} instead")
    return _Dispatcher(module, examples, Options.parse(options or {})).__call__
