"""Tells the model's own frames from those of PyTorch and Graft."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

import torch

_PACKAGE = Path(__file__).parents[1]
LIBRARIES = (f"{Path(torch.__file__).parent}/", f"{_PACKAGE}/")
_ENTRY = str(_PACKAGE / "_capture" / "_flat_model.py")


def is_users(frame: FrameType) -> bool:
    """Tell whether a frame runs code that is neither PyTorch's nor Graft's."""
    return not frame.f_code.co_filename.startswith(LIBRARIES)


def get_model_frames(frame: FrameType | None = None) -> list[FrameType]:
    """Return the user's frames within the traced call, innermost first; none outside one."""
    frames: list[FrameType] = []
    for each in _walk(frame or inspect.currentframe()):
        if each.f_code.co_filename == _ENTRY:
            return frames
        frames += [each] if is_users(each) else []
    return []


def _walk(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def describe(frame: FrameType) -> str:
    """Return `file.py:line`."""
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
