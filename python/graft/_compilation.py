"""Takes a trace to an executable, and again if a delegate lets a region down."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TypeVar

from graft import _compiler, _torch
from graft._claims import Claims
from graft._errors import PrepareError
from graft._executable import Executable
from graft._importer import import_trace
from graft._options import Options
from graft._trace import Trace

T = TypeVar("T")


class Compilation:
    """A trace and its current executable."""

    def __init__(self, trace: Trace, options: Options) -> None:
        self.device = trace.find_device()
        self._trace = trace
        self._options = options.resolve(self.device)
        self._claims = Claims(options.delegates, owning=options.freeze)
        self.executable = self._compile()

    def _compile(self) -> Executable:
        with _torch.outside_fake_mode():
            imported = import_trace(self._trace, self._claims)
        artifact = _compiler.compile_ir(imported.ir, self._options)
        return Executable(artifact, imported.opaque, self._options.delegates)

    def prepare(self, instantiate: Callable[[Executable], T]) -> T:
        """Call `instantiate`, compiling again without each region that fails to prepare."""
        while True:
            try:
                return instantiate(self.executable)
            except PrepareError as error:
                step = self.executable.signature.steps[error.step]
                if step["delegate"] == "pytorch":
                    raise
                warnings.warn(f"{error}; Graft compiles the region instead", stacklevel=3)
                self._claims.release(step["delegate"], step["ids"])
                self.executable = self._compile()
