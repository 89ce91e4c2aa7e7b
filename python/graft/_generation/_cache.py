"""The keys and values of attention, as buffers that transformers sees as one of its caches."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn
from transformers import cache_utils

from graft._generation._states import States, StatesView
from graft._support._errors import GraftError

_KNOWN_LAYERS = (
    cache_utils.DynamicLayer,
    cache_utils.DynamicSlidingWindowLayer,
    cache_utils.LinearAttentionAndFullAttentionLayer,
    cache_utils.LinearAttentionAndSlidingWindowAttentionLayer,
    cache_utils.LinearAttentionLayer,
)


def _make_slots(example: torch.Tensor, dim: int, count: int, dtype: Any) -> torch.Tensor:
    sizes = list(example.shape)
    sizes[dim] = count
    return example.new_zeros(sizes, dtype=dtype or example.dtype)


def _write(slots: torch.Tensor, dim: int, start: torch.Tensor | int, new: torch.Tensor) -> None:
    places = torch.arange(new.shape[dim], device=new.device) + start
    slots.index_copy_(dim % slots.ndim, places, new.to(slots.dtype))


def _is_recurrent(layer: Any) -> bool:
    return isinstance(layer, cache_utils.LinearAttentionLayer)


class _Layer(nn.Module):
    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self, example: Any, count: int, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.states = States(example) if _is_recurrent(example) else None
        self.attends = isinstance(example, cache_utils.DynamicLayer)
        if self.attends:
            self.dtype = example.keys.dtype
            for name in "keys", "values":
                slots = _make_slots(getattr(example, name), -2, count, dtype)
                self.register_buffer(name, slots, persistent=False)

    def write(self, start: torch.Tensor | int, keys: torch.Tensor, values: torch.Tensor) -> None:
        _write(self.keys, -2, start, keys)
        _write(self.values, -2, start, values)

    def read(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.keys.to(self.dtype), self.values.to(self.dtype)


class _LayerView(cache_utils.CacheLayerMixin):  # type: ignore[misc]
    """Shows every slot, so the model's own masks choose among them, even for a sliding window."""

    is_compileable = True
    is_sliding = False

    def __init__(self, layer: _Layer, filled: torch.Tensor | int) -> None:
        cache_utils.CacheLayerMixin.__init__(self)
        self._layer, self._filled = layer, filled
        self.keys, self.values = layer.read()
        self.is_initialized = True

    def lazy_initialization(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        """The buffers exist already."""

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_args: Any, **_kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        self._layer.write(self._filled, keys, values)
        self._filled = self._filled + keys.shape[-2]
        self.keys, self.values = self._layer.read()
        return self.keys, self.values

    def get_mask_sizes(self, _queries: int) -> tuple[int, int]:
        return self.get_max_length(), 0

    def get_seq_length(self) -> torch.Tensor | int:
        return self._filled

    def get_max_length(self) -> int:
        return self._layer.keys.shape[-2]


class _MixedView(_LayerView, StatesView):
    def __init__(self, layer: _Layer, states: States, filled: torch.Tensor | int) -> None:
        _LayerView.__init__(self, layer, filled)
        StatesView.__init__(self, states, filled)


def _view(layer: _Layer, filled: torch.Tensor | int) -> Any:
    if layer.states is None:
        return _LayerView(layer, filled)
    if layer.attends:
        return _MixedView(layer, layer.states, filled)
    return StatesView(layer.states, filled)


def _get_filled_layers(cache: Any) -> list[Any]:
    layers = getattr(cache, "layers", [cache])
    for layer in layers:
        if type(layer) not in _KNOWN_LAYERS:
            raise GraftError(
                f"the model keeps its state in a {type(layer).__name__}, but a Generator holds "
                "only the keys and values of attention, and recurrent or convolutional states"
            )
    # transformers may give a decoder as many layers as its encoder has.
    filled = [layer for layer in layers if _is_recurrent(layer) or layer.is_initialized]
    if not filled or filled != layers[: len(filled)]:
        raise GraftError("some of the model's layers keep no keys and values in its cache")
    return filled


class Slots(nn.Module):
    """`count` slots in each layer, shaped like the cache `example` that the model has filled.

    `shown` is true for the slots that hold a token and not padding.
    """

    shown: torch.Tensor

    def __init__(self, example: Any, count: int, dtype: torch.dtype | None) -> None:
        super().__init__()
        layers = _get_filled_layers(example)
        self.layers: Any = nn.ModuleList(_Layer(each, count, dtype) for each in layers)
        self.is_recurrent = any(map(_is_recurrent, layers))
        first = next(self.layers.buffers())
        shown = first.new_zeros(len(first), count, dtype=torch.bool)
        self.register_buffer("shown", shown, persistent=False)

    def _get_before(self, start: torch.Tensor | int) -> torch.Tensor:
        return self.shown & (torch.arange(self.shown.shape[1], device=self.shown.device) < start)

    def count(self, start: torch.Tensor) -> torch.Tensor:
        """Return a column with the number of tokens before the slot `start`."""
        return self._get_before(start).sum(1, keepdim=True)

    def show(self, start: torch.Tensor | int, mask: torch.Tensor) -> None:
        """Put a mask at `start`, and hide all that follows it."""
        shown = self._get_before(start)
        _write(shown, 1, start, mask)
        self.shown.copy_(shown)

    def view(self, filled: torch.Tensor | int) -> Any:
        """Return a cache of transformers whose next token goes to the slot `filled`."""
        return cache_utils.Cache(layers=[_view(each, filled) for each in self.layers])

    def keep(self, cache: Any, is_token: torch.Tensor) -> None:
        """Store the recurrent states that the model has changed in a view, for a single token."""
        for layer in cache.layers:
            if isinstance(layer, StatesView):
                layer.keep(is_token)


class SourceSlots(Slots):
    """What cross-attention reads, and the encoder's result `states`."""

    states: torch.Tensor

    def __init__(self, example: Any, count: int, dtype: torch.dtype | None) -> None:
        super().__init__(example.past_key_values.cross_attention_cache, count, dtype)
        states = _make_slots(example.encoder_last_hidden_state, 1, count, None)
        self.register_buffer("states", states, persistent=False)

    def fill(self, output: Any) -> None:
        """Keep the encoder's part of the output of a whole encoder-decoder model."""
        _write(self.states, 1, 0, output.encoder_last_hidden_state)
        computed = _get_filled_layers(output.past_key_values.cross_attention_cache)
        for layer, each in zip(self.layers, computed, strict=True):
            layer.write(0, each.keys, each.values)
