"""Checks and times a Generator of SmolLM2-135M's configuration, with random weights.

Its peer is transformers' `generate` with a static cache, which compiles each decoding step with
Inductor in reduce-overhead mode.
"""

import copy
import functools
import tempfile

import timing
import torch
import transformers as hf
from zoo import ZOO

import graft

PROMPT, SHORT, LONG = 128, 8, 136
ROUNDS = 3
SEARCHES = {
    "greedy": {"do_sample": False},
    "sampling": {
        "do_sample": True,
        "repetition_penalty": 1.1,
        "temperature": 0.8,
        "top_k": 50,
        "top_p": 0.9,
    },
}


def measure_shortfall(exact, tokens, prompt):
    """Return the most by which a new token's logit is below the best one's."""
    logits = exact(tokens).logits[0, prompt - 1 : -1]
    return float((logits.amax(1, keepdim=True) - logits.gather(1, tokens[:, prompt:].T)).max())


def prepare_inductor(model, slots):
    """transformers would make a cache for each call, and Inductor a new CUDA graph for that."""
    cache = hf.StaticCache(config=model.config, max_cache_len=slots)

    def generate(*args, **kwargs):
        cache.reset()
        return model.generate(*args, **kwargs, past_key_values=cache)

    return generate


def warm_up(generate, ids, counts):
    """Return a function for each search and count of tokens."""
    settings = {"attention_mask": torch.ones_like(ids), "eos_token_id": None}
    runs = {
        (search, count): functools.partial(generate, ids, max_new_tokens=count, **settings, **own)
        for search, own in SEARCHES.items()
        for count in counts
    }
    for (_, count), run in runs.items():
        made = run().shape[1] - ids.shape[1]
        if made != count:
            raise RuntimeError(f"it made {made} tokens, not {count}")
    return runs


def measure_rates(contenders, counts):
    """The difference of a long call and a short one leaves out the prompt and the call's set-up."""
    runs = {(name, *key): run for name, own in contenders.items() for key, run in own.items()}
    times, (short, long) = timing.measure(runs, ROUNDS, 0, 1), counts
    return {
        f"{search}_{name}_tokens_s": (long - short)
        / (times[name, search, long] - times[name, search, short])
        for search in SEARCHES
        for name in contenders
    }


@torch.no_grad()
def check_and_time(channel, dtype, options):
    is_real = options.target == "cuda"
    prompt, counts = (PROMPT, (SHORT, LONG)) if is_real else (8, (2, 10))
    exact = ZOO["smollm2-135m"](tiny=not is_real).model.model.to("cuda" if is_real else "cpu")
    exact.generation_config = hf.GenerationConfig(pad_token_id=0)
    model = copy.deepcopy(exact).to(getattr(torch, dtype))
    torch.manual_seed(0)
    ids = torch.randint(1, model.config.vocab_size, (1, prompt)).to(model.device)

    generator = graft.Generator.from_pretrained(model, target=options.target, fallback=False)
    contenders = {"graft": warm_up(generator.generate, ids, counts)}
    with tempfile.TemporaryDirectory() as folder, timing.without_overlap():
        generator.save_pretrained(folder)
        serial = graft.Generator.from_pretrained(folder)
        contenders[timing.SERIAL] = warm_up(serial.generate, ids, counts)

    # Random weights leave near ties. If logits are within twice eager's error, as a model's must
    # be, the best by them is within four times that of the true best.
    for name, runs in contenders.items():
        tokens = runs["greedy", counts[1]]()
        error = float((model(tokens).logits - exact(tokens).logits).abs().max())
        shortfall = measure_shortfall(exact, tokens, prompt)
        channel.note(**{"eager_error": error, f"{name}_shortfall": shortfall})
        if not shortfall <= max(1e-4, 4 * error):
            channel.note(problem="its greedy tokens are not eager's")

    if "inductor" in options.peers:
        with timing.trying(channel, "inductor"):
            torch._dynamo.utils.counters.clear()
            runs = warm_up(prepare_inductor(model, prompt + counts[1]), ids, counts)
            if not torch._dynamo.utils.counters["stats"]["unique_graphs"]:
                raise RuntimeError("transformers did not compile the model")
            contenders["inductor"] = runs
        channel.note(inductor_skips=timing.count_inductor_skips())
    channel.take_machine()
    if options.is_timed:
        channel.note(**measure_rates(contenders, counts))
