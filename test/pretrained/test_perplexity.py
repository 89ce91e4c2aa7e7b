"""How int8 weights change the perplexity of pretrained decoders. Run it with -s for the figures."""

import pydoc_data.topics

import pytest
import torch
import transformers

import graft

WINDOWS, LENGTH = 16, 256


@pytest.mark.parametrize(
    ("name", "schemes"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Instruct", {"**": "int8"}),
        # A few huge features reach its head, which alone costs more than 2%.
        ("openai-community/gpt2", {"**": "int8", "lm_head": None}),
    ],
)
@torch.no_grad()
def test_int8(name, schemes):
    model = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, use_cache=False
    ).eval()
    # Python's language reference is English prose that every installation has.
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())[:40_000]
    ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    windows = ids[0, : WINDOWS * LENGTH].view(WINDOWS, 1, LENGTH)
    program = graft.compile(model, (windows[0],), quantize=schemes, fallback=False)

    def get_perplexity(run):
        losses = [
            torch.nn.functional.cross_entropy(run(each).logits[0, :-1], each[0, 1:])
            for each in windows
        ]
        return float(torch.stack(losses).mean().exp())

    before, after = get_perplexity(model), get_perplexity(program)
    print(f"{name}: perplexity {before:.3f}, with int8 {after:.3f} ({after / before - 1:+.2%})")
    assert after < 1.02 * before
