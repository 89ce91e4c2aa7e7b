"""Runs the formatters' checks, clang-tidy, ruff and mypy.

clang-tidy is slow, so a file that has passed is not checked again until it, a header of this
project that it includes, or the configuration changes. Most of its time goes to upstream's headers,
so the files of one folder are checked as one. If that fails, as it does when two of them define
the same name, each half is checked apart.
"""

from __future__ import annotations

import argparse
import dataclasses
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("GRAFT_CACHE", BUILD))
SOURCE_FOLDERS = ("benchmarks", "delegates", "examples", "include", "lib", "test", "tools")


def find_tool(name: str) -> str:
    """Return LLVM 22's version of a tool, or else whichever is installed."""
    found = shutil.which(f"{name}-22") or shutil.which(name)
    return found or sys.exit(f"lint: install {name} from LLVM 22")


def find_includes(source: Path, found: set[Path]) -> set[Path]:
    """Add a file to `found`, with the headers of this project that it reaches."""
    found.add(source)
    for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
        for folder in (source.parent, ROOT / "include", ROOT / "lib/Runtime", BUILD / "include"):
            header = (folder / name).resolve()
            if header.is_file() and header not in found:
                find_includes(header, found)
    return found


@dataclasses.dataclass(frozen=True)
class Source:
    """A file to check, and the file whose presence says that it has passed."""

    path: Path
    flags: tuple[str, ...]
    passed: Path

    @classmethod
    def read(cls, entry: dict[str, str], version: bytes) -> Source:
        """Take an entry of the compilation database."""
        path, words = Path(entry["file"]), shlex.split(entry["command"])
        digest = hashlib.sha256(version + entry["command"].replace(str(ROOT), "").encode())
        for each in sorted(find_includes(path, {ROOT / ".clang-tidy"})):
            digest.update(each.read_bytes().replace(bytes(ROOT), b""))
        return cls(path, tuple(words[1 : words.index("-o")]), CACHE / "tidy" / digest.hexdigest())


def tidy(sources: list[Source]) -> bool:
    """Check files that share their folder and their flags."""
    first, half = sources[0], len(sources) // 2
    with tempfile.NamedTemporaryFile(suffix=first.path.suffix, dir=BUILD) as joined:
        joined.write(b"".join(each.path.read_bytes() for each in sources))
        joined.flush()
        command = [find_tool("clang-tidy"), "--quiet", joined.name if half else str(first.path)]
        command += ["--", *first.flags, f"-iquote{first.path.parent}"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode and half:
        return tidy(sources[:half]) & tidy(sources[half:])
    if done.returncode:
        print(done.stdout or done.stderr, flush=True)
        return False
    first.passed.parent.mkdir(parents=True, exist_ok=True)
    for each in sources:
        each.passed.touch()
    return True


def tidy_all() -> bool:
    """Check every source of this project that the build compiles."""
    version = subprocess.check_output([find_tool("clang-tidy"), "--version"])
    groups = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if not Path(entry["file"]).is_relative_to(BUILD):
            source = Source.read(entry, version)
            # LLVM and MLIR have many names in common.
            uses_llvm = "using namespace llvm;" in source.path.read_text()
            if not source.passed.exists():
                groups[source.path.parent, source.flags, uses_llvm].append(source)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(tidy, sorted(groups.values(), key=len, reverse=True))))


def main() -> int:
    """Run every check, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fix", action="store_true", help="format the files first")
    fix = parser.parse_args().fix
    sources = [
        str(path)
        for folder in SOURCE_FOLDERS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".c", ".cpp", ".h")
    ]
    module = [sys.executable, "-m"]
    commands = {
        "clang-format": [find_tool("clang-format"), "-i" if fix else "-n", "-Werror", *sources],
        "ruff format": [*module, "ruff", "format", "--quiet", *([] if fix else ["--check"])],
        "ruff check": [*module, "ruff", "check", "--quiet", *(["--fix"] if fix else [])],
        "mypy": [*module, "mypy", "--cache-dir", str(CACHE / "mypy")],
        "import-linter": [str(Path(sys.executable).with_name("lint-imports")), "--no-cache"],
    }
    failed = [name for name, command in commands.items() if subprocess.call(command, cwd=ROOT)]
    if not tidy_all():
        failed.append("clang-tidy")
    print(f"lint: {', '.join(failed)} failed" if failed else "lint: every check passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
