"""The options of a compilation."""

from __future__ import annotations

import dataclasses
import difflib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from graft._runtime._delegates import AnyDelegate, find_defaults, resolve_delegates
from graft._support._errors import GraftError

_TARGETS = ("cpu", "cuda", "cuda-sim")
_DRAWERS = ("eager", "native")
_SCHEMES = ("int8", "w8a8", "int4", None)


def _parse_schemes(schemes: Any) -> tuple[str, ...]:
    if schemes is None:
        return ()
    if not isinstance(schemes, Mapping) or not all(isinstance(key, str) for key in schemes):
        raise GraftError(f"'quantize' is {schemes!r}, but must be a dict such as {{'**': 'int8'}}")
    for selector, scheme in schemes.items():
        if scheme not in _SCHEMES:
            raise GraftError(
                f"the scheme of '{selector}' is {scheme!r}, but must be one of {_SCHEMES}"
            )
    return tuple(f"{selector}={scheme or 'none'}" for selector, scheme in schemes.items())


def _parse_tuning(tune: Any) -> bool | float:
    if isinstance(tune, bool):
        return tune
    if not (isinstance(tune, int | float) and 0 < tune <= sys.float_info.max):
        raise GraftError(f"'tune' is {tune!r}, but must be a bool or a positive number of seconds")
    return float(tune)


def _parse_plugins(paths: Any) -> tuple[str, ...]:
    if not isinstance(paths, list | tuple) or not all(
        isinstance(x, str | os.PathLike) for x in paths
    ):
        raise GraftError(f"'plugins' is {paths!r}, but must be a list of paths")
    return tuple(str(Path(each).resolve()) for each in paths)


def _parse_passes(passes: Any) -> tuple[str, ...]:
    if not isinstance(passes, Mapping) or not all(
        isinstance(text, str) for pair in passes.items() for text in pair
    ):
        raise GraftError(
            f"'passes' is {passes!r}, but must be a dict such as {{'legalized': 'cse'}}"
        )
    return tuple(f"{point}={pipeline}" for point, pipeline in passes.items())


@dataclasses.dataclass(frozen=True)
class Options:
    """Checked options. Those that are None get defaults once the inputs are known."""

    target: str | None = None
    arch: str | None = None
    fallback: bool = True
    freeze: bool = False
    delegates: tuple[AnyDelegate, ...] | None = None
    # As graft-compile takes them.
    quantize: tuple[str, ...] = ()
    # A number is the time limit in seconds.
    tune: bool | float = False
    plugins: tuple[str, ...] = ()
    # As graft-compile takes them.
    passes: tuple[str, ...] = ()
    # Who draws random numbers. By default kernels do, if there is no fallback.
    random: str | None = None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Options:
        """Check what a user passed."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in given:
            if name not in known:
                near = difflib.get_close_matches(name, known, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"they are {', '.join(known)}"
                raise GraftError(f"there is no option '{name}'; {hint}")
        rest = dict(given)
        if rest.get("delegates") is not None:
            rest["delegates"] = resolve_delegates(rest["delegates"])
        rest["quantize"] = _parse_schemes(rest.get("quantize"))
        rest["tune"] = _parse_tuning(rest.get("tune", False))
        rest["plugins"] = _parse_plugins(rest.get("plugins", ()))
        rest["passes"] = _parse_passes(rest.get("passes", {}))
        options = cls(**rest)
        if options.target is not None and options.target not in _TARGETS:
            raise GraftError(f"'target' is {options.target!r}, but must be one of {_TARGETS}")
        if options.random is not None and options.random not in _DRAWERS:
            raise GraftError(f"'random' is {options.random!r}, but must be one of {_DRAWERS}")
        if not isinstance(options.arch, str | None):
            raise GraftError(f"'arch' is {options.arch!r}, but must be a name such as 'sm_90'")
        for name in ("fallback", "freeze"):
            if not isinstance(getattr(options, name), bool):
                raise GraftError(f"'{name}' is {getattr(options, name)!r}, but must be a bool")
        if options.quantize and not options.freeze:
            raise GraftError("'quantize' needs 'freeze', since it treats weights as constants")
        return options

    @property
    def draws_natively(self) -> bool:
        """Whether kernels draw the random numbers."""
        return self.random == "native" if self.random else not self.fallback

    def resolve(self, device: torch.device) -> Options:
        """Fill in the defaults, for a program traced on `device`."""
        if self.target is None and device.type not in ("cpu", "cuda", "meta"):
            raise GraftError(f"Graft has no target for tensors on {device}")
        target = self.target or ("cuda" if device.type == "cuda" else "cpu")
        arch = self.arch
        if arch is None and target == "cuda" and torch.cuda.is_available():
            gpu = device if device.type == "cuda" else None
            arch = "sm_{}{}".format(*torch.cuda.get_device_capability(gpu))
        delegates = find_defaults(target) if self.delegates is None else self.delegates
        return dataclasses.replace(self, target=target, arch=arch, delegates=delegates)
