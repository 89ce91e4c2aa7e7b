"""Writes the nodes of a graph as `graft.aten` ops. It knows schemas, but no operator."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Iterator
from typing import Any, TypeGuard

import torch
from torch import fx

from graft._importer import _recurrences
from graft._importer._aliasing import Aliasing
from graft._importer._claims import Claims
from graft._importer._locations import Locations
from graft._importer._sizes import Size, Symbols, UnwritableError
from graft._importer._trace import Trace
from graft._support import _dtypes, _syntax, _torch
from graft._support._errors import GraftError

OBJECT = "!graft.object"
_COUNT = "tensor<i64>"
_PYTHON_MODULES = ("_operator", "math", "torch")


@dataclasses.dataclass(frozen=True)
class Value:
    """An SSA value."""

    name: str
    type: str


def _get_examples(node: fx.Node) -> tuple[Any, ...]:
    return fx.map_arg(node.args, lambda each: each.meta["val"])


class Body:
    """The ops of the function, and the value of each node."""

    def __init__(
        self,
        trace: Trace,
        symbols: Symbols,
        locations: Locations,
        claims: Claims,
        opaque: list[Any],
    ) -> None:
        self.device = trace.find_device()
        self.lines: list[str] = []
        self.values: dict[fx.Node, Any] = {}
        self.opaque = opaque
        self.aliasing = Aliasing()
        self.symbols = symbols
        self.locations = locations
        self._claims = claims
        self._numbers = itertools.count()
        self._sizes: dict[str, Value] = {}

    def is_held(self, example: Any) -> TypeGuard[torch.Tensor]:
        """Tell whether a value is a tensor that the runtime can hold."""
        return (
            isinstance(example, torch.Tensor)
            and example.dtype in _dtypes.MLIR_NAMES
            and example.layout == torch.strided
            and (example.device == self.device or (example.ndim == 0 and example.is_cpu))
        )

    def write_type(self, example: Any, *, drop: int = 0) -> str:
        """Return the type of a tensor without its first `drop` dimensions, or that of an object."""
        if not self.is_held(example):
            return OBJECT
        sizes = [self.symbols.write(size) for size in example.shape[drop:]]
        shape = "".join(f"{size if size.isdigit() else '?'}x" for size in sizes)
        dynamic = ", ".join(size for size in sizes if not size.isdigit())
        encoding = f", #graft.sizes<{dynamic}>" if dynamic else ""
        return f"tensor<{shape}{_dtypes.MLIR_NAMES[example.dtype]}{encoding}>"

    def write_constant(self, value: Any) -> str:
        """Return the attribute for a Python value."""
        return _syntax.constant(value, self.device, self.opaque)

    def make_value(self, example: Any) -> Value:
        """Return a new value of an example's type, for an op to define."""
        return Value(f"%{next(self._numbers)}", self.write_type(example))

    def add_op(self, text: str, result_type: str) -> Value:
        """Add an op that has one result and stands for no node."""
        value = Value(f"%{next(self._numbers)}", result_type)
        self.lines.append(f"{value.name} = {text} loc(unknown)")
        return value

    def add_size(self, expression: str) -> Value:
        """Return the value of a size expression."""
        if expression not in self._sizes:
            self._sizes[expression] = self.add_op(f"graft.size <{expression}>", "i64")
        return self._sizes[expression]

    def add_object(self, constant: Any) -> Value:
        """Return the value of a Python constant."""
        return self.add_op(f"graft.object {self.write_constant(constant)}", OBJECT)

    def is_moved(self, example: Any) -> bool:
        """Tell whether a value is a scalar of the CPU's that the runtime holds on a GPU."""
        return self.device.type == "cuda" and self.is_held(example) and example.is_cpu

    def move_back(self, node: fx.Node) -> Value:
        """Return such a scalar on the CPU, for the caller or for an operator that runs there."""
        return self.add_aten(
            node, "_to_copy.default", OBJECT, self=node, device=torch.device("cpu")
        )

    def _bring_to_own_device(self, node: fx.Node) -> Any:
        return self.move_back(node) if self.is_moved(node.meta.get("val")) else node

    @contextlib.contextmanager
    def enter_region(self, node: fx.Node) -> Iterator[None]:
        """Indent the ops of a branch or a loop, and forget their values afterwards."""
        first, outer = len(self.lines), (self.values, self._sizes)
        self.values, self._sizes = dict(outer[0]), dict(outer[1])
        self.locations.enclosing.append(node)
        with self.symbols.enter_region():
            yield
        self.locations.enclosing.pop()
        self.values, self._sizes = outer
        self.lines[first:] = [f"  {line}" for line in self.lines[first:]]

    def _write_argument(self, argument: Any, types: list[str]) -> str:
        if isinstance(argument, torch.SymInt):
            argument = self.add_size(self.symbols.write_known(argument))
        elif isinstance(argument, fx.Node):
            argument = self.values[argument]
        if isinstance(argument, Value):
            types.append(argument.type)
            return argument.name
        if isinstance(argument, list | tuple):
            return f"[{', '.join(self._write_argument(each, types) for each in argument)}]"
        return self.write_constant(argument)

    def _name_callee(self, target: Any) -> str:
        if _torch.get_schema(target):
            return str(_recurrences.get_original(target))
        if getattr(target, "__module__", None) in _PYTHON_MODULES:
            return f"python.{target.__module__}.{target.__name__}"
        number = _syntax.number_opaque(target, self.opaque)
        return f"opaque.{number}.{getattr(target, '__name__', 'function')}"

    def _name_arguments(self, node: fx.Node) -> dict[str, Any]:
        schema = _torch.get_schema(node.target)
        if not schema:
            return {str(position): each for position, each in enumerate(node.args)} | node.kwargs
        if schema.is_mutable:
            raise GraftError(f"'{node.target}' changes a tensor in a way that Graft cannot follow")
        names = [argument.name for argument in schema.arguments]
        given = dict(zip(names, node.args, strict=False)) | node.kwargs
        named = {
            argument.name: given.get(argument.name, argument.default_value)
            for argument in schema.arguments
            if argument.name in given or _torch.has_plain_default(argument)
        }
        if "storage_offset" in names and "self" in names:
            self._describe_storage(named, is_view=schema.returns[0].alias_info is not None)
        if _torch.is_random(node.target) or _torch.is_custom(node.target):
            # The order in memory decides who gets which random number, and a custom kernel sees it.
            for name, argument in list(named.items()):
                example = argument.meta.get("val") if isinstance(argument, fx.Node) else None
                if self.is_held(example) and not _torch.is_row_major(example):
                    named[f"{name}.order"] = _torch.get_dim_order(example)
        return named

    def _describe_storage(self, named: dict[str, Any], *, is_view: bool) -> None:
        """Say how `self` lay in memory, for an operator that addresses its storage."""
        example = named["self"].meta["val"]
        if named.get("storage_offset") is None:
            named["storage_offset"] = example.storage_offset()
        if is_view:
            named["self"] = self.aliasing.get_owner(named["self"])
            example = named["self"].meta["val"]
        named["self_stride"] = list(example.stride())
        named["self_offset"] = example.storage_offset()

    def _add_operator(self, node: fx.Node) -> Any:
        example = node.meta.get("val")
        schema = _torch.get_schema(node.target)
        leaves, structure = _torch.flatten(example)
        if schema and not schema.returns:
            leaves = []
        named = self._name_arguments(node)
        if any(isinstance(x, torch.Tensor) and x.device != self.device and x.ndim for x in leaves):
            named = fx.map_arg(named, self._bring_to_own_device)
        results = [self.make_value(leaf) for leaf in leaves]
        callee = _syntax.string(self._name_callee(node.target))
        head = f"ordered {callee}" if _torch.has_effect(node) else callee
        self._write_call(node, head, named, results, self._claims.write_verdicts(node))
        return structure.unflatten(results) if results else None

    def _write_call(
        self, node: fx.Node, head: str, named: dict[str, Any], results: list[Value], tail: str = ""
    ) -> None:
        types: list[str] = []
        arguments = ", ".join(
            f"{name if name.isidentifier() else _syntax.string(name)} = "
            + self._write_argument(argument, types)
            for name, argument in named.items()
        )
        self.lines.append(
            (", ".join(result.name for result in results) + " = " if results else "")
            + f"graft.aten {head}({arguments}){tail} : "
            + f"({', '.join(types)}) -> ({', '.join(result.type for result in results)}) "
            + self.locations.write(node)
        )

    def _add_call(self, node: fx.Node) -> Any:
        source = self.values[node.all_input_nodes[0]] if node.target is operator.getitem else None
        if source is not None and not isinstance(source, Value):
            return source[node.args[1]]
        return self._add_operator(node)

    def add_aten(self, node: fx.Node, name: str, result_type: str, /, **named: Any) -> Value:
        """Add an operator that is not in the graph, at the place of a node."""
        value = Value(f"%{next(self._numbers)}", result_type)
        self._write_call(node, f'"aten.{name}"', named, [value])
        return value

    def add_count(self, node: fx.Node, number: Any) -> Value:
        """Return an integer as a `tensor<i64>`."""
        return self.add_aten(node, "scalar_tensor.default", _COUNT, s=number, dtype=torch.int64)

    def read_size(self, node: fx.Node, count: Value, number: torch.SymInt) -> Value:
        """Return a traced integer as a size, which takes its value from a `tensor<i64>`."""
        name = self.symbols.add_number(number)
        self.lines.append(f"graft.read_size {count.name} as <{name}> {self.locations.write(node)}")
        return self.add_size(name)

    def _add_integer(self, node: fx.Node, number: Size) -> Any:
        """An integer is always a size, so that the ops which take it need no Python."""
        try:
            size = self.add_size(self.symbols.write_known(number))
        except UnwritableError:
            assert isinstance(number, torch.SymInt)
            return self.read_size(node, self.add_count(node, self._add_call(node)), number)
        # Tracing has replaced the item with what the model asserts that it equals.
        if node.target is torch.ops.aten._local_scalar_dense.default and type(number) is not int:
            item = self.add_count(node, self._add_operator(node))
            holds = self.add_aten(node, "eq.Scalar", "tensor<i1>", self=item, other=size)
            message = _syntax.string(f"this number must equal {number}")
            self.lines.append(f"graft.check {holds.name} {message} {self.locations.write(node)}")
        return size

    def _add_expect(self, node: fx.Node) -> bool:
        """Add an assertion as a test of sizes, if it is one."""
        truth, message = _get_examples(node)
        condition = _torch.get_condition(truth)
        try:
            margin = self.symbols.write_margin(condition, late=True)
        except UnwritableError:
            return False
        text = _syntax.string(str(message))
        self.lines.append(f"graft.expect <{margin}> {text} {self.locations.write(node)}")
        return True

    def _explain_offset(self, node: fx.Node) -> None:
        """Say where a view starts. If that depends on data, PyTorch only gives it a symbol."""
        whole, dim, start, *_ = *_get_examples(node), 0, 0
        if isinstance(start, torch.SymInt):
            self.symbols.explain_offset(node.meta["val"].storage_offset(), whole, dim, start)

    def add(self, node: fx.Node) -> None:
        """Import a node. Those of inputs must have their values already."""
        example = node.meta.get("val")
        self.aliasing.add(node)
        if node in self.values or node.op == "output":
            return
        if node.op == "get_attr":
            self.values[node] = operator.attrgetter(str(node.target))(node.graph.owning_module)
        elif node.op != "call_function":
            raise GraftError(f"the graph is not made of ATen operators: {node.format_node()}")
        elif isinstance(example, Size) and type(example) is not bool:
            self.values[node] = self._add_integer(node, example)
        elif node.target is torch.ops.aten._assert_scalar.default and self._add_expect(node):
            self.values[node] = None
        else:
            self.values[node] = self._add_call(node)
            if node.target in (torch.ops.aten.slice.Tensor, torch.ops.aten.select.int):
                self._explain_offset(node)
