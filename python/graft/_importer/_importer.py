"""Writes a trace as a function of the graft dialect."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import fx

from graft._importer import _control_flow
from graft._importer._body import OBJECT, Body, Value
from graft._importer._claims import Claims
from graft._importer._locations import Locations
from graft._importer._sizes import Symbols, UnwritableError
from graft._importer._trace import Input, Origin, Trace
from graft._support import _syntax, _torch
from graft._support._errors import GraftError


@dataclasses.dataclass(frozen=True)
class Imported:
    """MLIR text, and the Python objects that it refers to by number."""

    ir: str
    opaque: list[Any]


def _write_origin(origin: Origin) -> str:
    paths = " = ".join(_syntax.string(str(path)) for path in origin.paths)
    flag = ", non_persistent" if origin.kind == "buffer" and not origin.persistent else ""
    return f"graft.origin = #graft.{origin.kind}<{paths}{flag}>"


def _write_entry(text: str, attributes: list[str]) -> str:
    return f"{text} {{{', '.join(attributes)}}}" if attributes else text


def _get_example(result: Any) -> Any:
    return result.meta.get("val") if isinstance(result, fx.Node) else None


class _Importer:
    def __init__(
        self, trace: Trace, claims: Claims, locations: Locations, opaque: list[Any]
    ) -> None:
        self._trace = trace
        self._symbols = Symbols(trace.ranges, (condition for condition, _ in trace.guards))
        self._locations = locations
        self._body = Body(trace, self._symbols, self._locations, claims, opaque)
        self._claims, self._aliases = claims, locations.definitions

    def _keeps_strides(self, tensor: torch.Tensor) -> bool:
        """A standalone program copies what has gaps, rather than be compiled for them."""
        return not self._trace.standalone or _torch.is_dense(tensor)

    def _write_strides(self, tensor: torch.Tensor) -> list[str]:
        if _torch.is_row_major(tensor):
            return []
        try:
            strides = ", ".join(map(self._symbols.write_known, tensor.stride()))
        except UnwritableError:
            return []
        return [f"graft.strides = #graft.sizes<{strides}>"]

    def _write_input_strides(self, tensor: torch.Tensor) -> list[str]:
        return self._write_strides(tensor) if self._keeps_strides(tensor) else []

    def _bind_symbols(self) -> None:
        examples = [each.example for each in self._trace.inputs]
        tensors = list(filter(self._body.is_held, examples))
        sizes = [size for tensor in tensors for size in tensor.shape]
        for tensor in filter(self._keeps_strides, tensors):
            sizes += [] if _torch.is_row_major(tensor) else tensor.stride()
        self._symbols.bind_inputs(sizes, (e for e in examples if isinstance(e, torch.SymInt)))

    def _write_input(self, position: int, given: Input) -> str:
        body, example = self._body, given.example
        attributes = [_write_origin(given.origin)]
        if keys := given.origin.keys:
            attributes.append(f"graft.keys = [{', '.join(map(_syntax.string, keys))}]")
        value: Any = Value(f"%arg{position}", body.write_type(example))
        if body.is_held(example):
            attributes += self._write_input_strides(example)
            attributes += ["graft.static"] if given.origin.static else []
            if given.initial is not None and given.initial.numel():
                attributes.append(f"graft.value = {_syntax.dense_bytes(given.initial)}")
        elif isinstance(example, torch.SymInt):
            value = Value(value.name, "i64")
            attributes.append(f"graft.value = #graft.size<{self._symbols.write(example)}>")
        text = f"{value.name}: {value.type}"
        if isinstance(example, bool | int | float | str | None):
            attributes.append(f"graft.value = {body.write_constant(example)}")
            value = example
        body.values.update(dict.fromkeys(given.nodes, value))
        return _write_entry(text, attributes) + " loc(unknown)"

    def _find_input(self, result: fx.Node) -> tuple[int, torch.Tensor] | None:
        """Return the input whose memory a result shares, and its tensor as the graph has it."""
        get_owner = self._body.aliasing.get_owner
        for position, given in enumerate(self._trace.inputs):
            if not self._body.is_held(given.example):
                continue
            is_callers = given.origin.kind == "argument"
            if self._trace.standalone and not (is_callers and self._keeps_strides(given.example)):
                continue
            if get_owner(result) in given.nodes:
                return position, given.example
            # Export gives views of an argument's new value where eager gives views of it.
            written = _get_example(given.written) if self._trace.standalone else None
            if (
                written is not None
                and get_owner(result) is get_owner(given.written)
                and self._write_strides(written) == self._write_strides(given.example)
            ):
                return position, written
        return None

    def _write_alias(self, kind: str, position: int, view: Any, owner: Any) -> list[str]:
        try:
            offset = self._symbols.write_known(view.storage_offset() - owner.storage_offset())
        except UnwritableError as error:
            if self._trace.standalone:
                return []
            # AOTAutograd would make the view anew, from the offset of a copy.
            raise GraftError(f"cannot tell where a returned view starts: {error}") from None
        if view.dtype != owner.dtype or view.is_conj() or view.is_neg():
            return []
        return [f"graft.alias = #graft.alias<{kind} {position}, offset = {offset}>"]

    def _describe_memory(self, results: list[Any], position: int) -> list[str]:
        """Return a result's strides and alias. Its owner is added to `results` if need be."""
        result = results[position]
        example = _get_example(result)
        if not self._body.is_held(example):
            return []
        for number, given in enumerate(self._trace.inputs if self._trace.standalone else ()):
            if given.origin.kind == "argument" and result in (*given.nodes, given.written):
                whole = f"graft.alias = #graft.alias<input {number}, offset = 0>"
                return [*self._write_input_strides(given.example), whole]
        attributes = self._write_strides(example)
        if found := self._find_input(result):
            return attributes + self._write_alias("input", found[0], example, found[1])
        get_owner = self._body.aliasing.get_owner
        sharers = {
            each
            for each in results
            if get_owner(each) is get_owner(result) and self._body.is_held(_get_example(each))
        }
        owner = result if sharers == {result} else get_owner(result)
        is_alone = sharers == {result} and results.count(result) == 1
        if is_alone and position in self._trace.saved and example.ndim > 2:
            attributes.append("graft.any_strides")
        if owner not in results:
            results.append(owner)
        is_argument = any(owner is each.written for each in self._trace.inputs)
        if results.index(owner) == position or (self._trace.standalone and is_argument):
            return attributes
        alias = self._write_alias("result", results.index(owner), example, _get_example(owner))
        return attributes + alias

    def _write_results(self, *, is_path: bool) -> list[tuple[Value, list[str]]]:
        """Return the traced results, then any owners of their memory, then the writes."""
        body, results = self._body, list(self._trace.results)
        entries = []
        for position, result in enumerate(results):
            value = body.values[result] if isinstance(result, fx.Node) else result
            if not isinstance(value, Value):
                value = body.add_object(value)
            attributes = self._describe_memory(results, position)
            is_seen = position < len(self._trace.results) and position not in self._trace.saved
            if is_seen and body.is_moved(_get_example(result)) and not self._find_input(result):
                value, attributes = body.move_back(result), []
            if is_path and position >= len(self._trace.results):
                attributes.append("graft.storage")
            entries.append((value, attributes))
        for given in self._trace.inputs:
            if given.written is None:
                continue
            value, path = body.values[given.written], given.origin.paths[0]
            if value.type == OBJECT or value.type != body.write_type(given.example):
                raise GraftError(
                    f"'{path}' is written, so it must be a dense tensor on the program's device "
                    "and keep its shape and type"
                )
            entries.append((value, [f"graft.writes = #graft.path<{_syntax.string(str(path))}>"]))
        return entries

    def _define(self, name: str, brackets: str, items: list[str]) -> str:
        """Return a list or a dictionary, or an alias of it if that has many items."""
        if len(items) <= 1:
            return brackets[0] + "".join(items) + brackets[1]
        taken = sum(line.startswith(f"#{name}") for line in self._aliases)
        alias, lines = f"#{name}{taken or ''}", ",\n  ".join(items)
        self._aliases.append(f"{alias} = {brackets[0]}\n  {lines}{brackets[1]}")
        return alias

    def _write_guards(self) -> str:
        guards = []
        for condition, text in self._trace.guards:
            try:
                margin = self._symbols.write_margin(condition)
            except UnwritableError:
                raise GraftError(
                    f"tracing assumed that {text}, which Graft cannot check; make that size static"
                ) from None
            guards.append(f"#graft.guard<{margin}, {_syntax.string(text)}>")
        for each in self._trace.argument_guards:
            path, text = _syntax.string(str(each.path)), _syntax.string(each.text)
            guards.append(f"#graft.argument_guard<{each.property} of {path}, {text}>")
        return self._define("guards", "[]", list(dict.fromkeys(guards)))

    def run(self, name: str, path: int | None = None) -> list[str]:
        trace, body = self._trace, self._body
        self._bind_symbols()
        inputs = [self._write_input(position, each) for position, each in enumerate(trace.inputs)]
        _control_flow.add_graph(body, trace.module.graph)
        results = self._write_results(is_path=path is not None)
        attributes = [
            f"graft.guards = {self._write_guards()}",
            f"graft.modules = {self._define('modules', '[]', self._locations.write_table())}",
            f"graft.symbols = [{', '.join(self._symbols.declarations)}]",
            *self._claims.write_table(),
        ]
        if trace.allows_tf32:
            attributes.append("graft.tf32")
        if trace.deterministic:
            attributes.append("graft.deterministic")
        if trace.frontend is not None:
            fields = [f"{k} = {_syntax.plain(v)}" for k, v in json.loads(trace.frontend).items()]
            attributes.append(f"graft.frontend = {self._define('frontend', '{}', fields)}")
        symbol = f"@{name}"
        if path is not None:
            symbol = f"private @{name}.path{path}"
            attributes.append(f"graft.path_of = {_syntax.string(name)}")
        names = ", ".join(value.name for value, _ in results)
        types = ", ".join(value.type for value, _ in results)
        outputs = [_write_entry(value.type, described) for value, described in results]
        separator = ",\n    "
        return [
            f"func.func {symbol}(\n    {separator.join(inputs)})",
            f"  -> ({separator.join(outputs)})",
            f"  attributes {{{separator.join(attributes)}}} {{",
            *(f"  {line}" for line in body.lines),
            f"  return {names} : {types} loc(unknown)" if results else "  return loc(unknown)",
            "} loc(unknown)\n",
        ]


def _get_siblings(trace: Trace) -> Iterator[Trace]:
    """The first path says where each input comes from, and gives any contents."""
    for sibling in trace.siblings:
        inputs = [
            dataclasses.replace(own, origin=first.origin, initial=None)
            for own, first in zip(sibling.inputs, trace.inputs, strict=True)
        ]
        yield dataclasses.replace(sibling, inputs=inputs, frontend=None)


def import_traces(traces: Mapping[str, Trace], claims: Mapping[str, Claims]) -> Imported:
    """Return the MLIR for the entry points of a program."""
    aliases: list[str] = []
    opaque: list[Any] = []
    lines = []
    for name, trace in traces.items():
        locations = Locations(trace, aliases)
        for number, path in enumerate((trace, *_get_siblings(trace))):
            importer = _Importer(path, claims[name], locations, opaque)
            lines += importer.run(name, number if trace.siblings else None)
    return Imported("\n".join(aliases + lines), opaque)
