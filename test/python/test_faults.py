"""Threads, long use, interruptions and full disks leave nothing broken."""

import contextlib
import copy
import multiprocessing
import os
import resource
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from agreement import assert_agrees, check, on
from torch import nn
from torch.export import Dim

import graft
from graft._support import _native_files

THREADS = 8


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, step):
        return self.total.add_(step) * 1


def in_threads(work):
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, range(THREADS)))


def test_threads_on_one_stateless_program(target):
    model = nn.Sequential(nn.Linear(32, 48), nn.GELU(), nn.Linear(48, 5))
    program = graft.compile(
        model, (torch.ones(4, 32),), dynamic_shapes=({0: Dim("rows")},), target=target
    )

    def work(thread):
        for _ in range(10):
            assert_agrees(program, model, torch.randn(1 + 9 * thread, 32))

    in_threads(work)


def test_threads_with_state_of_their_own(target, tmp_path):
    graft.compile(Total(), (torch.ones(3),), target=target).save(tmp_path / "m.graft")

    def work(thread):
        program = graft.load(tmp_path / "m.graft", weights=Total())
        step = on(target, torch.full((3,), float(thread)))
        return [program(step)[0].item() for _ in range(50)]

    assert in_threads(work) == [[each * n for n in range(1, 51)] for each in range(THREADS)]


def test_calls_on_one_stateful_program_take_turns(target):
    program, step = (
        graft.compile(Total(), (torch.ones(3),), target=target),
        on(target, torch.ones(3)),
    )
    seen = in_threads(lambda _: [program(step)[0].item() for _ in range(100)])
    assert sorted(value for values in seen for value in values) == list(range(1, 801))


def test_a_forked_child_runs_on_one_thread():
    model, x = nn.Linear(256, 256), torch.randn(256, 256)
    program = graft.compile(model, (x,))
    expected = program(x)

    def work():
        torch.set_num_threads(1)
        assert torch.equal(program(x), expected)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def get_resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_memory_stays_flat():
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    program = graft.compile(model, (torch.ones(4, 3),), dynamic_shapes=({0: Dim("rows")},))
    inputs = [torch.ones(rows, 3) for rows in (2, 5, 9)]
    for number in range(101_000):
        if number == 1000:
            before = get_resident_bytes()
        program(inputs[number % 3])
    # The smallest leak of an allocation for each call would be three times this.
    assert get_resident_bytes() - before < 1_000_000


@pytest.fixture(autouse=True)
def _interruptible():
    """A process that was started in the background ignores Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Holds the temporary files and the cache."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    return tmp_path


@pytest.mark.parametrize("fault", ["interrupt", "kill"])
def test_a_compilation_that_is_stopped(scratch, monkeypatch, fault):
    model, x = nn.Linear(8, 8), torch.ones(2, 8)
    graph, compilers = graft.trace(model, (x,)), []
    communicate = subprocess.Popen.communicate

    def stop(process, given=None, timeout=None):
        compilers.append(process)
        (next(Path(tempfile.tempdir).iterdir()) / "half.o").touch()
        if fault == "interrupt":
            signal.raise_signal(signal.SIGINT)
            time.sleep(60)
        process.kill()
        return communicate(process, given, timeout)

    with monkeypatch.context() as patch:
        patch.setattr(subprocess.Popen, "communicate", stop)
        with pytest.raises(
            KeyboardInterrupt if fault == "interrupt" else graft.GraftError
        ) as raised:
            graft.compile(graph)
    assert compilers[0].wait() == -signal.SIGKILL
    left = [path.suffix for path in (scratch / "tmp").iterdir()]
    assert left == ([".mlir"] if fault == "kill" else [])
    assert fault == "interrupt" or "To repeat that" in str(raised.value)
    assert_agrees(graft.compile(graph), model, x)


def test_an_interrupt_while_tracing():
    class Interrupted(nn.Linear):
        def forward(self, x):
            signal.raise_signal(signal.SIGINT)
            return super().forward(x)

    model, x = Interrupted(3, 3), torch.ones(3)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(KeyboardInterrupt):
        graft.compile(model, (x,))
    torch.testing.assert_close(model.state_dict(), before)
    check(nn.Linear(3, 3), x, target="cpu")


@contextlib.contextmanager
def room_for(size):
    """A write past this size fails, as on a full disk, here and in child processes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_saving_on_a_full_disk_keeps_the_old_file(tmp_path):
    program = graft.compile(nn.Linear(8, 8), (torch.ones(2, 8),))
    (tmp_path / "m.graft").write_text("old")
    with pytest.raises(graft.GraftError, match="cannot write"), room_for(100):
        program.save(tmp_path / "m.graft")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.graft": "old"}


@pytest.mark.parametrize("room", [100, 100_000])
def test_compiling_on_a_full_disk(scratch, room):
    """The first fails in the linker's files, and the second in the cache and the result."""
    table = torch.randn(100_000)
    ir = str(graft.trace(lambda x: x + table, (table.clone(),)))
    (scratch / "m.graft").write_text("old")
    command = [_native_files.find("bin/graft-compile"), "-o", scratch / "m.graft"]
    environment = os.environ | {"TMPDIR": tempfile.tempdir}
    with room_for(room):
        done = subprocess.run(command, input=ir, capture_output=True, text=True, env=environment)
    assert (done.returncode, "File too large" in done.stderr) == (1, True), done.stderr
    files = {path.name: path.read_text() for path in scratch.rglob("*") if path.is_file()}
    assert files | {"llvmcache.timestamp": ""} == {"m.graft": "old", "llvmcache.timestamp": ""}


def test_saving_follows_a_link_and_spares_what_is_no_file(tmp_path):
    program = graft.compile(torch.neg, (torch.ones(2),))
    (tmp_path / "latest").symlink_to("m.graft")
    program.save(tmp_path / "latest")
    (tmp_path / "m.graft").chmod(0o600)
    program.save(tmp_path / "latest")
    assert (tmp_path / "latest").is_symlink()
    assert (tmp_path / "m.graft").stat().st_mode & 0o777 == 0o600
    assert graft.load(tmp_path / "m.graft")(torch.ones(2)).tolist() == [-1, -1]
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path / "pipe", tmp_path, tmp_path / "none" / "m.graft", tmp_path / ("m" * 999):
        with pytest.raises(graft.GraftError, match="cannot write"):
            program.save(path)
