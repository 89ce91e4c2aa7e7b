"""Times one reference model under several contenders.

Each contender has a process of its own, so that thread pools do not meet. They take turns, so
that a drift of the machine's speed reaches all alike, and every output is checked against eager's.
"""

import contextlib
import dataclasses
import logging
import multiprocessing
import os
import statistics
import tempfile
import time
import warnings

import torch
from contenders import CONTENDERS, TOLERANCES

# Longer than an idle thread pool spins.
PAUSE_SECONDS = 0.1
TURN_SECONDS = 0.25
# The time to their first result is measured with nothing cached.
COLD = ("graft", "inductor")


@dataclasses.dataclass(frozen=True)
class Case:
    model: str
    # For the model's builder in the zoo.
    options: tuple[tuple[str, int], ...] = ()

    def __str__(self):
        return ", ".join([self.model, *(f"{name} {value}" for name, value in self.options)])

    def build(self):
        from catalog import MODELS

        model, args, kwargs = MODELS[self.model](**dict(self.options))
        if "cache_position" in kwargs:
            # llama.cpp can fill its cache only by reading a prompt, so all do.
            positions = torch.arange(int(kwargs["cache_position"][0]))
            model.prompt = (positions * 97).expand(len(kwargs["input_ids"]), -1)
            model(model.prompt, positions)
        return model, args, kwargs


def check(case, name, output, expected):
    """Return a contender's error as a share of the largest value, if that is small enough."""
    error = float(abs(output - expected).max() / abs(expected).max())
    if not error <= TOLERANCES[name]:
        raise RuntimeError(f"{case}: {name} is off by {error:.1e} of the largest value")
    return error


def wait_for_turn(pipe):
    with contextlib.suppress(EOFError):
        return pipe.recv()


@torch.no_grad()
def serve(case, name, threads, cache, pipe):
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if name in COLD:
        # Inductor keeps its precompiled headers in the folder for temporary files.
        os.environ.update(GRAFT_CACHE=cache, TORCHINDUCTOR_CACHE_DIR=cache, TMPDIR=cache)
        tempfile.tempdir = cache
    torch.set_num_threads(threads)
    example = case.build()
    start = time.perf_counter()
    run = CONTENDERS[name](*example)
    pipe.send((run().numpy(), time.perf_counter() - start))
    while wait_for_turn(pipe):
        times, end = [], time.perf_counter() + TURN_SECONDS
        while time.perf_counter() < end or len(times) < 3:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        pipe.send(statistics.median(times[1:]))


def measure(case, names, threads, rounds):
    """Return each contender's error, its time to a first result, and its time in each round."""
    context = multiprocessing.get_context("spawn")
    pipes, figures, expected = {}, {}, None
    with tempfile.TemporaryDirectory() as cache, contextlib.ExitStack() as running:
        for name in dict.fromkeys(["eager", *names]):
            pipes[name], theirs = context.Pipe()
            process = context.Process(target=serve, args=(case, name, threads, cache, theirs))
            process.start()
            running.callback(process.join)
            running.callback(pipes[name].close)
            theirs.close()
            output, seconds = pipes[name].recv()
            expected = output if expected is None else expected
            error = check(case, name, output, expected)
            figures[name] = {"error": error, "first_result_s": seconds, "rounds_ms": []}
        for _ in range(rounds):
            for name, pipe in pipes.items():
                time.sleep(PAUSE_SECONDS)
                pipe.send(True)
                figures[name]["rounds_ms"].append(1e3 * pipe.recv())
    for each in figures.values():
        each["median_ms"] = statistics.median(each["rounds_ms"])
    return figures
