"""Runs the compiler, as a process of its own."""

from __future__ import annotations

import functools
import json
import re
import shlex
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import _graft_tools
from graft._compiler import _tuning
from graft._compiler._options import Options
from graft._support import _native_files
from graft._support._errors import GraftError


@functools.cache
def legalizable_operators() -> frozenset[str]:
    """Return the names of the operators that the compiler takes whole."""
    command = [str(_native_files.find("bin/graft-compile")), "--list-operators"]
    return frozenset(subprocess.check_output(command, text=True).split())


def _remove_severity(line: str, severity: str) -> str:
    """That, and a location that names no line of the user's."""
    return re.sub(rf"(<unknown>:0: |<stdin>:0:0: )?{severity}: ", "", line, count=1)


def _explain_failure(command: list[str], status: int, log: str, ir: str) -> str:
    if status == 1:
        errors = [line for line in log.splitlines() if re.search(r"\berror: ", line)]
        return "\n".join(dict.fromkeys(_remove_severity(line, "error") for line in errors)) or log
    with tempfile.NamedTemporaryFile("w", prefix="graft-", suffix=".mlir", delete=False) as file:
        file.write(ir)
    return (
        f"{Path(command[0]).name} ended with status {status}. To repeat that, run\n"
        f"  {shlex.join([*command, file.name])} >/dev/null\n{log[:2000]}"
    )


def compile_ir(ir: str, options: Options) -> bytes:
    """Return the bytes of the `.graft` file for imported IR."""
    names = "target", "arch", "fallback", "freeze", "random"
    settings = {name: getattr(options, name) for name in names}
    flags = [f"--{name}={value}" for name, value in settings.items() if value is not None]
    flags += [f"--quantize={each}" for each in options.quantize]
    flags += [f"--load-pass-plugin={each}" for each in options.plugins]
    flags += [f"--passes={each}" for each in options.passes]
    if options.tune:
        flags.append("--tune" if options.tune is True else f"--tune={options.tune}")
    return _run(ir, [*flags, "-o=-"], options)


def select_modules(ir: str, selectors: Sequence[str]) -> dict[str, str]:
    """Return the selector that governs each module, for those that any does."""
    flags = [f"--select={each}" for each in selectors]
    governed: dict[str, str] = json.loads(_run(ir, flags, Options()))
    return governed


def merge_paths(ir: str) -> str:
    """Return imported IR with one function for each entry point."""
    flags = ["--graft-merge-paths", "--mlir-print-debuginfo", "--mlir-print-op-on-diagnostic=false"]
    return _run(ir, flags, Options(), tool="graft-opt").decode()


def export_linalg(ir: str, state: str) -> str:
    """Return imported IR in upstream's dialects."""
    flags = [f"--graft-export-linalg=state={state}", "--mlir-print-op-on-diagnostic=false"]
    return _run(ir, flags, Options(), tool="graft-opt").decode()


def _run(ir: str, flags: list[str], options: Options, tool: str = "graft-compile") -> bytes:
    command = [str(_native_files.find(f"bin/{tool}")), *flags]
    try:
        # A compiler that is killed cannot remove its temporary files.
        with tempfile.TemporaryDirectory(prefix="graft-") as folder:
            environment = _graft_tools.get_environment() | {"TMPDIR": folder}
            environment |= _tuning.make_environment(options, Path(folder))
            done = subprocess.run(
                command, input=ir.encode(), capture_output=True, env=environment, check=False
            )
    except OSError as error:
        raise GraftError(f"cannot run {tool}: {error}") from error
    log = done.stderr.decode(errors="replace")
    if done.returncode:
        raise GraftError(_explain_failure(command, done.returncode, log, ir))
    for line in log.splitlines():
        if re.search(r"\bwarning: ", line):
            warnings.warn(_remove_severity(line, "warning"), stacklevel=2)
    return done.stdout
