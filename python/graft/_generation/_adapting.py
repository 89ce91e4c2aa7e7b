"""Makes the copy of a transformers model that is traced, and finds how many tokens it can take."""

from __future__ import annotations

import copy
import itertools
from typing import Any


def _keep_last_position(_head: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return inputs[0][:, -1:], *inputs[1:]


def fix_rotary_frequencies(model: Any, length: int) -> int:
    """Some change once a sequence is long, which voids its cache. Return a length short of that."""
    for module in model.modules():
        kind = getattr(module, "rope_type", None)
        if kind in ("dynamic", "longrope"):
            config = module.config
            limit = config.max_position_embeddings
            if kind == "longrope":
                limit = config.rope_parameters["original_max_position_embeddings"]
            length = min(length, limit)
            module.rope_type, module.inv_freq = "default", module.original_inv_freq.clone()
    return length


def count_positions(model: Any, length: int, *names: str) -> int:
    """Return `length`, or less if a table of positions, whose size has one of `names`, ends."""
    config = model.config.get_text_config()
    if getattr(config, "rope_parameters", None):
        return length
    limits = (getattr(config, name, None) for name in (*names, "max_position_embeddings"))
    return min(length, next((each for each in limits if each and each > 0), length))


def copy_for_tracing(model: Any) -> Any:
    """Return a model that has the same tensors, and can be changed for tracing."""
    tensors = itertools.chain(model.parameters(), model.buffers())
    model = copy.deepcopy(model, {id(each): each for each in tensors}).eval()
    # Eager attention stays, since some models compute more in it, such as a cap on the scores.
    if model.config._attn_implementation not in ("eager", "sdpa"):
        model.set_attn_implementation("sdpa" if model._supports_sdpa else "eager")
    if (head := model.get_output_embeddings()) is not None:
        head.register_forward_pre_hook(_keep_last_position)
    return model
