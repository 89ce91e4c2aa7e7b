"""Prints a model's time when it is exported to linalg and compiled from that, over its own."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test" / "reference"))

import torch
import turns
from torch.utils._pytree import tree_leaves
from zoo import ZOO

import graft
from graft._support import _native_files


def compile_exported(graph, model):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.graft")
        command = [_native_files.find("bin/graft-compile"), "--fallback=false", f"-o={file}"]
        subprocess.run(command, input=graph.export("linalg"), text=True, check=True)
        return graft.load(file, weights=model)


def compare(name, rounds):
    model, args, kwargs = ZOO[name]()
    graph, inputs = graft.trace(model, args, kwargs), tree_leaves((args, kwargs))
    direct, imported = graft.compile(graph, fallback=False), compile_exported(graph, model)
    runs = {"direct": lambda: direct(*args, **kwargs), "linalg": lambda: imported(*inputs)}
    expected, actual = (tree_leaves(run()) for run in runs.values())
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4 * float(expected[0].abs().max()))
    times = turns.take_turns(runs, rounds, seconds=0.3)
    ratio = turns.compute_speedup(times["direct"], times["linalg"])
    medians = (f"{route} {statistics.median(each) * 1e3:.2f} ms" for route, each in times.items())
    print(f"{name}: {', '.join(medians)}, ratio {ratio:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["minilm"], metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    for name in options.models:
        compare(name, options.rounds)


if __name__ == "__main__":
    main()
