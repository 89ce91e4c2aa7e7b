"""Traces a transformers model as the entry points `prefill`, `decode` and `encode`.

They are traced as methods of a copy of the model, so paths and selectors are the model's own.
A negative token id stands for padding.
"""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.export import Dim
from transformers import cache_utils, modeling_outputs

from graft import _api
from graft._capture._graph import Graph
from graft._generation import _adapting
from graft._generation._cache import Slots, SourceSlots
from graft._support._errors import GraftError

# The most tokens of a prompt that one call takes.
CHUNK = 512
_EXAMPLE_LENGTH = 128
_TRIAL_LENGTH = 4


def takes_positions(model: Any) -> bool:
    """Tell whether generation numbers the tokens, so that padding before them changes nothing."""
    parameters = inspect.signature(model.forward).parameters
    return "position_ids" in parameters and not model.config.is_encoder_decoder


def _name_cache(model: Any) -> str:
    parameters = inspect.signature(model.forward).parameters
    return "cache_params" if "cache_params" in parameters else "past_key_values"


def _step(model: Any, ids: torch.Tensor, start: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Put tokens in the slots from `start`. Return the best token to follow, and all the logits."""
    slots, is_token = model.graft_cache, ids >= 0
    slots.show(start, is_token)
    mask, own, ids = slots.shown.long(), slots.view(start), ids.clamp(min=0)
    cache = own
    if model.config.is_encoder_decoder:
        source = model.graft_source
        cross = source.view(source.shown.shape[1])
        cache = cache_utils.EncoderDecoderCache(cache, cross)
        inputs = {
            "decoder_input_ids": ids,
            "decoder_attention_mask": mask,
            "encoder_outputs": modeling_outputs.BaseModelOutput(source.states),
            "attention_mask": source.shown.long() if _reads_text(model) else None,
        }
    else:
        attends = any(layer.attends for layer in slots.layers)
        inputs = {"input_ids": ids, "attention_mask": mask if attends else None}
    if takes_positions(model):
        inputs["position_ids"] = (slots.count(start) + is_token.cumsum(1) - 1).clamp(min=0)
    output = model(**inputs, **{_name_cache(model): cache}, use_cache=True, return_dict=True)
    slots.keep(own, is_token)
    logits = output.logits[:, -1].float()
    return logits.argmax(1, keepdim=True), logits


def _reads_text(model: Any) -> bool:
    return bool(model.main_input_name == "input_ids")


def _run_from_start(model: Any, source: torch.Tensor, ids: torch.Tensor) -> Any:
    """Call the model with no cache, so that it makes one. `ids` follow an encoder's `source`."""
    inputs = {model.main_input_name: source}
    if _reads_text(model):
        inputs = {"input_ids": source.clamp(min=0), "attention_mask": (source >= 0).long()}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = ids
    if takes_positions(model):
        inputs["position_ids"] = torch.ones_like(ids).cumsum(1) - 1
    return model(**inputs, use_cache=True, return_dict=True)


def _encode(model: Any, source: torch.Tensor) -> None:
    """The decoder runs too, but all of it is dead except its keys and values of the source."""
    if _reads_text(model):
        model.graft_source.show(0, source >= 0)
    ids = source.new_zeros(source.shape[0], 1, dtype=torch.int64)
    model.graft_source.fill(_run_from_start(model, source, ids))


def _make_source(model: Any, ids: torch.Tensor) -> torch.Tensor:
    config = model.config
    if _reads_text(model):
        return ids
    if model.main_input_name == "input_features" and hasattr(config, "num_mel_bins"):
        # Each position of the encoder covers two frames.
        sizes = len(ids), config.num_mel_bins, 2 * config.max_source_positions
        return torch.zeros(sizes, dtype=model.dtype, device=model.device)
    raise GraftError(
        f"{type(model).__name__} reads '{model.main_input_name}', but a Generator takes only "
        "token ids, or a spectrogram of fixed size"
    )


class Steps:
    """A model with a cache of `batch_size` rows, which may have fewer slots than were asked for."""

    def __init__(
        self, model: Any, max_length: int, batch_size: int, cache_dtype: torch.dtype | None
    ) -> None:
        self._name = type(model).__name__
        if _name_cache(model) not in inspect.signature(model.forward).parameters:
            raise GraftError(
                f"{self._name} takes no past_key_values or cache_params, but a Generator holds "
                "only the caches of transformers"
            )
        self._model = model = _adapting.copy_for_tracing(model)
        max_length = _adapting.fix_rotary_frequencies(model, max_length)
        self.max_length = _adapting.count_positions(model, max_length, "max_target_positions")
        self.max_source_length = 0

        ids = torch.arange(min(_TRIAL_LENGTH, self.max_length), device=model.device)
        # Special tokens, which a model may treat apart, lie at the ends of a vocabulary.
        self._ids = (
            ids.repeat(batch_size, 1) + model.config.get_text_config(decoder=True).vocab_size // 3
        )
        self._source = _make_source(model, self._ids)
        output = _run_from_start(model, self._source, self._ids)
        self.vocabulary: int = output.logits.shape[-1]
        if model.config.is_encoder_decoder:
            self.max_source_length = (
                _adapting.count_positions(model, max_length)
                if _reads_text(model)
                else output.encoder_last_hidden_state.shape[1]
            )
        self._add_cache(output, None)
        # Only for a single token do all recurrent layers go on from their state, with no loop.
        self.chunk = 1 if model.graft_cache.is_recurrent else min(CHUNK, self.max_length)
        self._try_cache(output.logits[:, -1])
        self._add_cache(output, cache_dtype)

    def _add_cache(self, example: Any, dtype: torch.dtype | None) -> None:
        model, cache = self._model, example.get(_name_cache(self._model))
        if model.config.is_encoder_decoder:
            model.graft_source = SourceSlots(example, self.max_source_length, dtype)
            cache = cache.self_attention_cache
        model.graft_cache = Slots(cache, self.max_length, dtype)

    def _refuse(self, reason: object) -> GraftError:
        return GraftError(f"{self._name} does not work with a cache of fixed size: {reason}")

    def _try_cache(self, expected: torch.Tensor) -> None:
        """A model that takes the last slot for the newest would be wrong without a word."""
        model, ids = self._model, self._ids
        try:
            if model.config.is_encoder_decoder:
                _encode(model, self._source)
            for first in range(0, ids.shape[1] - 1, self.chunk):
                _step(model, ids[:, :-1][:, first : first + self.chunk], ids.new_tensor(first))
            logits = _step(model, ids[:, -1:], ids.new_tensor(ids.shape[1] - 1))[1]
        except Exception as error:
            raise self._refuse(f"{type(error).__name__}: {error}") from error
        # Rounding stays well within this.
        tolerance = max(5e-3, 32 * torch.finfo(model.dtype).eps) * expected.abs().max()
        if (logits - expected).abs().max() > tolerance:
            raise self._refuse("in eager PyTorch, it gives other logits with one than without")

    def _trace(self, method: Callable[..., Any], *args: torch.Tensor, shapes: Any = None) -> Graph:
        try:
            return _api.trace(types.MethodType(method, self._model), args, dynamic_shapes=shapes)
        except GraftError as error:
            raise self._refuse(error) from error

    def _trace_text(self, method: Callable[..., Any], most: int, *others: torch.Tensor) -> Graph:
        """Trace on up to `most` tokens. A range that held 1 would cost a second trace."""
        ids = self._ids.new_zeros(len(self._ids), min(most, _EXAMPLE_LENGTH))
        sizes = {1: Dim("length", min=2, max=most)} if most > 2 else None
        return self._trace(method, ids, *others, shapes=(sizes, *(None for _ in others)))

    def trace(self) -> dict[str, Graph]:
        """Return the graph of each entry point."""
        start = self._ids.new_tensor(0)
        graphs = {"prefill": self._trace_text(_step, self.chunk, start)} if self.chunk > 1 else {}
        graphs["decode"] = self._trace_text(_step, 1, start)
        if self.max_source_length and _reads_text(self._model):
            graphs["encode"] = self._trace_text(_encode, self.max_source_length)
        elif self.max_source_length:
            graphs["encode"] = self._trace(_encode, self._source)
        return graphs
