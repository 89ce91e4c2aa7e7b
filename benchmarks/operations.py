"""Times single operations beside eager PyTorch, to find those that a whole model would hide."""

import argparse
import statistics
import sys

import contenders
import torch
import turns
from workloads import WORKLOADS

import graft


def check(result, expected):
    is_float = expected.is_floating_point()
    share = max(1e-4, 4 * torch.finfo(expected.dtype).eps) if is_float else 0
    torch.testing.assert_close(result, expected, rtol=0, atol=share * expected.abs().max().item())


def compare(name, build):
    """Print the operation's line, and return Graft's speed over eager's."""
    torch.manual_seed(0)
    model, *inputs = build()
    if isinstance(model, torch.nn.Module):
        model.eval()
    program = graft.compile(model, inputs)
    ours, theirs = (contenders.eager(each, inputs, {}) for each in (program, model))
    check(ours(), theirs())
    times = turns.take_turns({"graft": ours, "eager": theirs}, rounds=5, seconds=0.02)
    speedup = turns.compute_speedup(times["graft"], times["eager"])
    columns = "".join(f"{1e3 * statistics.median(each):10.3f}" for each in times.values())
    print(f"{name:40}{columns}{speedup:10.2f}{turns.describe_fallbacks(program)}", flush=True)
    return speedup


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(prog="./dev bench operations", description=__doc__)
    parser.add_argument("words", nargs="*", help="run those with one of these in their name")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    chosen = {
        f"{family}: {name}": build
        for family, members in WORKLOADS.items()
        for name, build in members.items()
        if any(word in f"{family}: {name}" for word in options.words or [""])
    }
    if not chosen:
        parser.error(f"no operation has such a name; the families are {', '.join(WORKLOADS)}")
    torch.set_num_threads(options.threads)

    print(f"{'':40}{'graft ms':>10}{'eager ms':>10}{'speedup':>10}")
    speedups = {}
    for name, build in chosen.items():
        try:
            speedups[name] = compare(name, build)
        except (AssertionError, RuntimeError) as error:
            print(f"{name:40}  failed: {error}", flush=True)
    if len(speedups) > 1:
        mean, slowest = (
            statistics.geometric_mean(speedups.values()),
            min(speedups, key=speedups.get),
        )
        print(f"{mean:.2f} as a geometric mean, {speedups[slowest]:.2f} at worst ({slowest})")
    return len(speedups) < len(chosen)


if __name__ == "__main__":
    sys.exit(main())
