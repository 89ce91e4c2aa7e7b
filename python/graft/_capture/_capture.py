"""Captures a model with `torch.export`, once for each path through its branches."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram

from graft._capture import _export, _keys
from graft._capture._branches._decisions import Decisions, Refusal
from graft._capture._branches._paths import TracedPath, unite_paths
from graft._capture._export import Capture, Root
from graft._capture._flat_model import FlatModel, get_owner
from graft._capture._graph import write_ir
from graft._capture._variants import Variant, find_variants, warn_of_fixed_sizes
from graft._capture._weightless import StandIns
from graft._compiler import _driver
from graft._importer import _corrections, _flex_attention
from graft._program import _calls
from graft._support import _torch
from graft._support._errors import GraftError
from graft._support._paths import Path, find_free_modules

_MAX_VARIANTS = 4


def _flatten_dynamic_shapes(named: dict[str, Any], dynamic_shapes: Any) -> list[Any]:
    """Return the entry of `dynamic_shapes` for each leaf of the arguments."""
    if isinstance(dynamic_shapes, torch.export.ShapesCollection):
        leaves = _torch.flatten(named)[0]
        return [dynamic_shapes[x] if isinstance(x, torch.Tensor) else None for x in leaves]
    if isinstance(dynamic_shapes, list | tuple) and len(dynamic_shapes) == len(named):
        dynamic_shapes = dict(zip(named, dynamic_shapes, strict=True))
    if not isinstance(dynamic_shapes, Mapping | None) or set(dynamic_shapes or ()) - set(named):
        raise GraftError(f"dynamic_shapes must follow the arguments ({', '.join(named)})")
    entries: list[Any] = []
    for name, argument in named.items():
        structure, entry = _torch.flatten(argument)[1], (dynamic_shapes or {}).get(name)
        try:
            entries += (
                [None] * structure.num_leaves if entry is None else structure.flatten_up_to(entry)
            )
        except ValueError as error:
            raise GraftError(
                f"dynamic_shapes['{name}'] is not nested as {name} is: {error}"
            ) from None
    return entries


def _decompose(exported: ExportedProgram) -> ExportedProgram:
    """Take the graph to core ATen, with one input for each buffer however many names it has."""
    _corrections.bypass_dropouts(exported.graph_module)
    _flex_attention.spell_out(exported.graph_module)
    table = _torch.get_decompositions(_driver.legalizable_operators(), for_export=True)
    return _torch.remove_effect_tokens(_torch.decompose_with_ties(exported, table))


def _explain(error: Exception, decisions: Decisions) -> str:
    arms = ", ".join(f"{each.where} is {each.value}" for each in decisions.taken)
    path = f" on the path where the branch at {arms}" if arms else ""
    return f"cannot trace the model{path}: {type(error).__name__}: {error}"


class _Tracer:
    """A model and its example."""

    def __init__(
        self,
        model: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        dynamic_shapes: Any,
    ) -> None:
        self._model, self._count = model, len(args)
        function = model.forward if isinstance(model, nn.Module) else model
        self._positional = _calls.get_positional_names(function)
        self._named = _calls.name_arguments(self._positional, args, kwargs)
        _torch.register_dataclasses(self._named)
        self._leaves = _torch.flatten(self._named)[0]
        self.shapes = _flatten_dynamic_shapes(self._named, dynamic_shapes)
        self._paths = _calls.get_leaf_paths(self._named)
        root, owner = Path("model" if "model" not in self._named else "self"), get_owner(model)
        self._roots = [Root("model", root, owner)] if owner is not None else []
        for at, leaf in enumerate(self._leaves):
            if isinstance(leaf, nn.Module):
                self._roots.append(Root(f"leaf{at}", self._paths[at], leaf, at))
        modules = [each.module for each in self._roots if each.module is not None]
        self.stand_ins = StandIns(modules)
        taken = {"graph", *self._named, *(each.path.root for each in self._roots)}
        free = find_free_modules(function, taken, modules)
        for at, (path, module) in enumerate(free.items()):
            self._roots.append(Root(f"free{at}", path, module, free=True))

    def _get_example(self, at: int, variant: Variant) -> Any:
        """Return a tensor with the same strides that is no other argument, nor a view of one."""
        leaf = self.stand_ins.replace_argument(self._leaves[at])
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if (sizes := variant.get_sizes(at, leaf.shape)) != list(leaf.shape):
            return self.stand_ins.resize(leaf, sizes)
        return _torch.copy_with_strides(leaf, leaf.device) if _torch.has_data(leaf) else leaf

    def _trace_path(self, variant: Variant, decisions: Decisions) -> Capture:
        """Return a capture whose results are the model's, then the conditions of its branches."""
        flat = FlatModel(self._model, self._named, self._count, decisions, self._roots)
        traced = [at for at in range(len(self._leaves)) if at not in flat.fixed]
        leaves = [self._get_example(at, variant) for at in traced]
        shapes = [variant.get_dynamic_shape(at, self.shapes[at]) for at in traced]
        dynamic = (shapes,) if any(shape is not None for shape in shapes) else None
        try:
            exported = torch.export.export(flat, (leaves,), dynamic_shapes=dynamic)
            flat.check_python_state(exported.constants.values())
            exported = _decompose(exported)
        except Refusal as refusal:
            raise GraftError(str(refusal)) from None
        except GraftError:
            raise
        except Exception as error:
            raise GraftError(_explain(error, decisions)) from error
        results = exported.call_spec.out_spec.child(0)
        capture = _export.describe(
            exported,
            self._model,
            self._roots,
            self._positional,
            self._named,
            results,
            flat.finder.size_guards,
        )
        capture.trace.argument_guards = flat.finder.get_guards()
        return capture

    def trace(self, variant: Variant, max_paths: int) -> Capture:
        """Return one capture of every path."""
        paths: list[TracedPath] = []
        open_paths: list[list[bool]] = [[]]
        while open_paths:
            given = open_paths.pop()
            decisions = Decisions(given, max_paths - 1 - len(paths) - len(open_paths), max_paths)
            capture = self._trace_path(variant, decisions)
            paths.append(TracedPath(capture, decisions.taken, decisions.raised))
            values = [each.value for each in decisions.taken]
            open_paths += [[*values[:at], False] for at in range(len(given), len(values))]
        if len(paths) > 1:
            capture = unite_paths(paths)
            # Paths that cannot be merged are refused now, and not when they are compiled.
            write_ir({"forward": capture.trace})
        state = {at: self.stand_ins.get_original(each) for at, each in capture.state.items()}
        return dataclasses.replace(capture, state=state)


def capture_model(
    model: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_shapes: Any,
    max_paths: int,
) -> list[Capture]:
    """Trace a module, a method of one, or a function: on the example, then on any variants."""
    tracer = _Tracer(model, args, kwargs, dynamic_shapes)
    variants, captures = [Variant()], list[Capture]()
    with _torch.exporting(), tracer.stand_ins.installed():
        for variant in itertools.islice(variants, _MAX_VARIANTS):
            try:
                captures.append(tracer.trace(variant, max_paths))
            except GraftError:
                # Without the variant, the guards of the first trace refuse its sizes.
                if captures:
                    continue
                raise
            found = find_variants(captures[-1], tracer.shapes, variant)
            variants += [each for each in found if each not in variants]
    warn_of_fixed_sizes(captures, tracer.shapes)
    if (owner := get_owner(model)) is not None:
        _keys.add_other_keys(owner, captures)
    return captures


def capture_exported(exported: ExportedProgram) -> Capture:
    """Describe a program that the user has exported."""
    structure = exported.call_spec.in_spec
    args, kwargs = structure.unflatten([None] * structure.num_leaves)
    signature = exported.module_call_graph[0].signature
    positional = list((signature and signature.forward_arg_names) or ())[: len(args)]
    named = _calls.name_arguments(positional, args, kwargs)
    root = Root("", Path("model" if "model" not in named else "self"), None)
    _torch.restore_ties(exported)
    with _torch.exporting():
        results = exported.call_spec.out_spec
        return _export.describe(_decompose(exported), None, [root], positional, named, results)
