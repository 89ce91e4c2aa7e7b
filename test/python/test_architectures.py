"""A seeded share of the architectures in transformers, made small, compiles whole."""

import contextlib
import itertools
import random
import re

import pytest
import torch
import transformers as hf
from agreement import relative_error
from transformers.models.auto import modeling_auto

import graft

SHARES, PER_SHARE, MOST_WEIGHTS = 4, 3, 20_000_000
# The first pattern that matches the name of a setting gives its limit.
LIMITS = {
    r".*layers?": 2,
    r"num_key_value_heads|num_experts_per_tok": 2,
    r".*heads?|.*_experts": 4,
    r"head_dim|d_kv": 8,
    r"hidden_size|d_model|n_embd|embedding_size": 32,
    r".*(intermediate_size|ffn_dim|d_ff)": 48,
}


def make_config(kind):
    config = hf.AutoConfig.for_model(kind, use_cache=False)
    for name, value in list(vars(config).items()):
        limit = next((x for pattern, x in LIMITS.items() if re.fullmatch(pattern, name)), None)
        if limit and type(value) is int:
            setattr(config, name, min(value, limit))
    return config


def find_those_that_run(kinds):
    """Many configurations cannot be shrunk blindly, which shows in eager."""
    for kind in kinds:
        torch.manual_seed(0)
        inputs = {"input_ids": torch.randint(5, 30, (2, 7))}
        with contextlib.suppress(Exception):
            config = make_config(kind)
            with torch.device("meta"):
                if hf.AutoModel.from_config(config).num_parameters() > MOST_WEIGHTS:
                    continue
            model = hf.AutoModel.from_config(config).float().eval()
            yield kind, model, inputs, model(**inputs).last_hidden_state


@pytest.mark.parametrize("share", range(SHARES))
@torch.no_grad()
def test_a_share(share):
    kinds = sorted(modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES)
    random.Random(0).shuffle(kinds)
    errors = {}
    for kind, model, inputs, expected in itertools.islice(
        find_those_that_run(kinds[share::SHARES]), PER_SHARE
    ):
        program = graft.compile(model, (), inputs, fallback=False)
        errors[kind] = relative_error(program(**inputs).last_hidden_state, expected)
    assert len(errors) == PER_SHARE
    assert max(errors.values()) < 1e-4, errors
