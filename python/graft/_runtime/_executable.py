"""A loaded `.graft` file, and its signature as `docs/artifact.md` defines it."""

from __future__ import annotations

import copy
import ctypes
import dataclasses
import json
import weakref
from collections.abc import Sequence
from typing import Any

from graft._runtime import _c_api, _delegates


@dataclasses.dataclass(frozen=True)
class Argument:
    """What became of one traced argument."""

    kind: str
    origin: str
    persistent: bool
    paths: list[str]
    keys: list[str]
    expressions: list[str]
    identifiers: list[str]
    other_keys: Sequence[str] = ()
    input: int | None = None
    object: int | None = None
    constant: Any = None
    size: str | None = None
    dtype: str = ""
    sizes: Sequence[int | str] = ()
    strides: Sequence[int | str] = ()
    order: Sequence[int] = ()
    static: bool = False
    frozen: bool = False
    quantized: bool = False
    seed: bool = False
    # Whether only the initializer reads it, and if so, perhaps how to get it back.
    consumed: bool = False
    packed: dict[str, Any] | None = None
    # Each is a property, and the branch that it decided.
    guards: Sequence[Sequence[str]] = ()


@dataclasses.dataclass(frozen=True)
class Result:
    """Where one traced result comes from."""

    kind: str
    output: int | None = None
    object: int | None = None
    position: int = 0
    view: dict[str, Any] | None = None
    reported: int = 0
    constant: Any = None


@dataclasses.dataclass(frozen=True)
class Signature:
    """The calling convention and the steps."""

    arguments: list[Argument]
    results: list[Result]
    steps: list[dict[str, Any]]
    reported: int
    frontend: str | None
    report: str
    # The last argument of a program that draws random numbers. No caller passes it.
    seed: Argument | None = None

    @classmethod
    def parse(cls, text: bytes) -> Signature:
        """Read the runtime's JSON."""
        fields = json.loads(text)
        arguments = fields["arguments"] = [Argument(**each) for each in fields["arguments"]]
        fields["seed"] = arguments.pop() if arguments and arguments[-1].seed else None
        fields["results"] = [Result(**each) for each in fields["results"]]
        return cls(**fields)

    def get_written(self) -> list[int]:
        """Return the positions of the arguments that a call changes."""
        return [result.position for result in self.results if result.kind == "write"]


class Executable:
    """One entry point of a parsed program, bound to no device and no weights."""

    def __init__(self, artifact: bytes, opaque: Sequence[Any] = (), delegates: Any = None) -> None:
        self.artifact = artifact
        self.opaque = opaque
        self.given_delegates = delegates
        self._open(_c_api.library().graftProgramLoad, artifact, len(artifact))

    def _open(self, function: Any, *arguments: Any) -> None:
        library, self.handle = _c_api.library(), ctypes.c_void_p()
        _c_api.check(function(*arguments, self.handle))
        weakref.finalize(self, library.graftProgramDestroy, self.handle).atexit = False
        self.name: str = library.graftProgramGetName(self.handle).decode(errors="replace")
        self.target: str = library.graftProgramGetTarget(self.handle).decode()
        self.signature = Signature.parse(library.graftProgramGetSignature(self.handle))
        self.num_inputs: int = library.graftProgramGetNumInputs(self.handle)
        names = (step["delegate"] for step in self.signature.steps if "delegate" in step)
        self.delegates = _delegates.find_needed(names, self.given_delegates)

    def get_entries(self) -> dict[str, Executable]:
        """Return every entry point of the file, of which this is the first."""
        library, entries = _c_api.library(), [self]
        for position in range(1, library.graftProgramGetNumEntries(self.handle)):
            entries.append(copy.copy(self))
            entries[-1]._open(library.graftProgramGetEntry, self.handle, position)
        return {each.name: each for each in entries}
