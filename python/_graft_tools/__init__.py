"""Starts Graft's native tools. This lies outside `graft`, whose import loads PyTorch."""

import importlib.util
import os
import signal
import sys
from pathlib import Path


def get_environment() -> dict[str, str]:
    """Return this process's, pointing the compiler to NVIDIA's wheels if they hold a toolkit."""
    environment = dict(os.environ)
    spec = importlib.util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        for ptxas in Path(folder).glob("cu*/bin/ptxas"):
            environment.setdefault("GRAFT_CUDA_TOOLKIT", str(ptxas.parent.parent))
    return environment


def _start(name: str) -> None:
    tool = Path(__file__).parents[1] / "graft" / "_native" / "bin" / name
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(tool, [str(tool), *sys.argv[1:]], get_environment())


def compile() -> None:
    """Become graft-compile."""
    _start("graft-compile")


def lsp_server() -> None:
    """Become graft-lsp-server."""
    _start("graft-lsp-server")


def opt() -> None:
    """Become graft-opt."""
    _start("graft-opt")


def run() -> None:
    """Become graft-run."""
    _start("graft-run")
