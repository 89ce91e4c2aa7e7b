"""Takes a trace to an executable, and again if a delegate lets a region down."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable, Mapping
from typing import TypeVar

from graft._compiler import _driver
from graft._compiler._options import Options
from graft._importer._claims import Claims
from graft._importer._importer import import_traces
from graft._importer._trace import Trace
from graft._reports import _recording
from graft._runtime._executable import Executable
from graft._support import _progress, _torch
from graft._support._errors import PrepareError

T = TypeVar("T")


class Compilation:
    """The trace of each entry point, and their current executable."""

    def __init__(self, traces: Mapping[str, Trace], options: Options) -> None:
        devices = [trace.find_device() for trace in traces.values()]
        self.device = next((each for each in devices if each.type != "cpu"), devices[0])
        self._traces = traces
        self._options = options.resolve(self.device)
        delegates = self._options.delegates or ()
        self._claims = {name: Claims(delegates, owning=options.freeze) for name in traces}
        self.executable = self._compile()

    def _compile(self) -> Executable:
        start = time.perf_counter()
        activity = "compiling and tuning" if self._options.tune else "compiling"
        with _progress.showing(activity), _torch.naming_range("graft::compile"):
            with _torch.outside_fake_mode():
                imported = import_traces(self._traces, self._claims)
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
