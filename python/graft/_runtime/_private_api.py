"""What Python needs beyond the C API, as `lib/Runtime/PrivateApi.cpp` defines them."""

from __future__ import annotations

import ctypes
import functools
import json
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_int32, c_size_t, c_void_p
from typing import Any

from graft._runtime import _c_api, _callbacks

RewriteIndex = CFUNCTYPE(c_void_p, c_void_p, c_size_t)
SameValues = CFUNCTYPE(c_int, c_size_t, c_size_t, c_int32)
Work = CFUNCTYPE(c_int, c_void_p)
Release = CFUNCTYPE(None, c_size_t)

_Reply = POINTER(c_char_p)
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "graftPrivateOpenCheckpoint": (c_int, c_char_p, RewriteIndex, POINTER(c_void_p), _Reply),
    "graftPrivateCloseCheckpoint": (None, c_void_p),
    "graftPrivateMatchWeights": (c_int, c_void_p, c_char_p, SameValues, _Reply),
    "graftPrivateListEmbedded": (c_int, c_void_p, _Reply),
    "graftPrivateListConstants": (c_int, c_void_p, _Reply),
    "graftPrivateOpenPacked": (c_int, c_void_p, c_char_p, POINTER(c_void_p)),
    "graftPrivateClosePacked": (None, c_void_p),
    "graftPrivateDescribeSizes": (c_int, c_void_p, _Reply),
    "graftPrivateReturnInputs": (c_int, c_void_p, Release),
    "graftPrivateOpenRecorder": (c_int, c_void_p, c_int32, POINTER(c_void_p)),
    "graftPrivateCloseRecorder": (None, c_void_p),
    "graftPrivateRecord": (c_int, c_void_p, c_void_p, Work, POINTER(c_void_p)),
    "graftPrivateReplay": (c_int, c_void_p, c_void_p),
    "graftPrivateCloseRecording": (None, c_void_p),
    "graftPrivateDownload": (c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
}


@functools.cache
def library() -> ctypes.CDLL:
    """Return the runtime, with these functions declared."""
    return _c_api.declare(_c_api.library(), _FUNCTIONS)


def ask(function: Any, *arguments: Any) -> Any:
    """Call a function whose last parameter is its reply, and return that."""
    reply = c_char_p()
    _callbacks.call(function, *arguments, reply)
    return json.loads(reply.value or b"")
