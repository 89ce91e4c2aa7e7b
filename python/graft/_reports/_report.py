"""Says what a compiled program consists of."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

from graft._reports._report_page import draw_page
from graft._runtime._executable import Executable


@dataclasses.dataclass(frozen=True)
class InputReport:
    """One path to one input. Tied tensors have an entry for each of their paths."""

    path: str
    # The path as a state-dict key, as Python, and as an identifier that no other path has.
    key: str
    expression: str
    identifier: str
    # "parameter", "buffer", "constant" or "argument".
    origin: str
    # "tensor", "scalar", "size", "guarded", "object" or "dropped".
    passed_as: str
    static: bool
    constant: bool
    written: bool


@dataclasses.dataclass(frozen=True)
class Fallback:
    """An operator that PyTorch runs."""

    operator: str
    where: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Report:
    """What `Program.explain` returns. `str` of it is the text form."""

    target: str
    inputs: tuple[InputReport, ...]
    # The name of the kernel of each launch in a call. "+" joins kernels that share one.
    launches: tuple[str, ...]
    fallbacks: tuple[Fallback, ...]
    # Which ops went where: the JSON of `graft-explain`, as docs/delegates.md defines it.
    placement: dict[str, Any]
    _placement_text: str = dataclasses.field(repr=False)

    def to_html(self) -> str:
        """Return a self-contained page that draws the module tree and the regions."""
        return draw_page(self.target, self.placement)

    def __str__(self) -> str:
        written = [each.path for each in self.inputs if each.written]
        lines = [
            f"target: {self.target}",
            f"launches in a call: {len(self.launches)}, of {len(set(self.launches))} kernels",
            f"inputs with a static address: {sum(each.static for each in self.inputs)}",
            f"inputs with constant contents: {sum(each.constant for each in self.inputs)}",
            f"inputs written in place: {len(written)}",
            *(f"  {path}" for path in written),
            f"operators that PyTorch runs: {len(self.fallbacks)}",
            *(f"  {each.where}: {each.operator}: {each.reason}" for each in self.fallbacks),
            "",
            self._placement_text.rstrip(),
        ]
        return "\n".join(lines)


def make_report(executable: Executable) -> Report:
    """Read a program's signature."""
    signature = executable.signature
    written = signature.get_written()
    inputs = (
        # A buffer that a delegate owns is bound as early as a constant, but is none.
        InputReport(
            *names,
            each.origin,
            each.kind,
            each.static,
            each.frozen and at not in written,
            at in written,
        )
        for at, each in enumerate(signature.arguments)
        for names in zip(each.paths, each.keys, each.expressions, each.identifiers, strict=True)
    )
    fallbacks = (
        Fallback(each["name"], each["where"], each["reason"])
        for step in signature.steps
        if step.get("delegate") == "pytorch"
        for each in step["operators"]
    )
    launches: list[str] = []
    for step in signature.steps:
        if "kernel" in step:
            launches.append(
                f"{launches.pop()}+{step['kernel']}" if "joined" in step else step["kernel"]
            )
    placement = json.loads(signature.report)
    text = placement.pop("text")
    return Report(
        executable.target, tuple(inputs), tuple(launches), tuple(fallbacks), placement, text
    )
