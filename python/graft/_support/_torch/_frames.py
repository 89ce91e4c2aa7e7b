"""Reads what dynamo knows of the frame that it compiles."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from typing import Any

from torch import fx, nn


@dataclasses.dataclass(frozen=True)
class Frame:
    """What dynamo knows of the frame that it compiles. It lasts only for the backend's call."""

    # The locals as "L" and the globals as "G".
    scopes: dict[str, dict[str, Any]]
    # For each placeholder, a Python expression over the scopes, and whether it is marked static.
    inputs: list[tuple[str, bool]]
    # For each name in an `nn_module_stack`, such an expression.
    modules: dict[str, str]


def _get_source_name(source: Any) -> str:
    return str(source.name() if callable(source.name) else source.name)


def inspect_frame(module: fx.GraphModule) -> Frame:
    """Return the sources of a graph that dynamo is handing over."""
    from torch._dynamo.symbolic_convert import InstructionTranslator

    inputs = []
    for node in module.graph.find_nodes(op="placeholder"):
        source = getattr(node.meta.get("grapharg"), "source", None)
        static = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type")
        inputs.append((_get_source_name(source) if source else node.name, bool(static)))
    try:
        output = InstructionTranslator.current_tx().output
    except AttributeError:
        return Frame({}, inputs, {})
    # A stack holds names that have lost their quotes, so find the sources that they came from.
    names = set()
    for guard in output.guards:
        source = guard.originating_source
        while source is not None:
            with contextlib.suppress(NotImplementedError):
                names.add(_get_source_name(source))
            source = getattr(source, "base", None)
    member = re.compile(r"\._(?:modules|parameters|buffers)\[(['\"])([^'\"\]]+)\1\]")
    modules = {member.sub(r".\2", name): name for name in sorted(names)}
    return Frame({"L": output.local_scope, "G": output.global_scope}, inputs, modules)


def get_real_input(placeholder: fx.Node) -> Any:
    """Return the value that dynamo saw for an input, while it is handing the graph over."""
    return getattr(placeholder.meta.get("grapharg"), "example", None)


def find_python_floats(module: fx.GraphModule) -> list[int]:
    """Return the positions of the inputs that dynamo has wrapped in tensors."""
    arguments = (node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder"))
    return [at for at, each in enumerate(arguments) if getattr(each, "pass_arg_as_tensor", False)]


def is_persistent(owner: nn.Module, name: str) -> bool:
    """Tell whether a buffer is in the state dict."""
    return name not in owner._non_persistent_buffers_set


def inline_nested_regions(module: fx.GraphModule) -> None:
    """Put the body of each `nested_compile_region` in its place, where PyTorch has that pass."""
    with contextlib.suppress(ImportError):
        from torch._higher_order_ops.passes.inline_invoke_subgraph import inline_invoke_subgraph

        inline_invoke_subgraph(module)
