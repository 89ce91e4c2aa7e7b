"""Whether this thread's calls are being recorded as a CUDA graph, and are not run."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any

from graft._support._errors import GraftError


class NotRecordableError(GraftError):
    """A call needs the host for more than launching its kernels."""


@dataclasses.dataclass
class Capture:
    """The stream that takes the calls, and the instances and tensors that the graph refers to."""

    stream: int
    kept: list[Any]


class _Thread(threading.local):
    capture: Capture | None = None


thread = _Thread()
