"""Writes and reads the folder of a saved Generator."""

from __future__ import annotations

import dataclasses
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import transformers

from graft import _api
from graft._generation._compiled import Compiled, Layout
from graft._support._errors import GraftError

_VERSION = 1
_MANIFEST = "graft.json"
_MODEL, _SAMPLER, _WEIGHTS = "model.graft", "sampler.graft", "weights.safetensors"
_CONFIG, _SETTINGS = "config.json", "generation_config.json"
# The class that loads a kind of files, and the files of which any shows that a model has them.
_PREPROCESSORS = {
    "AutoTokenizer": ("tokenizer_config.json", "tokenizer.json", "vocab.json"),
    "AutoProcessor": ("preprocessor_config.json", "processor_config.json"),
}


def is_saved(folder: str | os.PathLike[str]) -> bool:
    """Tell whether `save` has written a folder."""
    return os.path.isfile(Path(folder, _MANIFEST))  # noqa: PTH113 - it may be too long for a path


def _name_architecture(kind: type) -> str:
    for each in kind.__mro__:
        if each.__module__.startswith("transformers.models."):
            return each.__name__
    raise GraftError(f"cannot save a Generator of {kind.__name__}, which is not in transformers")


def _save_preprocessors(origin: str, folder: Path) -> None:
    try:
        for loader, names in _PREPROCESSORS.items():
            found = (
                transformers.utils.cached_file(
                    origin, name, _raise_exceptions_for_missing_entries=False
                )
                for name in names
            )
            if any(found):
                loaded = getattr(transformers, loader).from_pretrained(
                    origin, trust_remote_code=False
                )
                loaded.save_pretrained(folder)
    except (ImportError, OSError, ValueError) as error:
        warnings.warn(f"the tokenizer of '{origin}' is not saved: {error}", stacklevel=2)


def _write(compiled: Compiled, folder: Path) -> None:
    manifest = {
        "version": _VERSION,
        "architecture": _name_architecture(compiled.model_class),
        **dataclasses.asdict(compiled.layout),
    }
    if compiled.origin:
        _save_preprocessors(compiled.origin, folder)
    compiled.config.to_json_file(folder / _CONFIG)
    compiled.generation_config.to_json_file(folder / _SETTINGS, keys_to_pop=["compile_config"])
    compiled.model.save(folder / _MODEL)
    compiled.model.save_weights(folder / _WEIGHTS)
    compiled.sampler.save(folder / _SAMPLER)
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


def save(compiled: Compiled, path: str | os.PathLike[str]) -> None:
    """Write every file aside, and only then move them in, so a failure leaves the old ones."""
    folder = Path(path)
    try:
        if (folder / _CONFIG).exists() and not is_saved(folder):
            raise GraftError(f"'{folder}' holds another model's {_CONFIG}; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", ".", folder) as name:
            staged = Path(name)
            _write(compiled, staged)
            # With its manifest, a folder that is left half written can be written again.
            files = filter(Path.is_file, staged.rglob("*"))
            for file in sorted(files, key=lambda each: each.name != _MANIFEST):
                place = folder / file.relative_to(staged)
                place.parent.mkdir(exist_ok=True)
                file.replace(place)
    except OSError as error:
        raise GraftError(f"cannot write '{folder}': {error.strerror or error}") from error


def _read_json(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise GraftError(f"cannot read '{path}': {getattr(error, 'strerror', error)}") from error
    if not isinstance(fields, dict):
        raise GraftError(f"cannot read '{path}': it holds no JSON object")
    return fields


def _read_manifest(path: Path) -> tuple[Layout, Any]:
    fields = _read_json(path)
    if (version := fields.get("version")) != _VERSION:
        raise GraftError(f"'{path}' is of version {version}, but this Graft reads {_VERSION}")
    kinds = {each.name: str(each.type).partition("[")[0] for each in dataclasses.fields(Layout)}
    for name, kind in (kinds | {"architecture": "str"}).items():
        if type(fields.get(name)).__name__ != kind:
            raise GraftError(f"'{path}' is damaged: its '{name}' must be of type {kind}")
    model_class = getattr(transformers, fields["architecture"], None)
    if model_class is None:
        raise GraftError(f"'{path}' needs a transformers that has {fields['architecture']}")
    return Layout(**{name: fields[name] for name in kinds}), model_class


def load(folder: Path) -> Compiled:
    """Open a folder with no tracing or compiling."""
    layout, model_class = _read_manifest(folder / _MANIFEST)
    try:
        config = model_class.config_class.from_json_file(folder / _CONFIG)
    except (OSError, TypeError, ValueError) as error:
        raise GraftError(f"cannot read '{folder / _CONFIG}': {error}") from error
    settings = _read_json(folder / _SETTINGS)
    # With this mark, transformers would drop the settings that only some models have.
    settings.pop("_from_model_config", None)
    return Compiled(
        model=_api.load(folder / _MODEL, weights=folder / _WEIGHTS),
        sampler=_api.load(folder / _SAMPLER),
        layout=layout,
        model_class=model_class,
        config=config,
        generation_config=transformers.GenerationConfig(**settings),
        origin=str(folder.resolve()),
    )
