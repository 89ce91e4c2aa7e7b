"""Writes a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from graft._support._errors import GraftError


def replace(path: str | os.PathLike[str], write: Callable[[Path], object]) -> None:
    """Have `write` fill a new file, which then takes the place of `path` or of what it links to."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise GraftError(f"cannot write '{path}': it is no regular file")
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            write(partial)
            with partial.open("rb") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise GraftError(f"cannot write '{path}': {error.strerror}") from error
