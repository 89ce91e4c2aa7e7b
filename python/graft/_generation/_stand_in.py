"""A model without weights, whose `generate` is transformers' own as far as the decoding loop.

So arguments, generation configs and what a model adds to `generate`, such as Whisper's prompts,
mean what they do in transformers.
"""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterable
from typing import Any

import torch
from transformers import modeling_outputs
from transformers.generation import utils as generation

from graft._generation import _steps
from graft._generation._choice import Chooser, find_recipe
from graft._generation._compiled import Compiled
from graft._generation._decoding import Decoding
from graft._generation._lanes import PADDING, Lanes, Prediction
from graft._support._errors import GraftError

# What needs another decoding loop, or more of the model than its logits: the value that is off.
_LACKED = {
    "assistant_early_exit": None,
    "assistant_model": None,
    "cache_config": None,
    "constraints": None,
    "custom_generate": None,
    "dola_layers": None,
    "force_words_ids": None,
    "guidance_scale": 1,
    "no_speech_threshold": None,
    "num_beam_groups": 1,
    "num_beams": 1,
    "output_attentions": False,
    "output_hidden_states": False,
    "penalty_alpha": 0,
    "prompt_lookup_num_tokens": None,
    "return_token_timestamps": False,
    "synced_gpus": False,
    "token_healing": False,
    "use_mtp": False,
}
_CACHE_KINDS = None, "dynamic", "static", "hybrid", "sliding_window"
_MODEL_INPUTS = {"input_ids", "attention_mask", "decoder_input_ids", "decoder_attention_mask"}
# transformers adds these itself.
_IMPLIED_INPUTS = {
    "cache_params",
    "encoder_outputs",
    "logits_to_keep",
    "past_key_values",
    "position_ids",
    "tokenizer",
    "use_cache",
}


class SettingError(GraftError, ValueError):
    """`generate` refuses an argument. transformers raises ValueError for that."""


def _check_input(name: str, given: Any) -> None:
    if not isinstance(given, torch.Tensor):
        raise SettingError(
            f"generate takes tensors, not a {type(given).__name__}: call the tokenizer with "
            "return_tensors='pt', and pass its result with **"
        )
    if not name.endswith("input_ids"):
        return
    if given.ndim != 2 or given.is_floating_point() or not given.numel():
        raise SettingError(
            "token ids must be integers of the shape [batch, length], and at least one, but are "
            f"{given.dtype} of {list(given.shape)}"
        )
    if (given < 0).any():
        raise SettingError(f"{int(given.min())} is no token id")


def _refuse_inputs(inputs: dict[str, Any], names: Iterable[str]) -> None:
    for name in sorted(names):
        if inputs.get(name) is not None:
            raise SettingError(f"a Generator does not support '{name}'")


def _mark_padding(ids: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
    if mask is not None and mask.shape != ids.shape:
        raise SettingError(
            f"the attention mask has the shape {list(mask.shape)}, but the ids {list(ids.shape)}"
        )
    return ids.long() if mask is None else ids.long().masked_fill(mask == 0, PADDING)


class _DeferredEncoder(torch.nn.Module):
    """Gives its input as its result, so that transformers carries that to the decoding loop."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def forward(self, **inputs: Any) -> Any:
        return modeling_outputs.BaseModelOutput(inputs[self._name])


class StandIn:
    """Generates with compiled programs."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled, base = compiled, compiled.model_class
        config = copy.deepcopy(compiled.config)
        config._attn_implementation = "eager"
        with torch.device("meta"):
            self.model = model = base(config).eval()
        model.generation_config = compiled.generation_config
        self._lanes = Lanes(compiled, drops_padding=_steps.takes_positions(model))
        self._inputs = {*_MODEL_INPUTS, model.main_input_name}
        parameters = inspect.signature(model.forward).parameters.keys()
        self._other_inputs = parameters - self._inputs - _LACKED.keys() - {"use_cache"}
        members = {
            "device": compiled.layout.device,
            # transformers reads the signature.
            "forward": functools.wraps(base.forward)(_forward),
            "get_encoder": _get_encoder,
            "_sample": _sample,
            "__module__": base.__module__,
        }
        model.__class__ = type(base.__name__, (base,), members)

    def _check_settings(self, arguments: dict[str, Any]) -> None:
        configs = arguments.get("generation_config"), self.model.generation_config

        def look_up(name: str) -> Any:
            values = (getattr(each, name, None) for each in configs)
            return arguments.get(name, next((x for x in values if x is not None), None))

        for name, off in _LACKED.items():
            if look_up(name) not in (None, off):
                advice = (
                    ""
                    if name in arguments
                    else f", which the generation config sets; pass {name}={off}"
                )
                raise SettingError(f"a Generator does not support '{name}'{advice}")
        if (kind := look_up("cache_implementation")) not in _CACHE_KINDS:
            raise SettingError(f"a Generator does not support cache_implementation={kind!r}")
        _refuse_inputs(arguments, self._other_inputs)

    def _begin(self, ids: torch.Tensor, source: Any, inputs: dict[str, Any]) -> Prediction:
        mask = inputs.get("attention_mask")
        if source is not None:
            if self.model.main_input_name == "input_ids":
                source = _mark_padding(source, mask)
            else:
                source = source.to(getattr(torch, self._compiled.layout.dtype))
            mask = inputs.get("decoder_attention_mask")
        return self._lanes.begin(_mark_padding(ids, mask), source)

    def predict(self, **inputs: Any) -> Any:
        """Stand for `forward`, at the last position. Whisper detects the language with it."""
        has_encoder = self.model.config.is_encoder_decoder
        ids = inputs["decoder_input_ids" if has_encoder else "input_ids"]
        source = inputs[self.model.main_input_name] if has_encoder else None
        return modeling_outputs.CausalLMOutput(logits=self._begin(ids, source, inputs)[1][:, None])

    def decode(
        self,
        prompts: torch.Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        synced_gpus: bool = False,
        streamer: Any = None,
        **inputs: Any,
    ) -> Any:
        """Stand for transformers' loop of greedy search and sampling."""
        _refuse_inputs(inputs, inputs.keys() - self._inputs - _IMPLIED_INPUTS)
        has_encoder = self.model.config.is_encoder_decoder
        source = inputs["encoder_outputs"][0] if has_encoder else None
        lanes, samples = self._lanes, bool(generation_config.do_sample)
        try:
            decoding = Decoding(
                lanes,
                prompts,
                capacity=self._compiled.layout.max_length,
                stopping=stopping_criteria,
                settings=generation_config,
                streamer=streamer,
            )
            runs_ahead = lanes.can_run_ahead and not decoding.kept
            recipe = find_recipe(logits_processor, samples=samples) if runs_ahead else None
            prediction = self._begin(prompts, source, inputs)
            if recipe:
                decoding.extend_ahead(recipe)
            else:
                sampler, logits = self._compiled.sampler, prediction[1]
                chooser = Chooser(sampler, logits_processor, logits, samples=samples)
                decoding.extend(chooser, prediction)
        finally:
            # Another thread may be waiting on it.
            if streamer is not None:
                streamer.end()
        fields = decoding.get_fields()
        if not generation_config.return_dict_in_generate:
            return fields["sequences"]
        if has_encoder:
            return generation.GenerateEncoderDecoderOutput(**fields)
        return generation.GenerateDecoderOnlyOutput(**fields)

    def generate(self, inputs: Any, arguments: dict[str, Any]) -> Any:
        """Call transformers' `generate`, with any tensors moved to the program's device."""
        self._check_settings(arguments)
        named = [(name, arguments.get(name)) for name in self._inputs]
        for name, given in (self.model.main_input_name, inputs), *named:
            if given is not None:
                _check_input(name, given)
        device = self._compiled.layout.device
        positional = [] if inputs is None else [inputs.to(device)]
        moved = {name: x.to(device) if torch.is_tensor(x) else x for name, x in arguments.items()}
        # A lasting reference would be a cycle, and would keep the weights until a collection.
        self.model.graft_owner = self
        try:
            return self.model.generate(*positional, **moved)
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            raise SettingError(str(error)) from error
        finally:
            del self.model.graft_owner


def _forward(model: Any, **inputs: Any) -> Any:
    return model.graft_owner.predict(**inputs)


def _get_encoder(model: Any) -> _DeferredEncoder:
    return _DeferredEncoder(model.main_input_name)


def _sample(model: Any, *args: Any, **kwargs: Any) -> Any:
    return model.graft_owner.decode(*args, **kwargs)
