"""Keeps bytes in Graft's cache folder, by the rules that `graft-compile` has for its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from pathlib import Path

from graft._support import _files
from graft._support._errors import GraftError

_DEFAULT_MEGABYTES = 1024
# Eviction touches only the files that have it.
_PREFIX = "entry-"


def get_max_bytes() -> int:
    """`graft-compile` is the one to warn of a value that is no number."""
    given = os.environ.get("GRAFT_CACHE_MB", "").strip()
    return (int(given) if given.isdecimal() else _DEFAULT_MEGABYTES) << 20


def find_folder(name: str) -> Path | None:
    """Return a subfolder of the cache, unless the cache is off or others can write there."""
    if not get_max_bytes():
        return None
    try:
        caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        folder = Path(os.environ.get("GRAFT_CACHE") or Path(caches, "graft"), name)
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError):
        return None
    is_shared = status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return None if is_shared else folder


def _evict(folder: Path) -> None:
    files = [(path.stat(), path) for path in folder.glob(f"{_PREFIX}*")]
    room = get_max_bytes()
    for status, path in sorted(files, key=lambda each: -each[0].st_mtime_ns):
        room -= status.st_size
        if room < 0:
            path.unlink(missing_ok=True)


class Entry:
    """The file for one key. It holds a digest of its name and its contents, then the contents."""

    def __init__(self, folder: Path, key: str) -> None:
        self._path = folder / (_PREFIX + hashlib.sha256(ascii(key).encode()).hexdigest())

    def _seal(self, contents: bytes) -> bytes:
        return hashlib.sha256(self._path.name.encode() + contents).hexdigest().encode()

    def read(self) -> bytes | None:
        """Return what was written, unless that is missing or damaged."""
        try:
            seal, _, contents = self._path.read_bytes().partition(b"\n")
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(self._path)
        return contents if seal == self._seal(contents) else None

    def write(self, contents: bytes) -> None:
        """Replace the contents if the disk allows, and evict the entries used longest ago."""
        sealed = self._seal(contents) + b"\n" + contents
        with contextlib.suppress(GraftError, OSError):
            _files.replace(self._path, lambda file: file.write_bytes(sealed))
            _evict(self._path.parent)
