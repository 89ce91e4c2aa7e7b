"""Calls graft-run on files."""

import os
import subprocess

import numpy as np
import torch

from graft._support import _native_files

TOOLS = [
    name
    for name in ("graft-run", "graft-run-sanitized")
    if (_native_files.find("bin") / name).exists()
]


class Runner:
    def __init__(self, tool, folder):
        self.tool, self.folder = _native_files.find(f"bin/{tool}"), folder

    def start(self, *words):
        environment = os.environ | {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
        command = [self.tool, *words]
        return subprocess.run(command, capture_output=True, errors="replace", env=environment)

    def save(self, *inputs):
        """Return the flags that pass these arrays."""
        flags = []
        for number, array in enumerate(inputs):
            np.save(self.folder / f"input {number} é.npy", array)
            flags += ["--input", self.folder / f"input {number} é.npy"]
        return flags

    def run(self, *words):
        """Return the results by their names."""
        output = self.folder / "results"
        done = self.start(*words, "--output", output)
        assert done.returncode == 0, done.stderr
        results = {path.stem: torch.from_numpy(np.load(path)) for path in output.iterdir()}
        for path in output.iterdir():
            path.unlink()
        return results

    def refuse(self, *words):
        """Return the message."""
        done = self.start(*words)
        assert done.returncode == 1, done.stderr
        return done.stderr
