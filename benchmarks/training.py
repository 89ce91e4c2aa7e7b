"""Times training beside eager and Inductor, and measures its memory."""

import argparse
import copy
import ctypes
import gc
import multiprocessing
import os
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
import transformers as hf
import turns

import graft

SYSTEMS = {
    "graft": {"backend": "graft", "options": {"fallback": False}},
    "eager": {"disable": True},
    "inductor": {},
}
NARROW = {"num_hidden_layers": 2, "hidden_size": 384, "num_attention_heads": 6}


def make_bert():
    config = hf.BertConfig(vocab_size=4000, intermediate_size=1536, **NARROW)
    batch = {"input_ids": torch.randint(4000, (8, 128)), "labels": torch.arange(8) % 2}
    return hf.BertForSequenceClassification(config), batch


def make_llama(length=1024):
    sizes = {"vocab_size": 8000, "intermediate_size": 1024, "num_key_value_heads": 2}
    tokens = torch.randint(8000, (1, length))
    model = hf.LlamaForCausalLM(hf.LlamaConfig(use_cache=False, **sizes, **NARROW))
    return model, dict.fromkeys(["input_ids", "labels"], tokens)


def make_resnet():
    stages = {"depths": [1] * 3, "hidden_sizes": [64, 128, 256], "layer_type": "basic"}
    model = hf.ResNetForImageClassification(hf.ResNetConfig(num_labels=10, **stages))
    return model, {"pixel_values": torch.randn(8, 3, 96, 96), "labels": torch.arange(8)}


def make_step(model, batch, system):
    """The step gives its gradients."""
    model = copy.deepcopy(model)
    forward = torch.compile(model, **SYSTEMS[system])

    def step():
        model.zero_grad()
        forward(**batch).loss.backward()
        return [each.grad for each in model.parameters()]

    return model, step


def report(title, runs, rounds):
    """Return the speedup over the fastest peer."""
    times = turns.take_turns(runs, rounds, seconds=0.4, pause=0.2)
    speedups = {name: turns.compute_speedup(times["graft"], x) for name, x in times.items()}
    columns = (f"{x} {statistics.median(times[x]) * 1e3:.1f} ms ({speedups[x]:.2f})" for x in runs)
    print(f"{title}: {', '.join(columns)}", flush=True)
    return min(speedup for name, speedup in speedups.items() if name != "graft")


def check_gradients(model, batch):
    """Dropout is off here, since each system draws other numbers.

    ReLU is smoothed: rounding puts an input on its other side for about one seed in six, in eager
    too, which changes the gradients by up to a percent.
    """
    model = copy.deepcopy(model)
    for name, each in list(model.named_modules()):
        if isinstance(each, torch.nn.ReLU):
            model.set_submodule(name, torch.nn.Softplus(4))
    for each in model.modules():
        each.train(
            not isinstance(each, torch.nn.Dropout) and "Attention" not in type(each).__name__
        )
    ours, theirs = (
        torch.cat([x.flatten() for x in make_step(model, batch, name)[1]()])
        for name in ("graft", "eager")
    )
    assert (ours - theirs).norm() < 1e-3 * theirs.norm(), "the gradients are not eager's"


def time_steps(rounds):
    speedups = []
    for name, make in {"bert": make_bert, "llama": make_llama, "resnet": make_resnet}.items():
        torch.compiler.reset()
        torch.manual_seed(0)
        model, batch = make()
        check_gradients(model, batch)
        runs = {system: make_step(model, batch, system)[1] for system in SYSTEMS}
        for run in runs.values():
            run()
        speedups.append(report(name, runs, rounds))
    print(f"geometric mean over the faster peer: {statistics.geometric_mean(speedups):.2f}")


def make_update(model, **settings):
    weights = list(copy.deepcopy(model).parameters())
    generator = torch.Generator().manual_seed(0)
    for each in weights:
        each.grad = torch.randn(each.shape, generator=generator)
    optimizer = torch.optim.AdamW(weights, **settings)

    def update():
        torch.nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        return weights

    return update


def time_optimizer(rounds):
    model = hf.DistilBertForSequenceClassification(hf.DistilBertConfig())
    runs = {
        "graft": torch.compile(make_update(model), **SYSTEMS["graft"]),
        "fused": make_update(model, fused=True),
    }
    with graft.record() as reports:
        torch.testing.assert_close(*(run() for run in runs.values()))
    report("AdamW with clipping", runs, rounds)
    print(f"launches: {sum(len(each.launches) for each in reports)}")


def read_status(field):
    ctypes.CDLL(None).malloc_trim(0)
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


def measure_peak(system, length):
    """Return the most bytes that a step holds beyond the model, scratch memory included."""
    model, step = make_step(*make_llama(length), system)
    step()
    model.zero_grad()
    read_status("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")
    step()
    peak = read_status("VmHWM")
    model.zero_grad()
    del step
    torch.compiler.reset()
    gc.collect()
    return peak - read_status("VmRSS")


def measure_memory(_rounds):
    # glibc then gives each tensor back to the system as it is freed.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    for length in 512, 2048, 4096:
        columns = []
        for system in SYSTEMS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                peak = pool.submit(measure_peak, system, length).result()
            columns.append(f"{system} {peak / 1e6:.1f} MB")
        print(f"llama, {length} tokens: {', '.join(columns)}", flush=True)


def main():
    parts = {"steps": time_steps, "optimizer": time_optimizer, "memory": measure_memory}
    parser = argparse.ArgumentParser(prog="./dev bench training", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name, measure in parts.items():
        if options.only in (None, name):
            torch.manual_seed(0)
            measure(options.rounds)


if __name__ == "__main__":
    main()
