"""Takes a model, a checkpoint's name or folder, or a saved folder, to compiled programs."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import torch
import transformers

from graft._generation import _folder, _store
from graft._generation._compiled import Compiled, Request, compile_model
from graft._support._errors import GraftError


def _open_saved(folder: Path, request: Request, default_length: int) -> Compiled:
    compiled = _folder.load(folder)
    layout = compiled.layout
    actual = {
        "max_length": repr(layout.max_length),
        "batch_size": repr(layout.batch_size),
        "target": repr(layout.target),
        "dtype": f"torch.{layout.dtype}",
    }
    asked = request.describe()
    if request.max_length == default_length:
        del asked["max_length"]
    for name, value in asked.items():
        saved = layout.request.get(name, actual.get(name))
        if value not in (saved, actual.get(name)):
            raise GraftError(
                f"'{folder}' is already compiled, with {name}={saved}; for {name}={value}, "
                "start from the original model"
            )
    return compiled


def _choose_loader(config: Any) -> Any:
    automatic = transformers.models.auto.modeling_auto
    if not config.is_encoder_decoder:
        return transformers.AutoModelForCausalLM
    if type(config) in automatic.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING:
        return transformers.AutoModelForSpeechSeq2Seq
    return transformers.AutoModelForSeq2SeqLM


def _load_checkpoint(name: str, revision: str | None, request: Request) -> Any:
    # A CPU computes half types no faster, and their rounding changes tokens.
    dtype = request.dtype or ("auto" if request.options.get("target") == "cuda" else torch.float32)
    where = {"revision": revision or "main", "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(name, **where)
        return _choose_loader(config).from_pretrained(name, dtype=dtype, **where)
    except Exception as error:
        raise GraftError(f"cannot load '{name}': {error}") from error


def _open_checkpoint(name: str, request: Request) -> Compiled:
    try:
        config = transformers.utils.cached_file(name, "config.json")
    except (OSError, ValueError) as error:
        raise GraftError(f"cannot load '{name}': {error}") from error
    if Path(name).is_dir():
        if not Path(name, "config.json").is_file():
            raise GraftError(f"cannot load '{name}': it has no config.json")
        revision, source = None, _store.describe_files(Path(name).resolve().iterdir())
    else:
        # The hub's client keeps each commit's files in a folder of that name.
        revision = Path(config).parent.name
        source = [name, revision]
    return _store.find_or_make(
        source, request, lambda: compile_model(_load_checkpoint(name, revision, request), request)
    )


def open_model(given: Any, request: Request, default_length: int) -> Compiled:
    """A saved folder refuses a request for other settings, but for `default_length`."""
    if isinstance(given, str | os.PathLike):
        if _folder.is_saved(given):
            return _open_saved(Path(given), request, default_length)
        if not isinstance(given, str) and not Path(given).is_dir():
            raise GraftError(f"cannot load '{given}': it is no folder")
        return _open_checkpoint(os.fspath(given), request)
    if not isinstance(given, transformers.PreTrainedModel) or not given.can_generate():
        raise GraftError(
            "a Generator needs a name, a folder, or a transformers model that can generate, "
            f"not a {type(given).__name__}"
        )
    if any(each.is_meta for each in given.parameters()):
        raise GraftError("the model has weights on the meta device; load all of them first")
    if request.dtype not in (None, given.dtype):
        raise GraftError(f"the model is in {given.dtype}; convert it instead of passing 'dtype'")
    return compile_model(given, request)
