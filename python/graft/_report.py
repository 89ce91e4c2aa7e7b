"""Says what a compiled program consists of."""

from __future__ import annotations

import dataclasses

from graft._executable import Executable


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
    # The name of the kernel of each launch in a call.
    launches: tuple[str, ...]
    fallbacks: tuple[Fallback, ...]
    # The paths of inputs, by what is known of them.
    static: tuple[str, ...]
    constant: tuple[str, ...]
    written: tuple[str, ...]

    @classmethod
    def of(cls, executable: Executable) -> Report:
        """Read a program's signature."""
        signature = executable.signature
        arguments = signature.arguments
        return cls(
            executable.target,
            tuple(step["kernel"] for step in signature.steps if "kernel" in step),
            tuple(
                Fallback(each["name"], each["where"], each["reason"])
                for step in signature.steps
                for each in step.get("operators", ())
            ),
            tuple(each.paths[0] for each in arguments if each.static),
            tuple(each.paths[0] for each in arguments if each.frozen),
            tuple(arguments[position].paths[0] for position in signature.get_written()),
        )

    def __str__(self) -> str:
        lines = [
            f"target: {self.target}",
            f"launches in a call: {len(self.launches)}, of {len(set(self.launches))} kernels",
            f"inputs with a static address: {len(self.static)}",
            f"inputs with constant contents: {len(self.constant)}",
            f"inputs written in place: {len(self.written)}",
            *(f"  {path}" for path in self.written),
            f"operators that PyTorch runs: {len(self.fallbacks)}",
            *(f"  {each.where}: {each.operator}: {each.reason}" for each in self.fallbacks),
        ]
        return "\n".join(lines)
