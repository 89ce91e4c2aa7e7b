"""Graft shares a process: with signals, forks, threads and other programs."""

import ctypes
import gc
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from agreement import assert_agrees, on
from delegation import Recording
from simulator import counting
from torch import nn
from torch.export import Dim

import graft
from graft._runtime import _callbacks


@pytest.fixture
def interrupt_soon():
    """Sends what acts as Ctrl-C once the process has worked a little more."""
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda: signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


class Long(nn.Module):
    """It counts the calls that reach its end."""

    def __init__(self):
        super().__init__()
        self.register_buffer("ends", torch.zeros(()))

    def forward(self, x, weight):
        for _ in range(60):
            x = (x @ weight).tanh()
        self.ends += 1 + 0 * x.sum()
        return x


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupt_stops_a_call_before_its_end(threads, interrupt_soon):
    model, x, weight = Long(), torch.randn(3, 512), torch.randn(512, 512) / 30
    program = graft.compile(model, (x, weight), dynamic_shapes=({0: Dim("rows")}, None))
    many, before = torch.randn(40_000, 512), torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with pytest.raises(KeyboardInterrupt):
            interrupt_soon()
            program(many, weight)
    finally:
        torch.set_num_threads(before)
    assert program.state_dict()["ends"] == 0
    assert_agrees(program, model, x, weight)


def test_an_interrupt_stops_a_loop_that_never_ends(interrupt_soon):
    def count(x):
        return torch.while_loop(lambda x: x != 3, lambda x: (x + 1,), (x,))[0]

    program = graft.compile(count, (torch.zeros(()),), fallback=False)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        program(torch.tensor(0.5))
    assert program(torch.zeros(())) == 3


def test_an_interrupt_stops_a_loop_that_carries_an_integer(interrupt_soon):
    def count(x):
        return torch.while_loop(lambda n, y: y != 3, lambda n, y: (n + 1, y + 1), (0, x))[0]

    program = graft.compile(count, (torch.zeros(()),), fallback=False)
    with pytest.raises(KeyboardInterrupt):
        interrupt_soon()
        program(torch.tensor(0.5))
    assert program(torch.zeros(())) == 3


def test_a_signal_that_is_pending_as_a_callback_starts():
    kind = ctypes.CFUNCTYPE(ctypes.c_int)
    callback = kind(_callbacks.guard(lambda: 0, 7))
    # No Python runs between the two steps, as none does in the runtime.
    steps = map(type(callback).__call__, [kind(("PyErr_SetInterrupt", ctypes.pythonapi)), callback])
    statuses = []
    with pytest.raises(KeyboardInterrupt):
        _callbacks.call(lambda: statuses.extend(steps))
    assert statuses[1] == 7


class Waiting(Recording):
    """Its first call waits to be let go."""

    def prepare(self, region):
        self.entered, self.released = threading.Event(), threading.Event()

        def run(*inputs):
            if not self.entered.is_set():
                self.entered.set()
                self.released.wait()
            return region(*inputs)

        return run


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_during_another_threads_call():
    def model(x):
        return (x.sin() @ x).cos() @ x

    delegate, x = Waiting("cos"), torch.randn(4, 4)
    program = graft.compile(model, (x,), delegates=[delegate])
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(program, x)
        delegate.entered.wait()
        if not (child := os.fork()):
            signal.alarm(20)
            try:
                torch.set_num_threads(1)
                os._exit(0 if torch.allclose(program(x * 2), model(x * 2), atol=1e-4) else 1)
            finally:
                os._exit(2)
        delegate.released.set()
        torch.testing.assert_close(other.result(), model(x))
    assert os.waitpid(child, 0)[1] == 0


def test_threads_trace_at_once():
    together = threading.Barrier(3)

    def build(width):
        model, x = nn.Sequential(nn.Linear(width, 3), nn.Tanh()), torch.ones(2, width)
        together.wait()
        compiled = (
            graft.compile(model, (x,)) if width > 4 else torch.compile(model, backend="graft")
        )
        return compiled(x), model, x

    with ThreadPoolExecutor(3) as pool:
        for actual, model, x in list(pool.map(build, [4, 5, 6])):
            torch.testing.assert_close(actual, model(x))


def get_resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def compile_wide(target):
    """The program has 16 KiB of scratch memory for each row."""
    model = nn.Sequential(nn.Linear(4, 4096), nn.Tanh(), nn.Linear(4096, 4)).requires_grad_(False)
    graph = graft.trace(model, (torch.ones(64, 4),), dynamic_shapes=({0: Dim("rows")},))
    return model, graft.compile(graph, target=target, delegates=[])


def test_programs_share_scratch_memory_which_goes_with_the_one_that_needs_it():
    pairs, rows, size = [compile_wide("cpu") for _ in range(4)], 5000, 5000 << 14
    before = get_resident_bytes()
    for number in range(4):
        pairs[number][1](torch.ones(rows + number, 4))
    assert 0.8 * size < get_resident_bytes() - before < 1.5 * size
    del pairs[1:]
    assert get_resident_bytes() - before < 0.5 * size
    assert_agrees(pairs[0][1], pairs[0][0], torch.randn(9, 4))


def test_programs_take_turns_with_scratch_memory_on_a_gpu(gpu):
    pairs = [compile_wide(gpu) for _ in range(3)]
    with counting() as counts:
        for rows in 2, 3, 3, 3, 5, 2:
            for number in range(len(pairs)):
                assert_agrees(pairs[number][1], pairs[number][0], torch.randn(rows + number, 4))
            if rows == 5:
                del pairs[-1]
                gc.collect()
    assert counts.frees_in_use == 0


def test_threads_do_not_share_scratch_memory(target):
    def serve(pair):
        for rows in range(2, 6 if target == "cuda-sim" else 200):
            x = torch.randn(rows, 4)
            actual = pair[1](on(target, x)).cpu()
            torch.testing.assert_close(actual, pair[0](x), rtol=1e-4, atol=1e-4)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, [compile_wide(target) for _ in range(3)]))
