"""The class that users generate with. Only its methods import transformers."""

from __future__ import annotations

import importlib.util
import os
import threading
from typing import TYPE_CHECKING, Any

import torch

from graft._compiler._options import Options
from graft._support._errors import GraftError

if TYPE_CHECKING:
    from graft._generation._compiled import Compiled

_DEFAULT_MAX_LENGTH = 4096
_FLOATS = torch.float32, torch.float16, torch.bfloat16, torch.float64


def require_transformers() -> None:
    """Raise an error that says how to install transformers, if it is missing."""
    if importlib.util.find_spec("transformers") is None:
        raise GraftError(
            "graft.Generator needs transformers: pip install 'graft-mlir[transformers]'"
        )


def _check_count(name: str, value: Any, least: int) -> None:
    if type(value) is not int or value < least:
        raise GraftError(f"'{name}' is {value!r}, but must be an int of at least {least}")


def _check_dtype(name: str, value: Any) -> None:
    if value is not None and value not in _FLOATS:
        raise GraftError(f"'{name}' is {value!r}, but must be a dtype such as torch.bfloat16")


class Generator:
    """A compiled transformers model that generates tokens. `from_pretrained` makes one."""

    def __init__(self, compiled: Compiled) -> None:
        from graft._generation._stand_in import StandIn

        self._compiled = compiled
        self._stand_in = StandIn(compiled)
        self._lock = threading.Lock()

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder_or_model: str | os.PathLike[str] | torch.nn.Module,
        max_length: int = _DEFAULT_MAX_LENGTH,
        *,
        batch_size: int | None = None,
        dtype: torch.dtype | None = None,
        cache_dtype: torch.dtype | None = None,
        **options: Any,
    ) -> Generator:
        """Compile a model, or open a folder that `save_pretrained` wrote, which holds native code.

        `max_length` bounds a prompt together with its continuation. `batch_size` sequences are
        computed together, one by default, though `generate` takes any number. `dtype` is that of a
        model loaded by name or folder, and `cache_dtype` that of the stored keys and values.
        `options` are those of `graft.compile`.
        """
        require_transformers()
        from graft._generation import _compiled, _opening

        _check_count("max_length", max_length, 2)
        _check_count("batch_size", 1 if batch_size is None else batch_size, 1)
        _check_dtype("dtype", dtype)
        _check_dtype("cache_dtype", cache_dtype)
        Options.parse(options | {"freeze": True})
        request = _compiled.Request(max_length, batch_size, dtype, cache_dtype, options)
        return cls(_opening.open_model(name_or_folder_or_model, request, _DEFAULT_MAX_LENGTH))

    @property
    def max_length(self) -> int:
        """The most tokens in a sequence. It is less than was asked if the model allows no more."""
        return self._compiled.layout.max_length

    @property
    def generation_config(self) -> Any:
        """The defaults of `generate`, which may be changed in place."""
        return self._compiled.generation_config

    def generate(
        self, inputs: torch.Tensor | None = None, generation_config: Any = None, **kwargs: Any
    ) -> Any:
        """Continue prompts, with the arguments and the result of transformers' `generate`."""
        with self._lock:
            return self._stand_in.generate(
                inputs, {"generation_config": generation_config, **kwargs}
            )

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Write the programs, the weights as they are held, and the model's other files."""
        from graft._generation import _folder

        with self._lock:
            _folder.save(self._compiled, folder)
