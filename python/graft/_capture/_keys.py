"""Learns from a model the other keys under which checkpoints hold its tensors."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

from graft._capture._export import Capture

# A key, and the identity of its tensor.
_Named = tuple[str, int]

# Older names that transformers, and PyTorch's weight norm, still load.
_LEGACY_ENDINGS = (
    (r"(?<=LayerNorm\.)weight$", "gamma"),
    (r"(?<=LayerNorm\.)bias$", "beta"),
    (r"parametrizations\.(\w+)\.original0$", r"\1_g"),
    (r"parametrizations\.(\w+)\.original1$", r"\1_v"),
)


def _get_saved(module: nn.Module) -> dict[str, torch.Tensor]:
    """Return the state dict, as its hooks make it. One that fails gives no keys."""
    with contextlib.suppress(Exception):
        saved = module.state_dict(keep_vars=True)
        return {key: each for key, each in saved.items() if isinstance(each, torch.Tensor)}
    return {}


def _find_pretrained(module: nn.Module) -> Iterator[nn.Module]:
    """Yield the outermost transformers models, which have checkpoints of their own."""
    library = sys.modules.get("transformers.modeling_utils")
    if library and isinstance(module, library.PreTrainedModel):
        yield module
    elif library:
        for child in module.children():
            yield from _find_pretrained(child)


def _find_renamed(model: Any, saved: dict[str, torch.Tensor]) -> Iterator[_Named]:
    """Yield the keys of the tensors that `save_pretrained` only renames."""
    with contextlib.suppress(Exception):
        convert = sys.modules["transformers.core_model_loading"].revert_weight_conversion
        blanks = {key: torch.empty_like(each, device="meta") for key, each in saved.items()}
        originals = {id(blanks[key]): id(each) for key, each in saved.items()}
        for key, blank in convert(model, dict(blanks)).items():
            if id(blank) in originals:
                yield key, originals[id(blank)]


def _find_pretrained_keys(model: Any) -> Iterator[_Named]:
    """A model with a head loads its base model's checkpoint, and the other way round."""
    saved, prefix = _get_saved(model), model.base_model_prefix
    named = ((key, id(each)) for key, each in saved.items())
    for key, tensor in itertools.chain(named, _find_renamed(model, saved)):
        yield key, tensor
        if prefix and hasattr(model, prefix):
            yield key.removeprefix(f"{prefix}."), tensor
        elif prefix:
            yield f"{prefix}.{key}", tensor


def _find_other_keys(model: nn.Module) -> dict[int, list[str]]:
    """A key that could name two tensors is left out, so that both are reported missing."""
    members = itertools.chain(
        model.named_parameters(remove_duplicate=False), model.named_buffers(remove_duplicate=False)
    )
    own = {key for key, _ in members}
    named = [(key, id(each)) for key, each in _get_saved(model).items()]
    for each in _find_pretrained(model):
        named += _find_pretrained_keys(each)
    named += [(re.sub(*ending, key), x) for key, x in named for ending in _LEGACY_ENDINGS]
    claims = collections.Counter(key for key, _ in set(named))
    found = collections.defaultdict(list)
    for key, tensor in dict.fromkeys(named):
        if claims[key] == 1 and key not in own:
            found[tensor].append(key)
    return found


def add_other_keys(model: nn.Module, captures: Iterable[Capture]) -> None:
    """Give them to the origins of the model's tensors."""
    found = _find_other_keys(model)
    for capture in captures:
        for position, tensor in capture.state.items():
            given = capture.trace.inputs[position]
            given.origin = dataclasses.replace(given.origin, keys=tuple(found[id(tensor)]))
