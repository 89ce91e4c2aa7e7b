"""The time of a call, by module."""

from __future__ import annotations

import dataclasses
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from graft._support import _files


@dataclasses.dataclass
class ModuleTime:
    """The seconds spent in all calls of a module, those of the modules it calls included."""

    path: str
    class_name: str
    seconds: float = 0.0
    children: list[ModuleTime] = dataclasses.field(default_factory=list)


def _format(module: ModuleTime, total: float, parent: str, depth: int) -> Iterator[str]:
    rest = module.path.removeprefix(parent)
    name = rest.removeprefix(".") if parent and rest[:1] in (".", "[") else module.path
    share = module.seconds / total if total else 0.0
    label = f"{name} ({module.class_name})" if module.class_name else name
    yield f"{module.seconds * 1e3:10.3f} ms {share:6.1%}  {'  ' * depth}{label}"
    for child in module.children:
        yield from _format(child, total, module.path, depth + 1)


def _make_events(
    steps: list[tuple[dict[str, Any], float]], start: float, depth: int
) -> Iterator[dict[str, Any]]:
    """Yield a span for each module call at `depth`, and within it those of what it ran."""

    def span(name: str, category: str, seconds: float, **details: Any) -> dict[str, Any]:
        times = {"ts": start * 1e6, "dur": seconds * 1e6}
        return {
            "name": name,
            "cat": category,
            "ph": "X",
            "pid": 0,
            "tid": 0,
            "args": details,
        } | times

    for call, group in itertools.groupby(steps, lambda each: each[0]["stack"][depth : depth + 1]):
        inner = list(group)
        if call:
            yield span(call[0]["path"], "module", sum(each[1] for each in inner), **call[0])
            yield from _make_events(inner, start, depth + 1)
        for step, seconds in inner:
            if not call:
                name = step.get("kernel") or step.get("delegate") or step["control"]
                yield span(name, "step", seconds, where=step["where"])
            start += seconds


class Profile:
    """What `Program.profile` returns. `str` of it is the tree of modules.

    A kernel counts for the module of its dominant op, whatever was fused into it.
    """

    root: ModuleTime

    def __init__(self, steps: Sequence[dict[str, Any]], seconds: Sequence[float]) -> None:
        self._steps = list(zip(steps, seconds, strict=True))
        self.root = ModuleTime("total", "", sum(seconds))
        for step, spent in self._steps:
            module = self.root
            for call in step["stack"]:
                child = next((each for each in module.children if each.path == call["path"]), None)
                if child is None:
                    child = ModuleTime(call["path"], call["class"])
                    module.children.append(child)
                child.seconds += spent
                module = child

    def __str__(self) -> str:
        return "\n".join(_format(self.root, self.root.seconds, "", 0))

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the steps, nested in their modules, for Perfetto or chrome://tracing."""
        text = json.dumps({"traceEvents": [*_make_events(self._steps, 0, 0)]})
        _files.replace(path, lambda file: file.write_text(text))
