"""Gives a tensor that several entry points use the same origin in each."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from graft._capture._export import Capture
from graft._importer._trace import Origin
from graft._support._errors import GraftError
from graft._support._paths import Path


def _find_origins(captures: Mapping[str, Capture]) -> dict[int, Origin]:
    origins: dict[int, Origin] = {}
    owners: dict[Path, tuple[int, str]] = {}
    for name, capture in captures.items():
        for position, tensor in capture.state.items():
            origin = capture.trace.inputs[position].origin
            # Each trace numbers its literals anew.
            paths = [
                Path("graph", (("key", name), *path.steps)) if path.root == "graph" else path
                for path in origin.paths
            ]
            for path in paths:
                owner, other = owners.setdefault(path, (id(tensor), name))
                if owner != id(tensor):
                    raise GraftError(
                        f"{path} is one tensor in '{other}' and another in '{name}'; trace all "
                        "entry points from one model"
                    )
            known = origins.get(id(tensor), origin)
            joint = (*(known.paths if id(tensor) in origins else ()), *paths)
            origins[id(tensor)] = dataclasses.replace(
                origin if known.kind == "constant" else known,
                paths=tuple(dict.fromkeys(joint)),
                keys=tuple(dict.fromkeys((*known.keys, *origin.keys))),
            )
    return origins


def share_state(captures: Mapping[str, Capture]) -> dict[str, Capture]:
    """Return copies of the captures in which a path means the same tensor throughout."""
    if len(captures) == 1:
        return dict(captures)
    origins, shared = _find_origins(captures), {}
    for name, capture in captures.items():
        inputs = list(capture.trace.inputs)
        for at, tensor in capture.state.items():
            inputs[at] = dataclasses.replace(inputs[at], origin=origins[id(tensor)])
        trace = dataclasses.replace(capture.trace, inputs=inputs)
        shared[name] = dataclasses.replace(capture, trace=trace)
    return shared
