"""Names the folders in which the benchmarks keep what is slow to make."""

import functools
import tempfile
from pathlib import Path

from graft._support import _cache


@functools.cache
def _get_spare():
    return tempfile.TemporaryDirectory(prefix="graft-")


def get_folder(name):
    """Where Graft's cache is off or unsafe, the folder lasts as long as this process."""
    return _cache.find_folder(name) or Path(_get_spare().name, name)
