"""Prints Graft's speed over ONNX Runtime, OpenVINO and eager PyTorch, a line for each model.

All run in one process, which is quicker than the whole benchmark and a little less exact.
"""

import argparse
import logging
import os
import statistics
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "reference"))

import catalog
import contenders
import latency
import torch
import turns

import graft
from graft._compiler import _driver

PEERS = ["onnxruntime", "openvino", "eager"]
INT8_PEER = "onnxruntime-int8"


def compile_timed(example, scheme):
    """Return the program, and the seconds from its IR to its artifact."""
    compile_ir, seconds = _driver.compile_ir, []

    def timed(*arguments):
        start = time.perf_counter()
        artifact = compile_ir(*arguments)
        seconds.append(time.perf_counter() - start)
        return artifact

    with (
        mock.patch.object(_driver, "compile_ir", timed),
        mock.patch.dict(os.environ, GRAFT_CACHE_MB="0"),
    ):
        return graft.compile(*example, quantize=scheme and {"**": scheme}), sum(seconds)


def compare(name, options):
    """Print the model's line, and return Graft's speed over the fastest peer."""
    case = latency.Case(name)
    example = case.build()
    program, seconds = compile_timed(example, options.quantize)
    contender = f"graft-{options.quantize}" if options.quantize else "graft"
    runs = {contender: contenders.eager(program, *example[1:])}
    runs |= {peer: contenders.CONTENDERS[peer](*example) for peer in options.peers}
    if options.tune:
        runs["graft-tuned"] = contenders.graft(*example, tune=options.tune)
    expected = contenders.eager(*example)().numpy()
    for each, run in runs.items():
        latency.check(case, each, run().numpy(), expected)
    times = turns.take_turns(runs, options.rounds, 0.15, latency.PAUSE_SECONDS)
    own = times.pop(contender)
    speedups = {other: turns.compute_speedup(own, theirs) for other, theirs in times.items()}
    figures = [1e3 * statistics.median(own), *speedups.values(), seconds]
    columns = "".join(f"{figure:17.2f}" for figure in figures)
    print(f"{name:22}{columns}{turns.describe_fallbacks(program)}", flush=True)
    return min(speedups[peer] for peer in options.peers)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(prog="./dev bench quick", description=__doc__)
    catalog.add_arguments(parser)
    parser.add_argument("--peers", nargs="+", choices=[*PEERS, INT8_PEER])
    variant = parser.add_mutually_exclusive_group()
    variant.add_argument(
        "--tune", type=float, metavar="SECONDS", help="also compare with a program tuned so long"
    )
    variant.add_argument(
        "--quantize",
        choices=["int8", "w8a8", "int4"],
        help="quantize every module; the peer is then ONNX Runtime's dynamic int8",
    )
    parser.add_argument(
        "--wanted", type=float, default=0, metavar="RATIO", help="fail below this over any peer"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    options.peers = options.peers or ([INT8_PEER] if options.quantize else PEERS)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    torch.set_num_threads(options.threads)

    headings = ["graft ms", *options.peers, *["tuned"] * bool(options.tune), "compile s"]
    print(" " * 22 + "".join(f"{heading:>17}" for heading in headings))
    speedups, failed = [], False
    for name in catalog.get_chosen(options):
        try:
            speedups.append(compare(name, options))
        except RuntimeError as error:
            print(f"{name:22}  failed: {error}", flush=True)
            failed = True
    if len(speedups) > 1:
        mean = statistics.geometric_mean(speedups)
        print(
            f"Over the fastest peer: {mean:.2f} as a geometric mean, {min(speedups):.2f} at worst"
        )
    return failed or any(each < options.wanted for each in speedups)


if __name__ == "__main__":
    sys.exit(main())
