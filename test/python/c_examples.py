"""Builds a C example against the runtime in the build folder."""

import re
import subprocess
from pathlib import Path

from graft._support import _native_files

ROOT = Path(__file__).parents[2]


def build_c_example(name, folder):
    """Return the path of the executable."""
    cache = _native_files.find("CMakeCache.txt").read_text()
    compiler = re.search(r"^CMAKE_C_COMPILER:\w+=(.*)", cache, re.MULTILINE)[1]
    libraries = _native_files.find("lib").resolve()
    flags = [f"-I{ROOT}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lGraftRuntime"]
    source = ROOT / f"examples/c/{name}.c"
    subprocess.run([compiler, "-Wall", "-Werror", source, *flags, "-o", folder / name], check=True)
    return folder / name
