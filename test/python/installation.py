"""Installs the build, as a user who compiles against Graft would."""

import re
import subprocess
from pathlib import Path

from graft._support import _native_files


def install(monkeypatch):
    """Return a prefix in the current folder, and select the compilers that built Graft."""
    cache = _native_files.find("CMakeCache.txt").read_text()
    for variable, language in ("CC", "C"), ("CXX", "CXX"):
        found = re.search(rf"^CMAKE_{language}_COMPILER:\w+=(.*)", cache, re.MULTILINE)
        monkeypatch.setenv(variable, found[1])
    command = ["cmake", "--install", _native_files.find("."), "--prefix", "first"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    # An installation may be moved.
    return Path("first").rename("my prefix").resolve()
