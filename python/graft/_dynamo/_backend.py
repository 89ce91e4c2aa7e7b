"""The `torch.compile` backend "graft"."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import fx

from graft._compiler import _driver
from graft._compiler._options import Options
from graft._dynamo import _aot_graph, _backward, _dropout, _graph_cache, _partition
from graft._dynamo._aot_graph import CompiledGraph, ImportedGraph, copy_module
from graft._dynamo._frame import Sources
from graft._importer import _corrections, _flex_attention, _recurrences
from graft._importer._trace import Origin
from graft._support import _torch
from graft._support._errors import GraftError, OverlapError

# Graft always replays CUDA graphs where they gain, and measures schedules only with `tune`.
_MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


def _describe(argument: Any) -> Hashable:
    if not _torch.is_strided(argument):
        return argument if isinstance(argument, int | float) else None
    storage = argument.untyped_storage()
    return argument.shape, argument.stride(), argument.storage_offset(), storage.nbytes()


def _as_views(arguments: Sequence[Any], groups: list[list[int]]) -> list[Any]:
    """Give inference tensors a common base, which AOTAutograd needs and they do not record."""
    views = list(arguments)
    for group in groups:
        first = views[group[0]]
        if not all(views[at].is_inference() and views[at].dtype == first.dtype for at in group):
            continue
        with torch.inference_mode(False):
            base = torch.empty(0, dtype=first.dtype, device=first.device)
            base.set_(first.untyped_storage())
            for at in group:
                views[at] = base.as_strided(
                    views[at].shape, views[at].stride(), views[at].storage_offset()
                )
    return views


def _choose_decompositions(examples: Sequence[Any], options: Options) -> Any:
    table = _torch.get_decompositions(_driver.legalizable_operators(), for_export=False)
    if options.draws_natively:
        table[torch.ops.aten.native_dropout.default] = _dropout.drop_out
    # In parts, it lets the partitioner save a loss's logits in place of their probabilities.
    if torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in examples):
        log_softmax = torch.ops.aten._log_softmax.default
        table[log_softmax] = _torch.get_decomposition(log_softmax)
    for each in torch.ops.aten._linalg_det.default, torch.ops.aten._linalg_slogdet.default:
        table[each] = functools.partial(_corrections.factor_contiguously, each)
    return table


class _Dispatcher:
    """Picks the compilation that is right for the way in which the arguments overlap.

    Dynamo reuses a graph when its arguments start or stop sharing memory, but AOTAutograd's
    treatment of a write depends on just that.
    """

    def __init__(self, module: fx.GraphModule, examples: Sequence[Any], options: Options) -> None:
        self._module = module
        self._sources = Sources(module, freeze=options.freeze)
        self._options = options
        self._writes_elsewhere = False
        self._merges_inputs = False
        self._omits_gradients = _torch.may_omit_gradients(module)
        self._variants: dict[Hashable, Callable[..., Any]] = {}
        slot = _graph_cache.find_slot(module, examples, self._sources, options)
        if slot and (saved := slot.load()):
            self._writes_elsewhere = saved.inference.writes_inputs_outside_graph()
            first = saved.inference.wrap(saved.graph.compile())
        else:
            first = self._compile(module, examples, slot=slot)
        self._separate = None if self._merges_inputs else first

    def _compile(
        self,
        module: fx.GraphModule,
        examples: Sequence[Any],
        *,
        specialized: bool = False,
        slot: _graph_cache.Slot | None = None,
    ) -> Callable[..., Any]:
        sources, options = self._sources, self._options
        reusable: list[ImportedGraph] = []
        saved: dict[str, Origin] = {}

        def compile_forward(graph: fx.GraphModule, *, reuse: bool = False) -> CompiledGraph:
            self._writes_elsewhere |= _torch.writes_inputs_outside_graph()
            self._merges_inputs |= _torch.merges_inputs(graph.graph, len(examples))
            if reuse and not self._merges_inputs:
                reusable.append(_aot_graph.import_graph(graph, sources, options))
                return reusable[0].compile()
            compiled = _aot_graph.compile_forward(graph, sources, options)
            compiled.overlaps_are_apparent = specialized
            return compiled

        def compile_training(graph: fx.GraphModule) -> CompiledGraph:
            saved.update(_backward.find_saved_parameters(graph.graph, sources))
            _torch.allow_retained_graphs()
            return compile_forward(graph)

        def compile_backward(graph: fx.GraphModule) -> _backward.BackwardGraph:
            unquantized = dataclasses.replace(options, quantize=())
            return _backward.BackwardGraph(graph, sources, unquantized, saved)

        keeping = _dropout.keeping_attention_whole if options.draws_natively else nullcontext
        with _torch.tracing(), keeping():
            function = _torch.run_aot_autograd(
                module,
                examples,
                functools.partial(compile_forward, reuse=slot is not None),
                compile_training,
                compile_backward,
                _choose_decompositions(examples, options),
                functools.partial(
                    _partition.partition, sources=sources, draws_natively=options.draws_natively
                ),
            )
        if slot and reusable:
            slot.store(reusable[0])
        return _torch.omitting_gradients(function) if self._omits_gradients else function

    def _run_specialized(self, arguments: Sequence[Any]) -> Any:
        """Trace again for these very sizes, offsets and Python floats."""
        groups = _torch.find_sharing(arguments)
        arguments = _as_views(arguments, groups)
        floats = {at: arguments[at].item() for at in self._sources.floats}
        key = (str(groups), repr(floats), *map(_describe, arguments))
        if key not in self._variants:
            module = copy_module(self._module)
            inputs = module.graph.find_nodes(op="placeholder")
            for node in module.graph.find_nodes(op="call_method", target="item"):
                if node.args[0] in inputs and inputs.index(node.args[0]) in floats:
                    node.replace_all_uses_with(floats[inputs.index(node.args[0])])
                    module.graph.erase_node(node)
            module.recompile()
            self._variants[key] = self._compile(module, arguments, specialized=bool(groups))
        return self._variants[key](*arguments)

    def __call__(self, *arguments: Any) -> Any:
        if self._separate and not (self._writes_elsewhere and _torch.find_sharing(arguments)):
            try:
                return self._separate(*arguments)
            except OverlapError:
                pass  # The runtime checks before it runs anything.
        return self._run_specialized(arguments)


def backend(
    module: fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compile a graph that dynamo captured."""
    if mode is not None and mode not in _MODES:
        raise GraftError(f"there is no mode {mode!r}; they are {', '.join(_MODES)}")
    checked = Options.parse(options or {})
    if mode not in (None, "default") and checked.random is None:
        checked = dataclasses.replace(checked, random="native")
    _torch.inline_nested_regions(module)
    _torch.functionalize_fused_steps(module)
    _flex_attention.spell_out(module)
    _recurrences.keep_in_graph(module)
    _corrections.bypass_dropouts(module)
    return _Dispatcher(module, examples, checked).__call__


_torch.trace_fused_optimizers(backend)
