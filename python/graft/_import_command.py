"""graft-import: turns a .pt2 file of torch.export's into Graft's IR."""

from __future__ import annotations

import argparse
import logging
import sys
from pathlib import Path

import safetensors.torch
import torch
from torch.export import ExportedProgram

from graft._api import trace
from graft._support import _files
from graft._support._errors import GraftError


def _load(path: Path) -> ExportedProgram:
    # PyTorch logs a traceback for each format that it tries.
    logging.disable(logging.WARNING)
    try:
        with path.open("rb") as file:
            return torch.export.load(file)
    except OSError as error:
        raise GraftError(f"cannot read '{path}': {error.strerror}") from error
    except Exception as error:
        raise GraftError(f"'{path}' is no .pt2 file that this PyTorch can read: {error}") from error


def _convert(model: Path, output: str, weights: Path | None) -> None:
    exported = _load(model)
    text = str(trace(exported))
    if weights:
        copies = {
            key: tensor.detach().clone(memory_format=torch.contiguous_format)
            for key, tensor in exported.state_dict.items()
        }
        _files.replace(weights, lambda file: safetensors.torch.save_file(copies, file))
    if output == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        _files.replace(output, lambda file: file.write_bytes(text.encode()))


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(
        prog="graft-import",
        description="Turn a .pt2 file into IR for graft-compile. Opening one can run its code.",
    )
    parser.add_argument("model", type=Path, help="what torch.export.save wrote")
    parser.add_argument("-o", dest="output", default="-", help="the IR; standard output by default")
    parser.add_argument("--weights", type=Path, help="also write its weights, as safetensors")
    options = parser.parse_args()
    try:
        _convert(options.model, options.output, options.weights)
    except (GraftError, safetensors.SafetensorError) as error:
        sys.exit(f"graft-import: error: {error}")
