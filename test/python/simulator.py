"""What the CUDA simulator counts."""

import contextlib
import ctypes
import json
from types import SimpleNamespace

from graft._support import _native_files


@contextlib.contextmanager
def counting():
    """Give an object that, after the block, has the counts of this thread's work in it."""
    library = ctypes.CDLL(str(_native_files.find("lib/libGraftSimulator.so")))
    library.graftSimulatorStopCounting.restype = ctypes.c_char_p
    counts = SimpleNamespace()
    library.graftSimulatorStartCounting()
    try:
        yield counts
    finally:
        text = library.graftSimulatorStopCounting()
        vars(counts).update(vars(json.loads(text, object_hook=lambda x: SimpleNamespace(**x))))


def count_step(generate):
    """Return the kernels and the graphs that `generate(tokens)` launches for one more token."""
    totals = []
    for tokens in 3, 2, 2, 3:
        with counting() as counts:
            generate(tokens)
        totals.append((sum(each.launches for each in counts.kernels), counts.graph_launches))
    return tuple(more - fewer for fewer, more in zip(*totals[2:], strict=True))
