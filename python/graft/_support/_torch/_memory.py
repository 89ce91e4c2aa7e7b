"""Reads and makes tensors by their memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeGuard

import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from graft._support._torch._sizes import get_expr, get_hint


def has_data(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor is neither on the meta device nor fake."""
    return not (tensor.is_meta or isinstance(tensor, FakeTensor))


def is_strided(value: Any) -> TypeGuard[torch.Tensor]:
    """Tell whether a value is a tensor that has a storage and strides."""
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def is_plain_fake(tensor: torch.Tensor) -> bool:
    """Tell whether a traced tensor is strided, and of no subclass but the fake one."""
    return type(tensor) is FakeTensor and is_strided(tensor) and not tensor.is_nested


def is_view(tensor: torch.Tensor) -> bool:
    """Tell whether autograd knows a tensor as a view of another."""
    return tensor._base is not None


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Tell whether a tensor is of a subclass that keeps its elements elsewhere."""
    is_subclass = type(tensor) not in (torch.Tensor, nn.Parameter) and tensor.numel() > 0
    return is_subclass and tensor.data_ptr() == tensor.storage_offset() * tensor.itemsize


def get_inner_tensors(value: Any) -> dict[str, torch.Tensor]:
    """Return the plain tensors that a subclass such as torchao's wraps, by their dotted names."""
    found: dict[str, torch.Tensor] = {}
    for name in value.__tensor_flatten__()[0] if is_traceable_wrapper_subclass(value) else ():
        inner = getattr(value, name)
        nested = get_inner_tensors(inner)
        found |= {f"{name}.{key}": each for key, each in nested.items()} or {name: inner}
    return found


def get_fake_factory() -> Callable[[torch.Tensor, torch.device], torch.Tensor]:
    """Return a function that makes a fake tensor like another. All that it makes can meet."""
    mode = FakeTensorMode(allow_non_fake_inputs=True)

    def make(like: torch.Tensor, device: torch.device) -> torch.Tensor:
        layout = like.shape, like.stride()
        with mode, torch.no_grad():
            return torch.empty_strided(*layout, dtype=like.dtype, device=device)

    return make


# A number that is equal for tensors, real or fake, which share their storage.
get_storage_id: Callable[[torch.Tensor], int] = torch._C._storage_address  # type: ignore[attr-defined]
# A number that most in-place writes raise. An inference tensor has none.
get_version: Callable[[torch.Tensor], int] = operator.attrgetter("_version")


def find_sharing(arguments: Sequence[Any]) -> list[list[int]]:
    """Return the positions of each set of arguments that share a storage."""
    groups: dict[int, list[int]] = {}
    for position, each in enumerate(arguments):
        if is_strided(each):
            groups.setdefault(get_storage_id(each), []).append(position)
    return [group for group in groups.values() if len(group) > 1]


def get_span(sizes: Sequence[int], strides: Sequence[int]) -> int:
    """Return the elements from a tensor's first to its last."""
    if 0 in sizes:
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def copy_with_strides(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Return an aligned copy that has the same gaps and repeats."""
    span = get_span(tensor.shape, tensor.stride())
    memory = tensor.detach().as_strided((span,), (1,)).to(device, copy=True)
    # Tracing would give the base of a view a size symbol of its own.
    return memory.as_strided(tensor.shape, tensor.stride()).detach()


def get_dim_order(tensor: torch.Tensor) -> list[int]:
    """Return the dimensions from outermost to innermost in the example, without adding a guard."""
    strides = [
        (get_hint(each, get_expr(each)) or 0) if isinstance(each, torch.SymInt) else each
        for each in tensor.stride()
    ]
    return sorted(range(tensor.ndim), key=lambda dim: -strides[dim])


def wrap_memory(
    address: int | None,
    layout: tuple[list[int], list[int], torch.dtype],
    device: torch.device,
) -> torch.Tensor:
    """Return a tensor over memory that somebody else owns."""
    sizes, strides, dtype = layout
    span = get_span(sizes, strides)
    if not span or not address:
        return torch.empty_strided(sizes, strides, dtype=dtype, device=device)
    storage = torch._C._construct_storage_from_data_pointer(address, device, span * dtype.itemsize)
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, sizes, strides)


def get_stream(device: torch.device) -> int:
    """Return the handle of PyTorch's current CUDA stream."""
    return int(torch._C._cuda_getCurrentRawStream(device.index))
