"""Switches PyTorch's modes, for tracing and for running what was traced."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import fx
from torch._dispatch.python import enable_python_dispatcher


@contextlib.contextmanager
def tracing() -> Iterator[None]:
    """Trace alone, since PyTorch and Graft both set tracing up for the whole process.

    This keeps the operators that FX would drop for having no users. A random one advances the
    generator. In torch 2.11, linalg's checks count as pure.
    """
    from torch._dynamo.convert_frame import compile_lock
    from torch._inductor import config

    with compile_lock:
        impure = fx.node._side_effectful_functions | {torch.ops.aten._linalg_check_errors.default}
        with (
            config.patch(fallback_random=True),
            mock.patch.object(fx.node, "_side_effectful_functions", impure),
        ):
            yield


@contextlib.contextmanager
def propagating(like: torch.Tensor) -> Iterator[None]:
    """Run operators on the fake tensors of the trace that `like` belongs to."""
    mode = like.fake_mode  # type: ignore[attr-defined]
    dispatcher = enable_python_dispatcher()
    with mode, mode.shape_env.ignore_fresh_unbacked_symbols(), dispatcher, running_as_traced():
        yield


@contextlib.contextmanager
def outside_fake_mode() -> Iterator[None]:
    """Let real tensors be used while a trace is under way."""
    from torch.utils._python_dispatch import _disable_current_modes

    with _disable_current_modes():
        yield


@contextlib.contextmanager
def running_as_traced() -> Iterator[None]:
    """Run operators with no autograd and no autocast, which the trace has already applied."""
    with torch.no_grad(), torch._C._DisableAutocast():
        yield


_NO_RANGE = contextlib.nullcontext()


def naming_range(name: str) -> contextlib.AbstractContextManager[Any]:
    """Return a range for torch.profiler, which costs next to nothing while that is off."""
    is_on = torch.autograd.profiler._is_profiler_enabled
    return torch.profiler.record_function(name) if is_on else _NO_RANGE
