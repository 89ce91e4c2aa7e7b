"""Times a reference model under Graft and its peers.

Each contender has a process of its own, so that thread pools do not meet. They take turns, so
that a drift of the machine's speed reaches all alike, and every output is checked against eager's.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
import time
import warnings
from pathlib import Path

import torch
from contenders import CONTENDERS
from torch.utils._pytree import tree_map_only

sys.path.insert(0, str(Path(__file__).parents[1] / "reference"))

TOLERANCE = 1e-4
# Longer than an idle thread pool spins.
PAUSE_SECONDS = 0.25
TURN_SECONDS = 0.4


@torch.no_grad()
def serve(name, options, pipe):
    from zoo import ZOO

    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    model, *inputs = ZOO[options.model](batch=options.batch)
    inputs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(options.device), inputs)
    start = time.perf_counter()
    run = CONTENDERS[name](model.to(options.device), *inputs)
    pipe.send((run().cpu().numpy(), time.perf_counter() - start))
    wait = torch.cuda.synchronize if options.device == "cuda" else lambda: None
    while pipe.recv():
        times = []
        while sum(times) < TURN_SECONDS or len(times) < 5:
            start = time.perf_counter()
            run()
            wait()
            times.append(time.perf_counter() - start)
        pipe.send(times[2:])


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="minilm", help="a name in test/reference/zoo.py")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, help="eager always runs")
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    return parser.parse_args()


def main():
    options = parse_arguments()
    usable = [name for name in CONTENDERS if (name, options.device) != ("onnxruntime", "cuda")]
    context = multiprocessing.get_context("spawn")
    processes, pipes, figures, expected = [], {}, {}, None
    for name in dict.fromkeys(["eager", *(options.only or usable)]):
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=serve, args=(name, options, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
        output, seconds = pipes[name].recv()
        expected = output if expected is None else expected
        error = float(abs(output - expected).max() / abs(expected).max())
        if not error <= TOLERANCE:
            sys.exit(f"{name} differs from eager by {error:.1e} of the largest value")
        figures[name] = {"error": error, "first_result_s": seconds}

    times = {name: [] for name in pipes}
    for _ in range(options.rounds):
        for name, pipe in pipes.items():
            time.sleep(PAUSE_SECONDS)
            pipe.send(True)
            times[name] += pipe.recv()
    for name, pipe in pipes.items():
        pipe.send(False)
        figures[name]["median_ms"] = 1e3 * statistics.median(times[name])
        figures[name]["best_ms"] = 1e3 * min(times[name])
    for process in processes:
        process.join()

    where = (
        torch.cuda.get_device_name() if options.device == "cuda" else f"{options.threads} threads"
    )
    print(f"{options.model}, batch {options.batch}, float32, {where}")
    print(f"{'':14} {'median ms':>10} {'best ms':>9} {'/ graft':>8} {'error':>8} {'first s':>8}")
    base = figures.get("graft", figures["eager"])["median_ms"]
    for name, row in figures.items():
        print(
            f"{name:14} {row['median_ms']:10.3f} {row['best_ms']:9.3f} "
            f"{row['median_ms'] / base:8.2f} {row['error']:8.1e} {row['first_result_s']:8.1f}"
        )
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
