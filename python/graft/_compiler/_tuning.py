"""Lets the compiler's process measure kernels where this one will run them."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

import torch

from graft._compiler._options import Options


def selecting_gpu(
    device: torch.device, options: Options
) -> contextlib.AbstractContextManager[object]:
    """Make the GPU of a program's tensors the current one, on which it is then tuned."""
    if options.tune and device.type == "cuda" and torch.cuda.is_available():
        return torch.cuda.device(device)
    return contextlib.nullcontext()


def _name_current_gpu() -> str:
    """The compiler uses the first GPU that it can see."""
    index, visible = torch.cuda.current_device(), os.environ.get("CUDA_VISIBLE_DEVICES", "")
    names = visible.split(",")
    return names[index].strip() if visible and index < len(names) else str(index)


def _link_cublaslt(folder: Path) -> bool:
    """PyTorch's copy is on no search path, and its own folder may hold other libraries too."""
    maps = Path("/proc/self/maps").read_text(errors="surrogateescape")
    found = re.search(r"(/.*/(libcublasLt\.so\.\d+)[.\d]*)$", maps, re.MULTILINE)
    if found:
        (folder / found[2]).symlink_to(found[1])
    return found is not None


def make_environment(options: Options, folder: Path) -> dict[str, str]:
    """Return the variables to set for the compiler. `folder` is empty, and outlasts it."""
    # Kernels are tuned on as many threads as a call will give them.
    variables = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    if options.tune and options.target == "cuda" and torch.cuda.is_available():
        variables["CUDA_VISIBLE_DEVICES"] = _name_current_gpu()
        if _link_cublaslt(folder):
            folders = str(folder), os.environ.get("LD_LIBRARY_PATH")
            variables["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    return variables
