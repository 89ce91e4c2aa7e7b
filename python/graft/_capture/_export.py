"""Describes an exported program for the importer."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any

import sympy
import torch
from torch import fx, nn
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, InputSpec, OutputKind

from graft._importer._locations import find_line
from graft._importer._trace import Input, Kind, Origin, Scope, Trace
from graft._program import _calls
from graft._program._calls import CallShape
from graft._support import _torch
from graft._support._errors import GraftError
from graft._support._paths import Path, find_free_tensors, find_tensors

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
class Root:
    """A module whose members export names with a prefix."""

    prefix: str
    path: Path
    module: nn.Module | None
    # The leaf of the arguments that it is; None for the model.
    leaf: int | None = None
    # Whether it is in a closure or a global. No checkpoint of the model holds its tensors.
    free: bool = False

    def get_key(self, target: str) -> str | None:
        """Return the state-dict key for one of export's names, if that lies in this module."""
        if target == self.prefix or not self.prefix:
            return target.removeprefix(self.prefix)
        return (
            target.removeprefix(f"{self.prefix}.") if target.startswith(f"{self.prefix}.") else None
        )


def _find_wrapped(module: nn.Module, key: str) -> tuple[str, torch.Tensor] | None:
    """Return the key and the tensor inside a subclass, which export has made a parameter of."""
    match = re.fullmatch(r"((?:.*\.)?)parametrizations\.(\w+)\.original(\d+)", key)
    if not match:
        return None
    own = module.get_submodule(match[1].removesuffix(".")).named_parameters(recurse=False)
    inner = list(_torch.get_inner_tensors(dict(own).get(match[2])).items())
    if not inner:
        return None
    name, tensor = inner[int(match[3])]
    return f"{match[1]}{match[2]}.{name}", tensor


def _fit_write(given: Input, value: fx.Node) -> fx.Node:
    """Export drops the last `copy_` into a buffer, even one that converts or broadcasts."""
    example = value.meta["val"]
    if _torch.get_type(example) == _torch.get_type(given.example):
        return value
    with value.graph.inserting_before(value.graph.output_node()):
        copy = value.graph.call_function(torch.ops.aten.copy.default, (given.nodes[0], value))
    with _torch.propagating(example):
        copy.meta = value.meta | {"val": torch.empty_like(given.example)}
    return copy


class _Describer:
    """Builds the inputs of a trace from an exported program's signature."""

    def __init__(
        self, exported: ExportedProgram, roots: list[Root], known: dict[int, list[Path]]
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

    def _locate(self, target: str) -> tuple[Root, str] | None:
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
        is_literal = target.rpartition(".")[2].startswith("lifted_tensor_")
        tensor, found = tensors[target], None if is_literal else self._locate(target)
        if found and found[0].module is not None:
            key, tensor = _find_wrapped(found[0].module, found[1]) or (found[1], tensor)
            found = found[0], key
        path = (
            found[0].path.follow(found[0].module, found[1])
            if found
            else Path("graph").attribute(target.rpartition(".")[2] if is_literal else target)
        )
        given = self._by_identity.get(id(tensor))
        if given is None:
            paths = tuple(self._known.get(id(tensor), [path]))
            persistent = spec.kind == InputKind.PARAMETER or bool(spec.persistent)
            kind = _KINDS[spec.kind]
            if found and found[0].free:
                kind, persistent = "constant" if kind == "parameter" else kind, False
            given = Input(Origin(kind, paths, persistent), [], node.meta["val"])
            self._by_identity[id(tensor)] = given
            if found and found[0].leaf is not None:
                given.origin = Origin("argument", paths, static=True)
                self._add(given, (found[0].leaf, found[1]))
            else:
                given.initial = tensor if _torch.has_data(tensor) and not persistent else None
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
                given = self._by_name[spec.target]
                given.written = _fit_write(given, output)
            else:
                raise GraftError(
                    f"the model has a result of a kind that Graft lacks: {spec.kind.name}"
                )
        return results

    def describe_guards(
        self, others: Iterable[tuple[sympy.Basic, str]]
    ) -> list[tuple[sympy.Basic, str]]:
        labels: dict[sympy.Expr, sympy.Symbol] = {}
        for given in reversed(self.inputs):
            path = given.origin.paths[0]
            if isinstance(given.example, torch.SymInt):
                labels[_torch.get_expr(given.example)] = sympy.Symbol(str(path))
            for dim, size in enumerate(getattr(given.example, "shape", ())):
                if _torch.get_expr(size).is_Symbol:
                    labels[_torch.get_expr(size)] = sympy.Symbol(f"{path}.shape[{dim}]")
        guards = []
        examples = [each.example for each in self.inputs]
        for condition, where in (*_torch.get_size_guards(examples), *others):
            text = str(condition)
            if isinstance(condition, sympy.Rel):
                text = f"{condition.lhs} {condition.rel_op} {condition.rhs}"
            for symbol in sorted(labels, key=lambda each: -len(str(each))):
                text = text.replace(str(symbol), str(labels[symbol]))
            guards.append((condition, f"{text} ({where})"))
        return guards


def _find_paths(model: Any, roots: list[Root], names: Iterable[str]) -> dict[int, list[Path]]:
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


def _find_rank_assumptions(exported: ExportedProgram) -> Iterator[tuple[sympy.Basic, str]]:
    """Export takes a dynamic size not to be one where that would make `squeeze` drop it."""
    graphs = [x.graph for x in exported.graph_module.modules() if isinstance(x, fx.GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        if getattr(node.target, "overloadpacket", None) is not torch.ops.aten.squeeze:
            continue
        shape = node.args[0].meta["val"].shape
        dims = _torch.flatten(node.args[1])[0] if node.args[1:] else range(len(shape))
        file, line = find_line(node) or ("squeeze", "")
        for size in (shape[dim] for dim in dims if shape):
            expr = _torch.get_expr(size)
            if not expr.is_number and not _torch.depends_on_data(expr):
                yield sympy.Ne(expr, 1), f"{file.rpartition('/')[2]}:{line}"


def _check_state_is_apart(describer: _Describer) -> None:
    """A program copies each tensor of the state, so a write would not reach another view."""
    owners: dict[int, Input] = {}
    for position, tensor in describer.state.items():
        if tensor.layout != torch.strided:
            continue
        given = describer.inputs[position]
        other = owners.setdefault(_torch.get_storage_id(tensor), given)
        if other is not given and (given.written or other.written):
            raise GraftError(
                f"{other.origin.paths[0]} and {given.origin.paths[0]} share memory and one is "
                "written; make them one tensor, or use torch.compile"
            )


def describe(
    exported: ExportedProgram,
    model: Any,
    roots: list[Root],
    positional: list[str],
    named: dict[str, Any],
    results: _torch.Structure,
    guards: Iterable[tuple[sympy.Basic, str]] = (),
) -> Capture:
    """`named` are the example's arguments, and `results` is how the model nests its own."""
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
    shape = CallShape(positional, structures, results, describer.sources)
    trace = Trace(
        exported.graph_module,
        describer.inputs,
        describer.split_results(),
        describer.get_scopes,
        standalone=True,
        ranges={expr: _torch.to_range(each) for expr, each in exported.range_constraints.items()},
        guards=describer.describe_guards([*guards, *_find_rank_assumptions(exported)]),
        frontend=shape.to_json(),
    )
    _check_state_is_apart(describer)
    return Capture(trace, shape, describer.state, objects)
