"""What the jobs that time Graft beside its peers have in common."""

import collections
import contextlib
import os
import statistics
import time

import torch

# The contender that is Graft without programmatic dependent launch.
SERIAL = "serial"


@contextlib.contextmanager
def without_overlap():
    """The instances that are made meanwhile start no kernel before the last one has ended."""
    before = os.environ.get("GRAFT_CUDA_OVERLAP", "1")
    os.environ["GRAFT_CUDA_OVERLAP"] = "0"
    try:
        yield
    finally:
        os.environ["GRAFT_CUDA_OVERLAP"] = before


@contextlib.contextmanager
def trying(channel, peer):
    """A peer that fails must not cost the figures of the rest."""
    try:
        yield
    except Exception as error:
        channel.note(**{f"{peer}_failure": " ".join(repr(error).split())[:200]})


def count_inductor_skips():
    """An Inductor that gave up on CUDA graphs would be no fair peer."""
    return torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def measure(runs, rounds, seconds, calls):
    """Return each one's median in seconds, from the call to the end of its work on the GPU.

    They take turns of at least `seconds` and `calls`. The first call of several is not counted.
    """
    times = collections.defaultdict(list)
    for _ in range(rounds):
        for name, run in runs.items():
            turn = []
            while sum(turn) < seconds or len(turn) < calls:
                start = time.perf_counter()
                run()
                if torch.cuda.is_available():
                    torch.cuda.synchronize()
                turn.append(time.perf_counter() - start)
            times[name] += turn[1:] or turn
    return {name: statistics.median(each) for name, each in times.items()}
