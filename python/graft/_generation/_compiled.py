"""A transformers model, compiled for generation."""

from __future__ import annotations

import copy
import dataclasses
import warnings
from typing import Any

import torch

from graft import _api
from graft._generation import _sampler, _steps
from graft._program._program import Program


@dataclasses.dataclass(frozen=True)
class Request:
    """What `from_pretrained` was asked for. `options` are those of `graft.compile`."""

    max_length: int
    batch_size: int | None
    dtype: torch.dtype | None
    cache_dtype: torch.dtype | None
    options: dict[str, Any]

    def describe(self) -> dict[str, str]:
        """Return the text of each setting that has a value."""
        settings = vars(self) | self.options | {"options": None}
        return {name: repr(value) for name, value in settings.items() if value is not None}


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a caller of the programs must know. A saved folder has it as JSON."""

    target: str
    dtype: str
    max_length: int
    # Zero for a model with no encoder.
    max_source_length: int
    batch_size: int
    chunk: int
    request: dict[str, str]

    @property
    def is_recurrent(self) -> bool:
        """Whether the cache has a state that cannot be rewound to an earlier slot."""
        return self.chunk == 1

    @property
    def device(self) -> torch.device:
        """Where the programs take their arguments."""
        return torch.device("cuda" if self.target == "cuda" else "cpu")


@dataclasses.dataclass(frozen=True)
class Compiled:
    """The programs, and all of the model but its weights. `origin` names its tokenizer's files."""

    model: Program
    sampler: Program
    layout: Layout
    model_class: Any
    config: Any
    generation_config: Any
    origin: str


def _warn_of_fallbacks(program: Program) -> None:
    found = {each.operator for name in program for each in program[name].explain().fallbacks}
    if found:
        warnings.warn(
            f"PyTorch runs {', '.join(sorted(found))} for this model, so it cannot be used from C",
            stacklevel=2,
        )


def compile_model(model: Any, request: Request) -> Compiled:
    """Trace and compile a model, and leave it unchanged."""
    rows, options = request.batch_size or 1, request.options
    target = options.get("target") or ("cuda" if model.device.type == "cuda" else "cpu")
    with torch.inference_mode(False), torch.no_grad():
        steps = _steps.Steps(model, request.max_length, rows, request.cache_dtype)
        program = _api.compile(steps.trace(), **options)
        sampler = _sampler.compile_sampler(steps.vocabulary, rows, target, options.get("arch"))
    _warn_of_fallbacks(program)
    layout = Layout(
        target=target,
        dtype=str(model.dtype).removeprefix("torch."),
        max_length=steps.max_length,
        max_source_length=steps.max_source_length,
        batch_size=rows,
        chunk=steps.chunk,
        request=request.describe(),
    )
    config, settings = copy.deepcopy((model.config, model.generation_config))
    return Compiled(program, sampler, layout, type(model), config, settings, model.name_or_path)
