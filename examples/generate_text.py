"""Generates text with SmolLM2-135M-Instruct from one compilation, and compares with eager PyTorch.

Two entry points, for a prompt of any length and for one token, share the weights and the cache.
"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

import torch
import transformers
from torch.export import Dim
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import graft

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "Once",
    "A compiler is",
    "Three things to know before you bake your first loaf of bread are",
]
NEW_TOKENS = 50
CACHE_LENGTH = 256

Step = Callable[..., torch.Tensor]


def generate(prefill: Step, decode: Step, ids: torch.Tensor) -> list[int]:
    """Return the greedy continuation of a prompt."""
    step, positions, tokens = prefill, torch.arange(ids.shape[1], device=ids.device), []
    for _ in range(NEW_TOKENS):
        ids = step(input_ids=ids, cache_position=positions)[:, -1:].argmax(-1)
        step, positions = decode, positions[-1:] + 1
        tokens.append(int(ids))
    return tokens


@torch.no_grad()
def main() -> None:
    """Compile once, and continue each prompt."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    llama = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    llama.generation_config.update(use_cache=True, cache_implementation="static")
    model = TorchExportableModuleWithStaticCache(llama, batch_size=1, max_cache_len=CACHE_LENGTH)

    def trace(length: int, **options: object) -> graft.Graph:
        example = {
            "input_ids": torch.ones(1, length).long(),
            "cache_position": torch.arange(length),
        }
        return graft.trace(model, (), example, **options)

    length = Dim("length", min=2, max=CACHE_LENGTH - NEW_TOKENS)
    shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
    device = "cuda" if torch.cuda.is_available() else "cpu"
    graphs = {"prefill": trace(8, dynamic_shapes=shapes), "decode": trace(1)}
    program = graft.compile(graphs, target=device, fallback=False)

    for prompt in PROMPTS:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        first = program["prefill" if ids.shape[1] > 1 else "decode"]
        start = time.perf_counter()
        tokens = generate(first, program["decode"], ids.to(device))
        rate = NEW_TOKENS / (time.perf_counter() - start)
        expected = llama.generate(
            ids,
            do_sample=False,
            max_new_tokens=NEW_TOKENS,
            eos_token_id=None,
            cache_implementation=None,
        )
        print(f"{prompt}{tokenizer.decode(tokens)}\n  ({rate:.0f} tokens a second)\n")
        if tokens != expected[0, ids.shape[1] :].tolist():
            sys.exit("eager PyTorch gives other tokens")
    print("Eager PyTorch gives the same tokens.")


if __name__ == "__main__":
    main()
