"""Maps safetensors files: one, the shards of an index, or those of a folder."""

from __future__ import annotations

import json
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from graft._support._errors import GraftError


def _find_shards(path: Path) -> tuple[list[Path], dict[str, Path]]:
    """Return the files, and where an index says that each key is."""
    if path.is_dir():
        indices = list(path.glob("[!.]*.safetensors.index.json"))
        if len(indices) > 1:
            raise GraftError(f"'{path}' holds several indices; name one")
        if indices:
            # transformers prefers the single file, and may leave an old index.
            whole = path / indices[0].name.removesuffix(".index.json")
            return _find_shards(whole if whole.exists() else indices[0])
        if not (files := sorted(path.glob("[!.]*.safetensors"))):
            raise GraftError(f"'{path}' holds no safetensors file")
        return files, {}
    if path.suffix.lower() != ".json":
        return [path], {}
    try:
        names = json.loads(path.read_bytes())["weight_map"]
        homes = {key: path.parent / name for key, name in names.items()}
        return sorted(set(homes.values())), homes
    except json.JSONDecodeError as error:
        raise GraftError(f"cannot read '{path}': its JSON is corrupted: {error}") from error
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise GraftError(f"'{path}' has no weight_map of names to files") from error


def _explain(shard: Path, error: Exception) -> str:
    """The library's own messages name the check that failed, not the cause."""
    if not shard.is_file():
        return "there is no such file"
    if isinstance(error, OSError):
        return str(error)
    with shard.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run git lfs pull"
    if start[8:9] != b"{":
        return "it is not a safetensors file" if start else "it is empty"
    return f"it is truncated or corrupted ({error})"


def open_checkpoint(path: Path) -> dict[str, torch.Tensor]:
    """Return the tensors by their keys. They lie in the files' own pages."""
    tensors: dict[str, torch.Tensor] = {}
    shards, homes = _find_shards(path)
    for shard in shards:
        try:
            more = safetensors.torch.load_file(shard)
        except (OSError, safetensors.SafetensorError) as error:
            reason = _explain(shard, error)
            raise GraftError(f"cannot read weights from '{shard}': {reason}") from error
        if repeated := (tensors.keys() & more.keys()) - homes.keys():
            raise GraftError(f"'{min(repeated)}' is in two files of '{path}'; name the one to use")
        tensors |= {key: x for key, x in more.items() if key not in tensors or homes[key] == shard}
    return tensors
