"""Times SmolLM2-135M with a long cache beside llama.cpp, and fails unless Graft is fast enough.

LLAMA_LIB names a libllama.so that was built for this processor. Without it, one is built once.
"""

import argparse
import functools
import statistics
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "reference"))

import ceilings
import latency
import llama
import torch
import turns
from zoo import ZOO, StaticCacheDecoder

import graft

SLOTS, FEW_SLOTS, CHUNK = 4096, 256, 512


class Scheme(NamedTuple):
    # llama.cpp's type for the matrices.
    peer: str
    bytes_per_weight: float
    wanted: float


class Phase(NamedTuple):
    start: int
    length: int


# In float32 both are near the memory's ceiling.
SCHEMES = {
    "float32": Scheme("F32", 4, 1.0),
    "int8": Scheme("Q8_0", 1, 1.25),
    "w8a8": Scheme("Q8_0", 1, 1.25),
    "int4": Scheme("Q4_0", 4.5 / 8, 1.25),
}
EARLY = Phase(128, 1)
PHASES = {"decode at 128": EARLY, "decode at 3000": Phase(3000, 1), "prefill 512": Phase(0, CHUNK)}


class NextToken(StaticCacheDecoder):
    """Gives the logits of the last token alone, which are all that llama.cpp computes."""

    def forward(self, ids, positions):
        for layer in self.cache_layers:
            layer.cumulative_length.copy_(positions[0])
        return self.model(ids, past_key_values=self.static_cache, logits_to_keep=1).logits


class Comparison:
    """One model and one text, which every contender reads at the same positions."""

    def __init__(self, options):
        self.options = options
        self.model = ZOO["smollm2-135m"](tiny=options.tiny).model.model
        generator = torch.Generator().manual_seed(0)
        self.text = torch.randint(self.model.config.vocab_size, (1, SLOTS), generator=generator)
        ends = torch.tensor([start + length - 1 for start, length in PHASES.values()])
        logits = self.model(self.text[:, : ends.max() + 1], logits_to_keep=ends, use_cache=False)
        self.expected = dict(zip(PHASES, logits.logits[0].numpy(), strict=True))
        long, short = (NextToken(self.model, 1, slots).eval() for slots in (SLOTS, FEW_SLOTS))
        self.graphs = {
            "decode": graft.trace(long, self.get_inputs(*EARLY)),
            "prefill": graft.trace(long, self.get_inputs(0, CHUNK)),
        }
        self.short_graph = graft.trace(short, self.get_inputs(*EARLY))

    def get_inputs(self, start, length):
        return self.text[:, start : start + length].clone(), torch.arange(start, start + length)

    def compile(self, scheme):
        """Return a program for each size of cache, which has read the text."""
        options = {"fallback": False, "quantize": None if scheme == "float32" else {"**": scheme}}
        long, short = (graft.compile(each, **options) for each in (self.graphs, self.short_graph))
        for start in range(0, max(phase.start for phase in PHASES.values()), CHUNK):
            long["prefill"](*self.get_inputs(start, CHUNK))
        for start in range(EARLY.start):
            short(*self.get_inputs(start, 1))
        return long, short

    def count_bytes(self, scheme, phase):
        """Return what a call must read: the weights, and the filled part of a float32 cache."""
        config, weights = self.model.config, sum(map(torch.numel, self.model.parameters()))
        per_token = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim
        return weights * SCHEMES[scheme].bytes_per_weight + 4 * per_token * phase.start

    def time(self, scheme, name, runs):
        """Check each contender's logits, and return its seconds in each round."""
        own = "graft" if scheme == "float32" else f"graft-{scheme}"
        for contender, run in runs.items():
            judged_as = llama.NAMES[SCHEMES[scheme].peer] if contender == "peer" else own
            latency.check(name, judged_as, run().numpy().ravel(), self.expected[name])
        return turns.take_turns(runs, self.options.rounds, 0.25, 2 * latency.PAUSE_SECONDS)

    def run(self, scheme):
        """Print a line for each phase, and yield the figures that fall short."""
        long, short = self.compile(scheme)
        peer = llama.Decoder(self.model, SCHEMES[scheme].peer, SLOTS)
        wanted = self.options.wanted or SCHEMES[scheme].wanted
        for name, phase in PHASES.items():
            inputs = self.get_inputs(*phase)
            peer.read(self.text[:, : phase.start], 0)
            runs = {
                "peer": functools.partial(peer.read, inputs[0], phase.start),
                "graft": functools.partial(long[name.split()[0]], *inputs),
            }
            if phase == EARLY:
                runs["short"] = functools.partial(short, *inputs)
            times = self.time(scheme, name, runs)
            rates = ceilings.measure(self.options.threads)
            speedup = turns.compute_speedup(times["graft"], times["peer"])
            figures = [1e3 * statistics.median(times[each]) for each in ("peer", "graft")]
            figures += [speedup, self.count_bytes(scheme, phase) / rates["gb_s"] / 1e6]
            figures += [rates["gb_s"], rates["gflop_s"]]
            if speedup < wanted:
                yield f"{scheme}, {name}: {speedup:.3f} times llama.cpp's speed, not {wanted}"
            if phase == EARLY:
                # These share their threads, so they can take turns faster than memory drifts.
                del runs["peer"]
                times = turns.take_turns(runs, 40 * self.options.rounds, 0)
                figures.append(cost := turns.compute_speedup(times["short"], times["graft"]))
                if cost > 1 + self.options.slots_within:
                    yield f"{scheme}, {name}: {cost:.3f} times as long as with {FEW_SLOTS} slots"
            print(f"{scheme:9}{name:15}" + "".join(f"{x:13.2f}" for x in figures), flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="./dev bench decoder", description=__doc__)
    parser.add_argument("--schemes", nargs="+", choices=SCHEMES, default=list(SCHEMES))
    parser.add_argument(
        "--wanted", type=float, metavar="RATIO", help="1.0 for float32 and 1.25 for the others"
    )
    parser.add_argument(
        "--slots-within",
        type=float,
        default=0.05,
        metavar="SHARE",
        help=f"how much longer a token may take with {SLOTS} slots than with {FEW_SLOTS}",
    )
    parser.add_argument("--tiny", action="store_true", help="two narrow layers, to try it out")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    return parser.parse_args()


@torch.no_grad()
def main():
    options = parse_arguments()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    llama.check_build()
    comparison = Comparison(options)
    headings = "llama.cpp ms", "graft ms", "speedup", "memory ms", "GB/s", "GFLOP/s"
    print(" " * 24 + "".join(f"{x:>13}" for x in (*headings, f"{SLOTS} / {FEW_SLOTS}")))
    shortfalls = [line for scheme in options.schemes for line in comparison.run(scheme)]
    for line in shortfalls:
        print(f"Too slow: {line}")
    return bool(shortfalls)


if __name__ == "__main__":
    sys.exit(main())
