"""Keeps an instance for each set of frozen tensors, for as long as those are unchanged."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from graft._runtime._instance import Instance
from graft._support import _torch

# How many sets stay packed for a graph, which serves every instance of a class.
_MAX_INSTANCES = 64
_SAMPLES = 4


def _locate_samples(tensor: torch.Tensor) -> list[int]:
    """Return the addresses of the bytes of some elements, from the first to the last."""
    addresses: list[int] = []
    for sample in range(_SAMPLES):
        index = ((size - 1) * sample // (_SAMPLES - 1) for size in tensor.shape)
        offset = sum(at * stride for at, stride in zip(index, tensor.stride(), strict=True))
        first = tensor.data_ptr() + offset * tensor.itemsize
        addresses += range(first, first + tensor.itemsize)
    return addresses


def _make_sampler(tensors: Sequence[torch.Tensor]) -> Callable[[], bytes]:
    """Return a function that reads a few elements of each tensor on the CPU, all in one step.

    That shows most writes which raise no version, such as those through `.data` or NumPy. The
    tensors must still lie where they did.
    """
    addresses = [at for x in tensors if x.is_cpu and x.numel() for at in _locate_samples(x)]
    if not addresses:
        return bytes
    offsets = np.array(addresses) - min(addresses)
    start = ctypes.cast(min(addresses), ctypes.POINTER(ctypes.c_uint8))
    memory = np.ctypeslib.as_array(start, (int(offsets.max()) + 1,))
    return lambda: memory.take(offsets).tobytes()


@dataclasses.dataclass(frozen=True)
class _Entry:
    instance: Instance
    storages: list[int]
    versions: list[int]
    sample: Callable[[], bytes]
    samples: bytes
    # They drop the entry when a storage is freed, so that its number names no other.
    watchers: list[weakref.ref[Any]]


class FrozenInstances:
    """The instances of one graph, by the addresses of the tensors that they bind."""

    def __init__(self) -> None:
        self._entries: dict[tuple[int, ...], _Entry] = {}

    def find(
        self, bound: Sequence[torch.Tensor], constant: Sequence[torch.Tensor]
    ) -> Instance | None:
        """Return the instance for these tensors, unless a constant one among them has changed."""
        key = tuple(map(torch.Tensor.data_ptr, bound))
        entry = self._entries.get(key)
        if (
            entry
            and entry.storages == list(map(_torch.get_storage_id, bound))
            and entry.versions == list(map(_torch.get_version, constant))
            and entry.samples == entry.sample()
        ):
            return entry.instance
        self._entries.pop(key, None)
        return None

    def add(
        self, instance: Instance, bound: Sequence[torch.Tensor], constant: Sequence[torch.Tensor]
    ) -> None:
        """Keep an instance that was just made of these tensors."""
        key, sample = tuple(map(torch.Tensor.data_ptr, bound)), _make_sampler(constant)
        self._entries[key] = _Entry(
            instance,
            list(map(_torch.get_storage_id, bound)),
            list(map(_torch.get_version, constant)),
            sample,
            sample(),
            [weakref.ref(x.untyped_storage(), lambda _: self._entries.pop(key, 0)) for x in bound],
        )
        if len(self._entries) > _MAX_INSTANCES:
            self._entries.pop(next(iter(self._entries)), None)
        if constant:
            _watch_optimizers().add(self)

    def forget(self, storages: set[int]) -> None:
        """Drop the instances that read any of these."""
        for key, entry in list(self._entries.items()):
            if not storages.isdisjoint(entry.storages):
                self._entries.pop(key, None)


@functools.cache
def _watch_optimizers() -> weakref.WeakSet[FrozenInstances]:
    """Return those that each step of an optimizer is to reach. A fused one raises no version."""
    watching: weakref.WeakSet[FrozenInstances] = weakref.WeakSet()

    def after_step(optimizer: torch.optim.Optimizer, *_arguments: Any) -> None:
        # A compiled step raises the versions.
        if torch.compiler.is_dynamo_compiling() or not watching:
            return
        tensors = (each for group in optimizer.param_groups for each in group["params"])
        stepped = {_torch.get_storage_id(x) for x in tensors if _torch.is_strided(x)}
        for instances in list(watching):
            instances.forget(stepped)

    register_optimizer_step_post_hook(after_step)
    return watching
