"""Writes down all that decides the IR of a graph of dynamo's."""

from __future__ import annotations

import functools
import hashlib
import sys
import types
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import fx, nn

from graft._compiler import _driver
from graft._compiler._options import Options
from graft._dynamo._frame import Sources
from graft._importer import _locations
from graft._importer._trace import allows_tf32
from graft._runtime._delegates import Delegate
from graft._support import _stack, _torch

# What their functions do follows from their arguments, PyTorch's version and its settings.
_MODULES = (
    *("_operator", "builtins", "math", "torch", "torch.amp.autocast_mode", "torch.functional"),
    *("torch.nn.functional", "torch._C", "torch._C._fft", "torch._C._linalg", "torch._C._nn"),
    "torch._C._special",
)
_LITERALS = (
    *(types.NoneType, types.EllipsisType, bool, int, float, complex, str),
    *(torch.device, torch.dtype, torch.layout, torch.memory_format),
)


class UnknownError(Exception):
    """The graph depends on something that no key can hold, which the message names."""


@functools.cache
def _describe_versions() -> list[str]:
    """Graft's Python source counts as its version, since a checkout changes under one number."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder in sorted(package.glob("_*/")):
        for path in () if folder.name == "_native" else sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    operators = sorted(_driver.legalizable_operators())
    return [sys.version, sympy.__version__, digest.hexdigest(), *operators]


def _is_pytorchs(function: Any) -> bool:
    """Tell whether a function is native or in PyTorch's files, and so nobody's replacement."""
    if isinstance(function, types.FunctionType):
        return function.__code__.co_filename.startswith(_stack.LIBRARIES[0])
    return isinstance(function, types.BuiltinFunctionType | types.MethodDescriptorType)


def _name_target(node: fx.Node) -> str:
    target: Any = node.target
    if node.op in ("placeholder", "output"):
        return ""
    if node.op == "call_method" and _is_pytorchs(getattr(torch.Tensor, target, None)):
        return str(target)
    if node.op == "call_function" and _torch.is_aten(target):
        return repr(target)
    if node.op == "call_function" and (_is_pytorchs(target) or target is torch.Size):
        module, name = target.__module__, target.__name__
        if module in _MODULES and getattr(sys.modules[module], name, None) is target:
            return f"{module}.{name}"
    raise UnknownError(f"it uses {getattr(target, '__name__', target)}")


def _describe_argument(value: Any) -> Any:
    if isinstance(value, fx.Node):
        return {"node": value.name}
    if isinstance(value, slice):
        return {"slice": _describe_argument((value.start, value.stop, value.step))}
    if isinstance(value, dict):
        return {"dict": _describe_argument(tuple(value.items()))}
    if isinstance(value, list | tuple):
        return type(value).__name__, *map(_describe_argument, value)
    if type(value) not in _LITERALS:
        raise UnknownError(f"it passes a {type(value).__name__}")
    return value


def _describe_node(node: fx.Node, sources: Sources) -> Any:
    traced = _torch.flatten(node.meta.get("example_value"))[0]
    if any(torch.is_tensor(each) and not _torch.is_plain_fake(each) for each in traced):
        raise UnknownError(f"{node.name} is no plain tensor")
    call = node.op, node.name, _name_target(node), _describe_argument((node.args, node.kwargs))
    return call, _locations.find_line(node), sources.get_scopes(node)


def _describe_input(traced: Any, given: Any) -> Any:
    if isinstance(traced, torch.SymInt):
        return _torch.get_expr(traced)
    if type(given) not in (torch.Tensor, nn.Parameter):
        raise UnknownError(f"it takes a {type(given).__name__}")
    sizes = (*traced.shape, *traced.stride(), traced.storage_offset())
    hints = [
        _torch.get_hint(each, _torch.get_expr(each)) if isinstance(each, torch.SymInt) else each
        for each in sizes
    ]
    # Dynamo's example is the input as the graph leaves it.
    if hints != [*given.shape, *given.stride(), given.storage_offset()]:
        raise UnknownError("it changes the layout of an input")
    layout = [str(each) for each in (*sizes, traced.untyped_storage().nbytes())]
    flags = given.requires_grad, given.is_leaf, given.is_inference(), _torch.is_view(given)
    return type(given), given.dtype, given.device, layout, flags, given.is_conj(), given.is_neg()


def make_key(
    module: fx.GraphModule, examples: Sequence[Any], sources: Sources, options: Options
) -> str:
    """Return a text that is equal only for graphs that are traced and imported alike.

    That holds as far as the guards do which tracing adds.
    """
    if not _torch.allows_caching():
        raise UnknownError("PyTorch's modes or settings forbid it")
    if sources.floats or not _torch.has_only_sizes():
        raise UnknownError("it has a varying float, or a size that depends on data")
    if any(isinstance(each, Delegate) for each in options.delegates or ()):
        raise UnknownError("a Python delegate judges its operators")
    nodes = [_describe_node(node, sources) for node in module.graph.nodes]
    traced = (node.meta.get("example_value") for node in module.graph.find_nodes(op="placeholder"))
    inputs = [_describe_input(*pair) for pair in zip(traced, examples, strict=True)]
    graph = nodes, inputs, sources.origins, _torch.find_sharing(examples)
    settings = options, allows_tf32(), _torch.describe_settings()
    return repr((graph, _torch.describe_assumptions(), settings, _describe_versions()))
