"""Makes one CUDA graph of calls to several programs, and reads their results."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import torch

from graft._program._program import Program
from graft._runtime import _c_api, _callbacks, _capturing, _private_api
from graft._support import _torch
from graft._support._errors import DeviceError


def _get_stream(device: torch.device) -> int | None:
    return _torch.get_stream(device) if device.type == "cuda" else None


def _close(handle: ctypes.c_void_p, _kept: list[Any]) -> None:
    _private_api.library().graftPrivateCloseRecording(handle)


class Recording:
    """Calls, with the instances and tensors that they use."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.handle = ctypes.c_void_p()
        self.kept: list[Any] = []
        weakref.finalize(self, _close, self.handle, self.kept).atexit = False

    def replay(self) -> None:
        """Queue the calls on the current stream."""
        replay = _private_api.library().graftPrivateReplay
        _c_api.check(replay(self.handle, _get_stream(self._device)))


class Recorder:
    """Serves the GPU of a program, for one thread at a time.

    A program knows nothing of replays. So `read` must follow them before another stream uses it,
    and two recordings that call the same program must not run at once.
    """

    def __init__(self, program: Program) -> None:
        self._device = program._state.device
        library, self._handle = _private_api.library(), ctypes.c_void_p()
        weakref.finalize(self, library.graftPrivateCloseRecorder, self._handle).atexit = False
        executable, ordinal = program._entry.executable, self._device.index or 0
        _c_api.check(library.graftPrivateOpenRecorder(executable.handle, ordinal, self._handle))

    def record(self, work: Callable[[], object]) -> Recording | None:
        """Take down the calls that `work` makes, which have all run before. None if that fails.

        It may do nothing else with tensors, since PyTorch's operations would run at once.
        """
        recording = Recording(self._device)

        def capture(stream: int) -> int:
            _capturing.thread.capture = _capturing.Capture(stream, recording.kept)
            work()
            return 0

        callback = _private_api.Work(_callbacks.guard(capture, 1))
        arguments = self._handle, _get_stream(self._device), callback, recording.handle
        try:
            _callbacks.call(_private_api.library().graftPrivateRecord, *arguments)
        except (_capturing.NotRecordableError, DeviceError):
            # Nothing has run. A fault of the calls themselves shows when they do.
            return None
        finally:
            _capturing.thread.capture = None
        return recording

    def read(self, tensor: torch.Tensor) -> Any:
        """Wait for the current stream, and return the elements as `tolist` does."""
        tensor = tensor.contiguous()
        copy = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
        download, stream = _private_api.library().graftPrivateDownload, _get_stream(self._device)
        _c_api.check(
            download(self._handle, stream, copy.data_ptr(), tensor.data_ptr(), copy.nbytes)
        )
        return copy.tolist()
