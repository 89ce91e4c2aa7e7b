"""Configures lit, which supplies `config`. Run it on build/test."""

# ruff: noqa: F821

import os
import platform
import sys
from pathlib import Path

import lit.formats

config.name = "Graft"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["python", "reference", "versions"]
config.test_source_root = str(Path(__file__).parent)

config.environment["PATH"] = os.pathsep.join(
    [config.graft_tools_dir, config.llvm_tools_dir, os.environ.get("PATH", os.defpath)]
)
config.environment["GRAFT_CACHE_MB"] = "0"
for name in ("CUDA_HOME", "CUDA_PATH", "GRAFT_CUDA_TOOLKIT"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

# The CPU back end compiles only for the kind of processor that it runs on.
if platform.machine().lower() in ("x86_64", "amd64"):
    config.available_features.add("x86")

# lit fills in its own three after these, and would not quote a checkout's path.
config.substitutions += [(name, f'"{name}"') for name in ("%s", "%S", "%t")]
config.substitutions += [
    ("%build", f'"{config.graft_build_dir}"'),
    ("%python", f'"{sys.executable}"'),
]
# Another compiler or MLIR may not be able to build these.
for feature, file in (
    ("nvtx", "lib/libGraftNvtxTool.so"),
    ("plugin", "lib/libGraftPlugin.so"),
    ("sanitizers", "bin/graft-fuzz"),
):
    if (Path(config.graft_build_dir) / file).exists():
        config.available_features.add(feature)
