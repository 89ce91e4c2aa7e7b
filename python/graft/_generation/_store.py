"""Keeps saved Generators in Graft's cache, under a hash of all that they were made from."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import platform
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
import transformers

from graft._compiler._options import Options
from graft._generation import _folder
from graft._generation._compiled import Compiled, Request
from graft._support import _cache, _native_files
from graft._support._errors import GraftError

_PROCESSOR_KEYS = "model name", "flags", "CPU part", "Features"


def describe_files(paths: Iterable[Path]) -> list[str]:
    """Return what differs once a file is written or replaced, even if its date is put back."""
    found = ((path, path.stat()) for path in sorted(paths) if path.is_file())
    return [f"{path} {x.st_size} {x.st_mtime_ns} {x.st_ctime_ns}" for path, x in found]


def _describe_tools() -> list[str]:
    package, native = Path(__file__).parents[1], _native_files.find(".")
    sources = [*package.glob("*.py"), *package.glob("_[!_]*/*.py"), *package.glob("_*/_*/*.py")]
    tools = [native / "bin/graft-compile", *native.glob("lib/*.so")]
    return [torch.__version__, transformers.__version__, *describe_files({*sources, *tools})]


def _describe_machine(target: str | None) -> list[object]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = sorted({line for line in lines if line.startswith(_PROCESSOR_KEYS)})
    has_gpu = target == "cuda" and torch.cuda.is_available()
    return [
        platform.machine(),
        processor,
        (torch.cuda.get_device_name(), torch.cuda.get_device_capability()) if has_gpu else None,
        torch.backends.cuda.matmul.fp32_precision,
        torch.backends.cudnn.conv.fp32_precision,  # type: ignore[attr-defined]
        torch.are_deterministic_algorithms_enabled(),
    ]


def _prune(root: Path, newest: Path) -> None:
    """Remove the least recently used entries that are over the limit, but never the newest."""
    total = 0
    for entry in sorted(root.iterdir(), key=lambda each: -each.stat().st_mtime):
        total += sum(file.stat().st_size for file in entry.rglob("*"))
        if total > _cache.get_max_bytes() and entry != newest:
            shutil.rmtree(entry, ignore_errors=True)


def _keep(compiled: Compiled, entry: Path) -> None:
    with tempfile.TemporaryDirectory(".partial", ".", entry.parent) as staged:
        _folder.save(compiled, Path(staged, "saved"))
        shutil.rmtree(entry, ignore_errors=True)
        # Another process may be doing the same.
        with contextlib.suppress(OSError):
            Path(staged, "saved").rename(entry)
    with contextlib.suppress(OSError):
        _prune(entry.parent, entry)


def find_or_make(source: list[str], request: Request, make: Callable[[], Compiled]) -> Compiled:
    """Open the entry for a model that `source` identifies, or else call `make` and keep that."""
    # A delegate is an object, whose behaviour no key can capture.
    root = None if request.options.get("delegates") else _cache.find_folder("generators")
    if root is None:
        return make()
    machine = _describe_machine(request.options.get("target"))
    plugins = Options.parse(request.options | {"freeze": True}).plugins
    tools = [*_describe_tools(), *describe_files(map(Path, plugins))]
    key = json.dumps([source, request.describe(), tools, machine], sort_keys=True)
    entry = root / hashlib.sha256(key.encode()).hexdigest()
    # An entry that is missing or damaged is a miss.
    with contextlib.suppress(GraftError, OSError):
        os.utime(entry)
        return _folder.load(entry)
    compiled = make()
    try:
        _keep(compiled, entry)
    except (GraftError, OSError) as error:
        warnings.warn(f"the compiled model is not cached: {error}", stacklevel=2)
    return compiled
