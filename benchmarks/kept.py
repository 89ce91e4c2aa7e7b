"""Names the folders in which the benchmarks keep what is slow to make."""

import os
from pathlib import Path


def get_folder(name):
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("GRAFT_CACHE") or caches / "graft") / name
