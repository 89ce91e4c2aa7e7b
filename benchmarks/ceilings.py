"""Measures the machine's arithmetic and its memory, which bound any contender."""

import ctypes
import mmap
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from graft._support import _native_files

# Far more than any cache, and no multiple of a large power of two.
BYTES = 600_000_000


def measure(threads):
    library = ctypes.CDLL(_native_files.find("lib/libGraftCeilings.so"))
    library.multiplyAndAdd.restype = library.readMemory.restype = ctypes.c_double
    memory = mmap.mmap(-1, BYTES, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    words = np.frombuffer(memory, np.uint32)
    words.fill(1)
    share, result = BYTES // threads // 64 * 64, ctypes.byref(ctypes.c_uint32())

    def compute(_thread):
        return library.multiplyAndAdd(ctypes.c_int64(20_000_000), ctypes.c_float(0.5), result)

    def read(thread):
        start = ctypes.c_void_p(words.ctypes.data + thread * share)
        return library.readMemory(start, ctypes.c_size_t(share), result)

    def get_rate(pool, work):
        start = time.perf_counter()
        return sum(pool.map(work, range(threads))) / (time.perf_counter() - start) / 1e9

    with ThreadPoolExecutor(threads) as pool:
        return {
            name: statistics.median(get_rate(pool, work) for _ in range(9))
            for name, work in (("gflop_s", compute), ("gb_s", read))
        }
