"""Carries exceptions, Ctrl-C among them, from the runtime's callbacks to its caller."""

from __future__ import annotations

import dis
import threading
from collections.abc import Callable
from types import CodeType
from typing import Any

from graft._runtime import _c_api

# The argument of a RESUME after `yield from`, the one kind that runs no signal handler.
_QUIET_RESUME = 2


def _without_entry_handlers(code: CodeType) -> CodeType:
    """Python runs signal handlers as it enters a function, where no `try` can catch their errors.

    ctypes would print such an error and return garbage, so this leaves them to the first call.
    """
    resume = next(each for each in dis.get_instructions(code) if each.opname == "RESUME")
    instructions = bytearray(code.co_code)
    instructions[resume.offset + 1] = _QUIET_RESUME
    return code.replace(co_code=bytes(instructions))


def guard(function: Callable[..., Any], failed: Any) -> Callable[..., Any]:
    """Return a callback that gives `failed` for an exception, which `check` then raises."""

    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except BaseException as error:
            _thread.failure = error
            return failed

    call.__code__ = _without_entry_handlers(call.__code__)
    return call


# Calling any Python function runs the handlers of the signals that have come.
_HANDLE_SIGNALS = _c_api.InterruptCheck(guard(lambda _user: 0, 1))


class _Thread(threading.local):
    failure: BaseException | None = None
    is_ready = False


_thread = _Thread()


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Call a function of the runtime's that may call back, and raise what went wrong."""
    if not _thread.is_ready:
        if threading.current_thread() is threading.main_thread():
            _c_api.library().graftSetInterruptCheck(_HANDLE_SIGNALS, None)
        _thread.is_ready = True
    try:
        status = function(*arguments)
    finally:
        failure, _thread.failure = _thread.failure, None
    if failure is not None:
        raise failure
    _c_api.check(status)
