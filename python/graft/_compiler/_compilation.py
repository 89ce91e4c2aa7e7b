"""Takes a trace to an executable, and again if a delegate lets a region down."""

from __future__ import annotations

import dataclasses
import time
import warnings
from collections.abc import Callable, Mapping
from typing import TypeVar

import torch

from graft._compiler import _driver, _tuning
from graft._compiler._options import Options
from graft._importer._claims import Claims
from graft._importer._importer import Imported, import_traces
from graft._importer._trace import Trace
from graft._reports import _recording
from graft._runtime._executable import Executable
from graft._support import _progress, _torch
from graft._support._errors import PrepareError

T = TypeVar("T")


def _make_claims(options: Options) -> Claims:
    return Claims(options.delegates or (), owning=options.freeze)


@dataclasses.dataclass(frozen=True)
class EntryIr:
    """The IR of an entry point named "forward", and the resolved options that it is for."""

    imported: Imported
    device: torch.device
    options: Options


def import_entry(trace: Trace, options: Options) -> EntryIr:
    """Import a trace once and for all."""
    device = trace.find_device()
    options = options.resolve(device)
    with _torch.outside_fake_mode():
        imported = import_traces({"forward": trace}, {"forward": _make_claims(options)})
    return EntryIr(imported, device, options)


class Compilation:
    """The trace of each entry point or else their IR, and their current executable."""

    def __init__(self, traces: Mapping[str, Trace] | EntryIr, options: Options) -> None:
        if isinstance(traces, EntryIr):
            devices = {"forward": traces.device}
        else:
            devices = {name: trace.find_device() for name, trace in traces.items()}
        self.device = min(devices.values(), key=lambda each: each.type == "cpu")
        self._traces = traces
        self._options = options.resolve(self.device)
        self._claims = {name: _make_claims(self._options) for name in devices}
        self.executable = self._compile()

    def _import(self) -> Imported:
        if not isinstance(self._traces, EntryIr):
            with _torch.outside_fake_mode():
                return import_traces(self._traces, self._claims)
        # What a delegate has released shows only in the table of delegates.
        first, latest = _make_claims(self._options), self._claims["forward"]
        imported = self._traces.imported
        ir = imported.ir.replace("".join(first.write_table()), "".join(latest.write_table()))
        return Imported(ir, imported.opaque)

    def _compile(self) -> Executable:
        start = time.perf_counter()
        activity = "compiling and tuning" if self._options.tune else "compiling"
        with _progress.showing(activity), _torch.naming_range("graft::compile"):
            imported = self._import()
            with _tuning.selecting_gpu(self.device, self._options):
                artifact = _driver.compile_ir(imported.ir, self._options)
        executable = Executable(artifact, imported.opaque, self._options.delegates)
        _recording.announce(executable, time.perf_counter() - start)
        return executable

    def prepare(self, instantiate: Callable[[Executable], T]) -> T:
        """Call `instantiate`, compiling again without each region that fails to prepare."""
        while True:
            try:
                return instantiate(self.executable)
            except PrepareError as error:
                step = self.executable.get_entries()[error.entry].signature.steps[error.step]
                if step["delegate"] == "pytorch":
                    raise
                warnings.warn(f"{error}; Graft compiles the region instead", stacklevel=3)
                self._claims[error.entry].release(step["delegate"], step["ids"])
                self.executable = self._compile()
