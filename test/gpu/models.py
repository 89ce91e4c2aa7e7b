"""Checks one model against eager PyTorch, and times it beside its peers."""

import copy

import catalog
import timing
import torch
from contenders import CONTENDERS
from torch.utils._pytree import tree_map_only

import graft

TOLERANCE = 1e-4
ROUNDS, TURN_SECONDS, TURN_CALLS = 5, 0.03, 4


def measure_error(run, exact):
    """The later calls replay a graph. An error that is NaN counts as the greatest."""
    errors = [(run().double() - exact).abs().max() / exact.abs().max() for _ in range(3)]
    return float(torch.stack(errors).max())


def convert(inputs, function):
    return tree_map_only(torch.Tensor, function, inputs)


def build(name, batch, target):
    """Only the zoo's models have batches and tiny forms."""
    device = "cuda" if target == "cuda" else "cpu"
    if name in catalog.ZOO:
        with torch.device(device):
            model, *inputs = catalog.ZOO[name](batch=batch, tiny=target != "cuda")
        return model, inputs
    model, *inputs = catalog.MODELS[name]()
    return model.to(device), convert(inputs, lambda x: x.to(device))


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
def check_and_time(channel, name, dtype, batch, options):
    """Errors are against eager in float32."""
    torch.backends.cudnn.allow_tf32 = False
    try:
        model, inputs = build(name, batch, options.target)
    except ModuleNotFoundError as error:
        channel.note(skipped=f"it needs the package {error.name}")
        return
    exact = CONTENDERS["eager"](copy.deepcopy(model), *inputs)()
    dtype = getattr(torch, dtype)
    model = model.to(dtype)
    inputs = convert(inputs, lambda x: x.to(dtype) if x.is_floating_point() else x)

    may_fall_back = getattr(model, "may_fall_back", False)
    program = graft.compile(model, *inputs, target=options.target, fallback=may_fall_back)
    runs, errors = {}, {}

    def add(contender, run):
        errors[contender] = measure_error(run, exact)
        runs[contender] = run
        channel.note(**{f"{contender}_error": errors[contender]})

    add("eager", CONTENDERS["eager"](model, *inputs))
    add("graft", CONTENDERS["eager"](program, *inputs))
    with timing.without_overlap():
        serial = program.clone()
        add(timing.SERIAL, CONTENDERS["eager"](serial, *inputs))
    program.check()
    serial.check()
    channel.note(launches=len(program.explain().launches))
    if not all(errors[x] <= max(TOLERANCE, 2 * errors["eager"]) for x in ("graft", timing.SERIAL)):
        channel.note(problem="it differs from eager")

    for peer in options.peers:
        with timing.trying(channel, peer):
            add(peer, CONTENDERS[peer](copy.deepcopy(model), *inputs))
    channel.note(inductor_skips=timing.count_inductor_skips())
    channel.take_machine()
    if options.is_timed:
        times = timing.measure(runs, ROUNDS, TURN_SECONDS, TURN_CALLS)
        channel.note(**{f"{contender}_ms": 1e3 * each for contender, each in times.items()})
        if options.profile:
            channel.note(kernels={x: profile(run) for x, run in runs.items() if x != "eager"})
