"""Locks that a forked process can take."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


class Turn:
    """Holds a lock that is replaced after a fork, since the thread that had it is gone there."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]] = threading.Lock) -> None:
        self._make = make
        self.renew()
        _turns.add(self)

    def renew(self) -> None:
        """Take a new lock."""
        self.lock = self._make()


def _renew_all() -> None:
    for turn in _turns:
        turn.renew()


_turns: weakref.WeakSet[Turn] = weakref.WeakSet()
os.register_at_fork(after_in_child=_renew_all)
