"""Lets a model that has no weights be traced as if it lay on the CPU.

Export on the meta device would bake that device in, and lose the values of literals.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from graft._support import _torch

_CONTAINER_DEPTH = 5


def _is_meta_device(value: Any) -> bool:
    return isinstance(value, str | torch.device) and str(value) == "meta"


class OnCpu(TorchFunctionMode):
    """Makes the CPU of a meta device that the model names."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not _torch.is_traced_directly():
            return function(*args, **kwargs)
        if _is_meta_device(kwargs.get("device")):
            kwargs = {**kwargs, "device": "cpu"}
        if function is torch.Tensor.to:
            args = ["cpu" if _is_meta_device(each) else each for each in args]
        return function(*args, **kwargs)


class StandIns:
    """A fake tensor for each tensor of some modules that has no data."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self._make = _torch.get_fake_factory()
        self._by_original: dict[int, torch.Tensor] = {}
        self._originals: dict[int, torch.Tensor] = {}
        self._places: list[tuple[Any, Any, torch.Tensor]] = []
        for module in (inner for root in modules for inner in root.modules()):
            self._search(vars(module), _CONTAINER_DEPTH)

    def _search(self, container: Any, depth: int) -> None:
        for key, value in (
            container.items() if isinstance(container, dict) else enumerate(container)
        ):
            if isinstance(value, torch.Tensor) and not _torch.has_data(value):
                self._places.append((container, key, value))
            elif depth and isinstance(value, dict | list):
                self._search(value, depth - 1)

    def replace_argument(self, value: Any) -> Any:
        """Return a new stand-in for a tensor without data, and anything else as it is."""
        if not isinstance(value, torch.Tensor) or _torch.has_data(value):
            return value
        device = torch.device("cpu") if value.device.type == "meta" else value.device
        fake = self._make(value, device)
        return nn.Parameter(fake, value.requires_grad) if isinstance(value, nn.Parameter) else fake

    def resize(self, tensor: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        """Return a stand-in with other sizes, whose dimensions lie in the same order."""
        order = _torch.get_dim_order(tensor)
        like = torch.empty_permuted(sizes, order, dtype=tensor.dtype, device="meta")
        return self._make(like, tensor.device)

    def get_original(self, tensor: torch.Tensor) -> torch.Tensor:
        """Return the model's own tensor for one that the trace has."""
        return self._originals.get(id(tensor), tensor)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        """Put the stand-ins into the modules for the time being."""
        try:
            for container, key, original in self._places:
                if id(original) not in self._by_original:
                    fake = self._by_original[id(original)] = self.replace_argument(original)
                    self._originals[id(fake)] = original
                container[key] = self._by_original[id(original)]
            is_default = torch.get_default_device().type == "meta"
            with torch.device("cpu") if is_default else contextlib.nullcontext():
                yield
        finally:
            for container, key, original in self._places:
                container[key] = original
