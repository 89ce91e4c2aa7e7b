"""How quantizing changes the perplexity of pretrained decoders. Run it with -s for the figures."""

import functools
import pydoc_data.topics

import pytest
import torch
import transformers
from transformers.pytorch_utils import Conv1D

import graft

WINDOWS, LENGTH = 16, 256
SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"


def load(name):
    return transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, use_cache=False
    ).eval()


@functools.cache
def get_windows(name):
    # Python's language reference is English prose that every installation has.
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())[:40_000]
    ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    return ids[0, : WINDOWS * LENGTH].view(WINDOWS, 1, LENGTH)


@torch.no_grad()
def get_perplexity(name, run):
    losses = [
        torch.nn.functional.cross_entropy(run(each).logits[0, :-1], each[0, 1:])
        for each in get_windows(name)
    ]
    return float(torch.stack(losses).mean().exp())


@functools.cache
def prepare(name):
    """Return the model's graph, and its perplexity in float32."""
    model = load(name)
    with torch.no_grad():
        return graft.trace(model, (get_windows(name)[0],)), get_perplexity(name, model)


def measure(name, schemes):
    """Return the perplexity over that in float32."""
    graph, before = prepare(name)
    after = get_perplexity(name, graft.compile(graph, quantize=schemes, fallback=False))
    print(f"{name}, {schemes}: {before:.3f} becomes {after:.3f} ({after / before - 1:+.2%})")
    return after / before


@torch.no_grad()
def round_as_q4_0(model):
    """In each 32 weights of a row, the largest becomes -8. The scale is kept as float16."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear | Conv1D):
            rows = module.weight.T if isinstance(module, Conv1D) else module.weight
            groups = rows.reshape(-1, 32)
            scales = groups.gather(1, groups.abs().argmax(1, keepdim=True)) / -8
            steps = (groups / scales.where(scales != 0, 1) + 0.5).floor().clamp(max=7)
            rows.copy_((steps * scales.half()).view(rows.shape))
    return model


@pytest.mark.parametrize(
    ("name", "schemes"),
    [
        (SMOLLM2, {"**": "int8"}),
        # A few huge features reach its head, which alone costs more than 2%.
        (GPT2, {"**": "int8", "lm_head": None}),
    ],
)
def test_int8(name, schemes):
    assert measure(name, schemes) < 1.02


@pytest.mark.parametrize("name", [SMOLLM2, GPT2])
def test_w8a8(name):
    assert measure(name, {"**": "w8a8"}) < 1.015


@pytest.mark.parametrize("name", [SMOLLM2, GPT2])
def test_int4(name):
    peer = get_perplexity(name, round_as_q4_0(load(name)))
    print(f"{name}, rounded as Q4_0: {peer:.3f}")
    assert measure(name, {"**": "int4"}) <= peer / prepare(name)[1]
