"""Shows on a terminal that a long compilation advances."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_QUIET_SECONDS = 2.0
_CLEAR = "\r\033[K"


@contextlib.contextmanager
def showing(activity: str) -> Iterator[None]:
    """Count the seconds of an activity that takes long, on a line that is cleared at its end."""
    stream = sys.stderr
    if not (hasattr(stream, "isatty") and stream.isatty()):
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def tick() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        while not done.is_set():
            seconds = time.monotonic() - start
            print(f"{_CLEAR}graft: {activity}, {seconds:.0f} s", end="", file=stream, flush=True)
            done.wait(1)
        print(_CLEAR, end="", file=stream, flush=True)

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
