"""The disk cache of compiled programs, and the progress of a long compilation."""

import io
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from agreement import check
from torch import nn

import graft
from graft._compiler import _driver
from graft._compiler._options import Options
from graft._support import _progress

X = torch.ones(2, 4)


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Turns the cache on, and gives a function that lists it. A new inode means a miss."""
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    return lambda: {path: path.stat().st_ino for path in tmp_path.glob("programs/llvmcache-*")}


def test_other_weights_hit_and_other_options_miss(entries):
    check(nn.Linear(4, 3), X, target="cpu")
    first = entries()
    check(nn.Linear(4, 3), X, target="cpu")
    assert len(first) == 1
    assert entries() == first
    check(nn.Linear(4, 5), X, target="cpu")
    check(nn.Linear(4, 3), X, target="cuda-sim")
    graft.compile(nn.Linear(4, 3), (X,), fallback=False, quantize={"**": "int8"})
    assert len(entries()) == 4


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-9], lambda x: x[:-1] + b"\xff"])
def test_a_damaged_entry_is_a_miss(entries, damage):
    check(nn.Linear(4, 3), X, target="cpu")
    (path,) = entries()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    check(nn.Linear(4, 3), X, target="cpu")
    assert path.read_bytes() == whole


def test_the_oldest_entries_make_room(entries, monkeypatch, tmp_path):
    monkeypatch.setenv("GRAFT_CACHE_MB", "1")
    (tmp_path / "programs").mkdir(0o700)
    for name, age in ("llvmcache-old", 1), ("llvmcache-new", 2), ("notes", 0):
        (tmp_path / "programs" / name).write_bytes(bytes(600_000))
        os.utime(tmp_path / "programs" / name, (age, age))
    check(nn.Linear(4, 3), X, target="cpu")
    names = {path.name for path in (tmp_path / "programs").iterdir()}
    assert "llvmcache-old" not in names
    assert {"llvmcache-new", "notes"} < names


def test_processes_that_race(entries):
    ir = str(graft.trace(nn.Linear(4, 3), (X,)))
    with ThreadPoolExecutor(6) as pool:
        artifacts = set(pool.map(lambda _: _driver.compile_ir(ir, Options()), range(12)))
    assert len(artifacts) == len(entries()) == 1


def test_a_cache_that_cannot_be_written(entries, monkeypatch, tmp_path):
    # Permissions would not stop a root user.
    (tmp_path / "programs").write_text("a file")
    check(nn.Linear(4, 3), X, target="cpu")
    monkeypatch.setenv("GRAFT_CACHE", "/proc/graft")
    check(nn.Linear(4, 3), X, target="cpu")
    assert [path.name for path in tmp_path.iterdir()] == ["programs"]


def test_a_folder_that_others_can_write_is_not_used(entries, tmp_path):
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs").chmod(0o777)
    check(nn.Linear(4, 3), X, target="cpu")
    assert not entries()


class Terminal(io.StringIO):
    written = threading.Event()

    def isatty(self):
        return True

    def flush(self):
        self.written.set()


def test_progress_shows_on_a_terminal_and_is_cleared(monkeypatch):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with _progress.showing("tracing"):
        terminal.written.wait()
    assert "graft: tracing, " in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\033[K")


def test_progress_stays_out_of_a_log(monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    check(nn.Linear(4, 3), X, target="cpu")
    assert capsys.readouterr().err == ""
