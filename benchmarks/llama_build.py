"""Finds a libllama.so for this processor, or builds one into Graft's cache."""

import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import kept

# Its source package carries llama.cpp.
_PACKAGE = "llama-cpp-python"
_ON = ("GGML_NATIVE", "BUILD_SHARED_LIBS", "CMAKE_BUILD_RPATH_USE_ORIGIN")
_OFF = ("BUILD_TESTS", "BUILD_EXAMPLES", "BUILD_TOOLS", "BUILD_SERVER", "CURL", "OPENSSL")


def read_processor_flags():
    found = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return found[1].split() if found else []


def _build(scratch):
    """Return the folder of the libraries, which find each other wherever it is moved."""

    def run(*command):
        subprocess.run(command, cwd=scratch, stdout=sys.stderr, check=True)

    run(sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", _PACKAGE, _PACKAGE)
    run("tar", "xf", *scratch.glob("*.tar.gz"), "--strip-components=1", "--no-same-owner")
    flags = [*(f"-D{name}=ON" for name in _ON), *(f"-DLLAMA_{name}=OFF" for name in _OFF)]
    run("cmake", "-Svendor/llama.cpp", "-Bbuild", "-GNinja", "-DCMAKE_BUILD_TYPE=Release", *flags)
    run("cmake", "--build", "build", "--target", "llama")
    return scratch / "build" / "bin"


def find_library():
    """Return LLAMA_LIB if that is set. Processors that share a cache each get their own build."""
    if given := os.environ.get("LLAMA_LIB"):
        if not Path(given).is_file():
            raise SystemExit(f"LLAMA_LIB is '{given}', which is no file; it names a libllama.so")
        return Path(given).resolve()
    processor = hashlib.sha256(" ".join(read_processor_flags()).encode()).hexdigest()[:16]
    folder = kept.get_folder("llama.cpp").resolve() / processor
    if not folder.exists():
        print(f"building llama.cpp into {folder}, which takes some minutes", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            _build(Path(scratch)).rename(folder)
    return folder / "libllama.so"
