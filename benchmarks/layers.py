"""Times an LSTM beside ONNX Runtime, and one token through a mixture of experts beside eager."""

import argparse
import statistics
import time

import contenders
import onnx
import onnx_export
import torch
import transformers as hf
import turns
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

import graft


def report(title, runs, rounds):
    """The first of `runs` is Graft's."""
    ours, *others = (run() for run in runs.values())
    for theirs in others:
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * float(theirs.abs().max()))
    times = turns.take_turns(runs, rounds, seconds=0.2, pause=0.1)
    own = times["graft"]
    columns = (
        f"{name} {statistics.median(each) * 1e3:.2f} ms ({turns.compute_speedup(own, each):.2f})"
        for name, each in times.items()
    )
    print(f"{title}: {', '.join(columns)}", flush=True)


def time_lstm(rounds):
    model = torch.nn.LSTM(256, 256, 2).eval()
    for batch in 1, 8:
        inputs = (torch.randn(200, batch, 256),)
        nodes = onnx.load(onnx_export.export(model, inputs, {})[0]).graph.node
        assert any(node.op_type == "LSTM" for node in nodes), "ONNX Runtime has an unrolled LSTM"
        names = "graft", "onnxruntime", "eager"
        runs = {name: contenders.CONTENDERS[name](model, inputs, {}) for name in names}
        report(f"LSTM, batch {batch}", runs, rounds)
    for length in 20, 2000:
        start = time.perf_counter()
        graft.compile(model, (torch.randn(length, 1, 256),), fallback=False)
        print(f"LSTM, length {length}: compiles in {time.perf_counter() - start:.1f} s")


def make_experts(implementation):
    torch.manual_seed(0)
    config = hf.MixtralConfig(
        hidden_size=1024, intermediate_size=768, num_local_experts=32, num_experts_per_tok=2
    )
    config._experts_implementation = implementation
    layer = MixtralSparseMoeBlock(config).eval()
    for weight in layer.parameters():
        weight.normal_(0, weight.shape[-1] ** -0.5)
    return layer


def time_experts(rounds):
    """A call takes 16 tokens one by one, so that their experts are not in the cache."""
    layers = {name: make_experts(name) for name in ("grouped_mm", "batched_mm", "eager")}
    tokens = torch.randn(16, 1, 1, 1024)
    layers = {"graft": graft.compile(layers["grouped_mm"], (tokens[0],), fallback=False)} | layers
    runs = {name: lambda x=x: torch.cat([*map(x, tokens)]) for name, x in layers.items()}
    report("2 of 32 experts, 16 tokens", runs, rounds)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(prog="./dev bench layers", description=__doc__)
    parser.add_argument("--only", choices=["lstm", "experts"])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name, measure in {"lstm": time_lstm, "experts": time_experts}.items():
        if options.only in (None, name):
            torch.manual_seed(0)
            measure(options.rounds)


if __name__ == "__main__":
    main()
