"""Captures a model with `torch.export`, and describes the result for the importer."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind

from graft import _calls, _compiler, _torch
from graft._calls import CallShape
from graft._errors import GraftError
from graft._flat_model import FlatModel
from graft._paths import Path, find_free_tensors, find_tensors
from graft._trace import Input, Kind, Origin, Scope, Trace

_KINDS: dict[InputKind, Kind] = {
    InputKind.PARAMETER: "parameter",
    InputKind.BUFFER: "buffer",
    InputKind.CONSTANT_TENSOR: "constant",
}


@dataclasses.dataclass(frozen=True)
class Capture:
    """A trace, and what a program needs in order to be called like the model."""

    trace: Trace
    call_shape: CallShape
    # By the position of an input: the model's own tensors, and the objects fixed while tracing.
    state: dict[int, torch.Tensor]
    objects: dict[int, Any]


@dataclasses.dataclass(frozen=True)
class _Root:
    """A module whose members export names with a prefix."""

    prefix: str
    path: Path
    module: nn.Module | None
    # The leaf of the arguments that it is; None for the model.
    leaf: int | None = None

    def get_key(self, target: str) -> str | None:
        if target == self.prefix or not self.prefix:
            return target.removeprefix(self.prefix)
        return (
            target.removeprefix(f"{self.prefix}.") if target.startswith(f"{self.prefix}.") else None
        )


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
    table = _torch.get_decompositions(_compiler.legalizable_operators(), for_export=True)
    return _torch.remove_effect_tokens(_torch.decompose_with_ties(exported, table))


def _make_example(tensor: torch.Tensor) -> torch.Tensor:
    """Return a tensor with the same strides that is no other argument, nor a view of one."""
    return _torch.copy_with_strides(tensor, tensor.device)


def _export(flat: FlatModel, leaves: list[Any], shapes: list[Any]) -> ExportedProgram:
    leaves = [_make_example(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
    dynamic = (shapes,) if any(shape is not None for shape in shapes) else None
    exported = torch.export.export(flat, (leaves,), dynamic_shapes=dynamic)
    flat.check_python_state(exported.constants.values())
    return exported


class _Describer:
    """Builds the inputs of a trace from an exported program's signature."""

    def __init__(
        self, exported: ExportedProgram, roots: list[_Root], known: dict[int, list[Path]]
    ) -> None:
        self._exported = exported
        self._roots = roots
        self._known = known
        self._nodes = {node.name: node for node in exported.graph.nodes}
        self._by_identity: dict[int, Input] = {}
        self._by_name: dict[str, Input] = {}
        self.inputs: list[Input] = []
        self.sources: list[tuple[int, str] | None] = []
        self.state: dict[int, torch.Tensor] = {}

    def _locate(self, target: str) -> tuple[_Root, str] | None:
        keys = ((root, root.get_key(target)) for root in self._roots)
        return next(((root, key) for root, key in keys if key is not None), None)

    def get_scopes(self, node: fx.Node) -> list[Scope]:
        scopes = []
        for entry, (target, kind) in (node.meta.get("nn_module_stack") or {}).items():
            if found := self._locate(target):
                root, key = found
                scopes.append(Scope.from_entry(entry, root.path.follow(root.module, key), kind))
        return scopes

    def _add(self, given: Input, source: tuple[int, str] | None) -> None:
        self.inputs.append(given)
        self.sources.append(source)

    def add_state(self, spec: InputSpec) -> None:
        target, node = spec.target or "", self._nodes[spec.arg.name]
        if spec.kind not in _KINDS:
            raise GraftError(
                f"the model needs an input of a kind that Graft lacks: {spec.kind.name}"
            )
        tensors: dict[str, Any] = self._exported.state_dict | self._exported.constants
        tensor, found = tensors[target], self._locate(target)
        path = (
            found[0].path.follow(found[0].module, found[1])
            if found
            else Path("graph").attribute(target)
        )
        given = self._by_identity.get(id(tensor))
        if given is None:
            paths = tuple(self._known.get(id(tensor), [path]))
            persistent = spec.kind == InputKind.PARAMETER or bool(spec.persistent)
            given = Input(Origin(_KINDS[spec.kind], paths, persistent), [], node.meta["val"])
            self._by_identity[id(tensor)] = given
            if found and found[0].leaf is not None:
                given.origin = Origin("argument", paths, static=True)
                self._add(given, (found[0].leaf, found[1]))
            else:
                given.initial = None if persistent or tensor.is_meta else tensor
                self.state[len(self.inputs)] = tensor
                self._add(given, None)
        elif id(tensor) not in self._known:
            given.origin = dataclasses.replace(given.origin, paths=(*given.origin.paths, path))
        given.nodes.append(node)
        self._by_name[target] = given

    def add_leaf(self, number: int, path: Path, leaf: Any, spec: InputSpec | None) -> None:
        origin = Origin("argument", (path,), static=isinstance(leaf, nn.Parameter))
        if spec is None:
            self._add(Input(origin, [], _calls.describe_object(leaf)), (number, ""))
            return
        node = self._nodes[spec.arg.name]
        self._add(
            Input(origin, [node], getattr(spec.arg, "value", node.meta.get("val"))), (number, "")
        )
        self._by_name[node.name] = self.inputs[-1]

    def split_results(self) -> list[Any]:
        """Record the writes, and return the user's results."""
        results = []
        outputs = _torch.flatten(self._exported.graph.output_node().args[0])[0]
        for spec, output in zip(self._exported.graph_signature.output_specs, outputs, strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                results.append(output)
            elif spec.target in self._by_name:
                self._by_name[spec.target].written = output
            else:
                raise GraftError(
                    f"the model has a result of a kind that Graft lacks: {spec.kind.name}"
                )
        return results

    def describe_guards(self) -> list[tuple[sympy.Basic, str]]:
        labels: dict[sympy.Expr, sympy.Symbol] = {}
        for given in reversed(self.inputs):
            path = given.origin.paths[0]
            if isinstance(given.example, torch.SymInt):
                labels[_torch.get_expr(given.example)] = sympy.Symbol(str(path))
            for dim, size in enumerate(getattr(given.example, "shape", ())):
                if _torch.get_expr(size).is_Symbol:
                    labels[_torch.get_expr(size)] = sympy.Symbol(f"{path}.shape[{dim}]")
        guards = []
        for condition, where in _torch.get_size_guards([each.example for each in self.inputs]):
            text = str(condition)
            if isinstance(condition, sympy.Rel):
                text = f"{condition.lhs} {condition.rel_op} {condition.rhs}"
            for symbol in sorted(labels, key=lambda each: -len(str(each))):
                text = text.replace(str(symbol), str(labels[symbol]))
            guards.append((condition, f"{text} ({where})"))
        return guards


def _find_paths(model: Any, roots: list[_Root], names: Iterable[str]) -> dict[int, list[Path]]:
    """Find the tensors that export has lifted, since it keeps the paths of only some."""
    known: dict[int, list[Path]] = {}
    taken = {"graph", "model", "self", *names}
    modules = [root.module for root in roots if root.module is not None]
    forwards = {type(inner).forward for module in modules for inner in module.modules()}
    for function in [model, *sorted(forwards, key=lambda each: each.__qualname__)]:
        found = find_free_tensors(function, taken)
        taken.update(paths[0].root for paths in found.values())
        known = found | known
    for root in reversed(roots):
        known |= find_tensors(root.path, root.module) if root.module is not None else {}
    return known


def _check_state_is_apart(describer: _Describer) -> None:
    """A program copies each tensor of the state, so a write would not reach another view."""
    owners: dict[int, Input] = {}
    for position, tensor in describer.state.items():
        given = describer.inputs[position]
        other = owners.setdefault(_torch.get_storage_id(tensor), given)
        if other is not given and (given.written or other.written):
            raise GraftError(
                f"{other.origin.paths[0]} and {given.origin.paths[0]} share memory and one is "
                "written; make them one tensor, or use torch.compile"
            )


def _describe(
    exported: ExportedProgram,
    model: Any,
    roots: list[_Root],
    positional: list[str],
    named: dict[str, Any],
) -> Capture:
    describer = _Describer(exported, roots, _find_paths(model, roots, named))
    specs = exported.graph_signature.input_specs
    for spec in specs:
        if spec.kind != InputKind.USER_INPUT:
            describer.add_state(spec)
    traced = iter(spec for spec in specs if spec.kind == InputKind.USER_INPUT)
    leaves, objects = _torch.flatten(named)[0], {}
    for number, (path, leaf) in enumerate(zip(_calls.get_leaf_paths(named), leaves, strict=True)):
        if not _calls.is_traceable(leaf):
            objects[len(describer.inputs)] = leaf
        describer.add_leaf(number, path, leaf, next(traced) if _calls.is_traceable(leaf) else None)
    structures = {name: _torch.flatten(argument)[1] for name, argument in named.items()}
    shape = CallShape(positional, structures, exported.call_spec.out_spec, describer.sources)
    trace = Trace(
        exported.graph_module,
        describer.inputs,
        describer.split_results(),
        describer.get_scopes,
        standalone=True,
        ranges={expr: _torch.to_range(each) for expr, each in exported.range_constraints.items()},
        guards=describer.describe_guards(),
        frontend=shape.to_json(),
    )
    _check_state_is_apart(describer)
    return Capture(trace, shape, describer.state, objects)


def capture_model(
    model: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], dynamic_shapes: Any
) -> Capture:
    """Trace a module or a function."""
    is_module = isinstance(model, nn.Module)
    positional = _calls.get_positional_names(model.forward if is_module else model)  # type: ignore[attr-defined]
    named = _calls.name_arguments(positional, args, kwargs)
    _torch.register_dataclasses(named)
    flat, leaves = FlatModel(model, named, len(args)), _torch.flatten(named)[0]
    shapes = _flatten_dynamic_shapes(named, dynamic_shapes)
    traced = [at for at in range(len(leaves)) if at not in flat.fixed]
    root = "model" if "model" not in named else "self"
    roots = [_Root("model", Path(root), model)] if isinstance(model, nn.Module) else []
    paths = _calls.get_leaf_paths(named)
    for at, leaf in flat.fixed.items():
        if isinstance(leaf, nn.Module):
            roots.append(_Root(f"leaf{at}", paths[at], leaf, at))
    example = [leaves[at] for at in traced], [shapes[at] for at in traced]
    for small_sizes in (True, False):
        with _torch.exporting(small_sizes=small_sizes):
            try:
                exported = _decompose(_export(flat, *example))
            except GraftError:
                raise
            except Exception as error:
                if small_sizes and _torch.is_constraint_violation(error):
                    continue
                problem = f"{type(error).__name__}: {error}"
                raise GraftError(f"cannot trace the model: {problem}") from error
            capture = _describe(exported, model, roots, positional, named)
            break
    if not small_sizes:
        warnings.warn(
            "the trace does not hold for dynamic sizes below 2, so calls with those are refused",
            stacklevel=3,
        )
        for size, (low, high) in capture.trace.ranges.items():
            capture.trace.ranges[size] = max(low or 0, 2), high
    return capture


def capture_exported(exported: ExportedProgram) -> Capture:
    """Describe a program that the user has exported."""
    structure = exported.call_spec.in_spec
    args, kwargs = structure.unflatten([None] * structure.num_leaves)
    signature = exported.module_call_graph[0].signature
    positional = list((signature and signature.forward_arg_names) or ())[: len(args)]
    named = _calls.name_arguments(positional, args, kwargs)
    root = _Root("", Path("model" if "model" not in named else "self"), None)
    with _torch.exporting(small_sizes=True):
        return _describe(_decompose(exported), None, [root], positional, named)
