"""What SmolLM2's steps ask of a GPU, by the simulator's counts. It takes about half an hour."""

import torch
import transformers as hf
from simulator import count_step, counting

import graft

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLING = {
    "do_sample": True,
    "repetition_penalty": 1.1,
    "temperature": 0.7,
    "top_k": 50,
    "top_p": 0.9,
}


def test_a_step_is_one_graph_of_few_launches_and_the_host_seldom_waits():
    model = hf.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    generator = graft.Generator.from_pretrained(model, target="cuda-sim", fallback=False)
    inputs = dict(hf.AutoTokenizer.from_pretrained(SMOL)("A compiler is", return_tensors="pt"))
    inputs["eos_token_id"] = None
    for settings in {}, SAMPLING:
        launches, graphs = count_step(
            lambda n, given=settings: generator.generate(**inputs, max_new_tokens=n, **given)
        )
        print(f"{launches} launches in {graphs} graph with {settings}")
        assert launches <= 160 and graphs == 1

    with counting() as counts:
        tokens = generator.generate(**inputs, max_new_tokens=64)
    print(f"{counts.waits} waits for 64 tokens")
    assert counts.waits <= 9
    assert tokens.equal(model.generate(**inputs, max_new_tokens=64))
