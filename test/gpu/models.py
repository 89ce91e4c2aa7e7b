"""Checks and times the reference models, with a process for each.

They compile at the same time. Then one at a time has the GPU, and its contenders take turns.
"""

import collections
import copy
import itertools
import multiprocessing
import os
import statistics
import time
import traceback
import warnings

import torch
from contenders import CONTENDERS
from torch.utils._pytree import tree_map_only
from zoo import ZOO

import graft

TOLERANCE = 1e-4
ROUNDS, TURN_SECONDS = 5, 0.03


def measure_error(actual, exact):
    return float((actual.double() - exact).abs().max() / exact.abs().max())


def build(name, dtype, batch, options):
    """Return each contender's function, and its error against eager in float32."""
    is_real = options.target == "cuda"
    torch.backends.cudnn.allow_tf32 = False
    with torch.device("cuda" if is_real else "cpu"):
        model, *inputs = ZOO[name](batch=batch, tiny=not is_real)
    exact = CONTENDERS["eager"](copy.deepcopy(model), *inputs)()
    model = model.to(dtype)
    inputs = tree_map_only(
        torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, inputs
    )
    program = graft.compile(model, *inputs, target=options.target, fallback=False)
    runs = {
        "eager": CONTENDERS["eager"](model, *inputs),
        "graft": CONTENDERS["eager"](program, *inputs),
    }
    for peer in options.peers if options.peers is not None else ["inductor"] * is_real:
        runs[peer] = CONTENDERS[peer](copy.deepcopy(model), *inputs)
    # The later calls replay a graph.
    errors = {
        peer: max(measure_error(run(), exact) for _ in range(3)) for peer, run in runs.items()
    }
    program.check()
    figures = {f"{peer}_error": error for peer, error in errors.items()}
    figures["launches"] = len(program.explain().launches)
    # An Inductor that gave up on CUDA graphs would be no fair peer.
    figures["inductor_skips"] = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    is_right = errors["graft"] <= max(TOLERANCE, 2 * errors["eager"])
    return runs, figures, None if is_right else "it differs from eager"


def measure_times(runs):
    """A time runs from the call to the end of its work on the GPU."""
    times = collections.defaultdict(list)
    for _, (peer, run) in itertools.product(range(ROUNDS), runs.items()):
        turn = []
        while sum(turn) < TURN_SECONDS or len(turn) < 4:
            start = time.perf_counter()
            run()
            torch.cuda.synchronize()
            turn.append(time.perf_counter() - start)
        times[peer] += turn[1:]
    return {f"{peer}_ms": 1e3 * statistics.median(each) for peer, each in times.items()}


def profile(run):
    """Return the name, start and length of each kernel of a call, in microseconds."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        for _ in range(2):
            run()
            torch.cuda.synchronize()
    events = [each for each in profiler.events() if each.device_type.name == "CUDA"]
    spans = sorted(
        (each.time_range.start, each.time_range.elapsed_us(), each.name) for each in events
    )
    return [(name[:80], start, length) for start, length, name in spans[len(spans) // 2 :]]


@torch.no_grad()
def serve(name, dtype, batch, options, pipe):
    warnings.simplefilter("ignore")
    try:
        runs, figures, problem = build(name, getattr(torch, dtype), batch, options)
        pipe.send(None)
        pipe.recv()
        if options.target == "cuda":
            figures |= measure_times(runs)
            if options.profile:
                figures["kernels"] = {x: profile(run) for x, run in runs.items() if x != "eager"}
        pipe.send((problem, figures))
    except Exception:
        pipe.send((traceback.format_exc()[-1500:], {}))


def finish(pipe, deadline):
    """Return None once a process is ready to be timed, or else why it is not."""
    try:
        if pipe.poll(max(deadline - time.monotonic(), 0)):
            return pipe.recv()
    except EOFError:
        return "its process died", {}
    return "it took too long to compile", {}


def check_and_time(options, log):
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
    context = multiprocessing.get_context("spawn")
    pending = list(itertools.product(options.models or ZOO, options.dtypes, options.batches))
    at_once = options.jobs + options.jobs // 4
    for first in range(0, len(pending), at_once):
        workers = []
        for each in pending[first : first + at_once]:
            pipe, theirs = context.Pipe()
            process = context.Process(target=serve, args=(*each, options, theirs))
            process.start()
            theirs.close()
            workers.append(("{} {} batch {}".format(*each), process, pipe))
        failures = [finish(pipe, options.deadline) for _, _, pipe in workers]
        for (_, process, _), failure in zip(workers, failures, strict=True):
            if failure:
                process.kill()
        for (label, _, pipe), failure in zip(workers, failures, strict=True):
            if not failure:
                pipe.send(None)
            problem, figures = failure or finish(pipe, time.monotonic() + 60)
            log.add("zoo", label, problem, **figures)
        for _, process, _ in workers:
            process.kill()
            process.join()
