"""Tells what an operator is, and which ones are decomposed."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from graft._support._torch._containers import flatten


def get_schema(target: Any) -> Any:
    """Return the schema of an operator's overload, or None for any other callable."""
    return target._schema if isinstance(target, torch._ops.OpOverload) else None


def is_aten(target: Any) -> bool:
    """Tell whether a callable is an operator of ATen's, or one of its overloads."""
    packet = target.overloadpacket if get_schema(target) else target
    return isinstance(packet, torch._ops.OpOverloadPacket) and str(packet).startswith("aten.")


def has_plain_default(argument: Any) -> bool:
    """Tell whether an argument's default can be passed back; that of an enumeration cannot."""
    return argument.default_value is not None and not re.search(
        "ScalarType|Layout|MemoryFormat", str(argument.real_type)
    )


def has_effect(node: fx.Node) -> bool:
    """Tell whether a node must run, and in its turn, even if its results are not used."""
    if node.target in (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop):
        owner: Any = node.graph.owning_module
        parts = [getattr(owner, str(x.target)) for x in node.all_input_nodes if x.op == "get_attr"]
        parts = [part for part in parts if isinstance(part, fx.GraphModule)]
        calls = (x for part in parts for x in part.graph.nodes if x.op == "call_function")
        return any(map(has_effect, calls))
    if is_higher_order(node.target):
        return True
    # An operator with no result is there for its effect, such as raising an error.
    if (schema := get_schema(node.target)) and not schema.returns:
        return True
    return node.is_impure() or is_random(node.target) or is_collective(node.target)


def is_random(target: Any) -> bool:
    """Tell whether an operator may draw random numbers."""
    return torch.Tag.nondeterministic_seeded in getattr(target, "tags", ())


def is_custom(target: Any) -> bool:
    """Tell whether an operator is a library's or a user's, and so may rely on any strides."""
    return target.namespace not in ("aten", "prims", "graft") and not is_collective(target)


def is_higher_order(target: Any) -> bool:
    """Tell whether an operator takes functions. Its results share no memory with anything."""
    return isinstance(target, torch._ops.HigherOrderOperator)


def is_collective(target: Any) -> bool:
    """Tell whether an operator is one that all ranks must reach in the same order."""
    return getattr(target, "namespace", "") in (
        "_c10d_functional",
        "_c10d_functional_autograd",
        "_dtensor",
    )


def starts_collective(target: Any) -> bool:
    """Tell whether an operator's results must be waited for."""
    return is_collective(target) and target is not torch.ops._c10d_functional.wait_tensor.default


def copies_inputs(collective: Any) -> bool:
    """Tell whether a collective works on a copy of its inputs from the start."""
    return bool(collective.__name__.startswith(("all_reduce", "broadcast")))


def wait_for(results: Any) -> None:
    """Wait until a collective has written its results."""
    for tensor in filter(torch.is_tensor, flatten(results)[0]):
        torch.ops._c10d_functional.wait_tensor(tensor)


def find_operator(name: str) -> Callable[..., Any]:
    """Return the overload with a name such as `aten.add.Tensor`."""
    namespace, packet, overload = name.split(".")
    found: Callable[..., Any] = getattr(getattr(getattr(torch.ops, namespace), packet), overload)
    return found


# Beyond core ATen's own. Not every one that PyTorch has will do: many give operators that only
# its tracing knows, draw other random numbers, or skip eager's checks.
_FURTHER_DECOMPOSITIONS = (
    "_addmm_activation _batch_norm_with_update_functional _native_batch_norm_legit "
    "_native_batch_norm_legit_functional addmv batch_norm_backward dist grid_sampler_2d ldexp "
    "linalg_vector_norm narrow_copy native_batch_norm rrelu_with_noise_backward "
    "tril_indices triu_indices unbind_copy "
    "upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d "
    "upsample_nearest2d upsample_nearest3d upsample_trilinear3d _upsample_nearest_exact1d "
    "_upsample_nearest_exact2d _upsample_nearest_exact3d"
)


def get_decomposition(operator: Any) -> Callable[..., Any]:
    """Return PyTorch's decomposition of an overload."""
    from torch import _decomp

    return _decomp.decomposition_table[operator]


def get_decompositions(kept: frozenset[str], *, for_export: bool) -> Any:
    """Return the table that takes a graph to core ATen, but for the operators in `kept`."""
    from torch import _decomp

    table = (
        torch.export.default_decompositions() if for_export else _decomp.core_aten_decompositions()
    )
    packets = [getattr(torch.ops.aten, name) for name in _FURTHER_DECOMPOSITIONS.split()]
    table.update(_decomp.get_decompositions(packets))  # type: ignore[no-untyped-call]
    for name in kept:
        with contextlib.suppress(AttributeError):
            if find_operator(name) in table:
                del table[find_operator(name)]
    return table
