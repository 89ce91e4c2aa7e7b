"""What a user writes, or names, to have regions of a program run by something else."""

from __future__ import annotations

import ctypes
import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from torch import fx

from graft._runtime import _c_api
from graft._support import _native_files
from graft._support._errors import GraftError

_RESERVED = ("", "graft", "pytorch")


class Delegate:
    """Subclass this to run the operators of your choice yourself.

    `name` defaults to the class's, and is how a saved program finds the class again. `modules`
    limits the delegate to a selector or a list of them. A region of fewer than `min_region_size`
    operators is not worth the delegate's while. With `handles_mutation`, it also gets each
    written buffer that, within an entry point, only its region uses.
    """

    name: str = ""
    modules: str | Sequence[str] | None = None
    min_region_size: int = 1
    handles_mutation: bool = False

    _by_name: ClassVar[dict[str, type[Delegate]]] = {}

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)
        Delegate._by_name[cls.name] = cls

    def claim(self, node: fx.Node) -> bool | str:
        """Return True to take a call of an ATen operator, or else the reason not to."""
        raise NotImplementedError

    def prepare(self, region: fx.GraphModule) -> Callable[..., Any]:
        """Return a function that takes the region's inputs and gives its tuple of results.

        The region's buffers are the tensors that the delegate owns. This is called again whenever
        they are replaced. If it raises, Graft compiles the region itself.
        """
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class NativeDelegate:
    """A delegate in a shared library, with the limits that a `Delegate` can have.

    Without `library`, it is `libGraftDelegate-NAME.so` in a folder of `GRAFT_DELEGATE_PATH`, or
    among Graft's own.
    """

    name: str
    library: str | os.PathLike[str] | None = None
    modules: str | Sequence[str] | None = None
    min_region_size: int = 1


AnyDelegate = Delegate | NativeDelegate


def _find_library(name: str) -> Path | None:
    folders = [Path(each) for each in os.environ.get("GRAFT_DELEGATE_PATH", "").split(":") if each]
    files = (each / f"libGraftDelegate-{name}.so" for each in (*folders, _native_files.find("lib")))
    return next((file.resolve() for file in files if file.is_file()), None)


def _resolve(given: Any) -> AnyDelegate:
    if isinstance(given, str):
        given = Delegate._by_name.get(given) or NativeDelegate(given)
    if isinstance(given, type) and issubclass(given, Delegate):
        try:
            given = given()
        except TypeError as error:
            raise GraftError(f"pass an instance of the delegate '{given.name}': {error}") from error
    if not isinstance(given, AnyDelegate):
        raise GraftError(f"{given!r} is no graft.Delegate, graft.NativeDelegate or name of one")
    if not isinstance(given.name, str) or given.name in _RESERVED:
        raise GraftError(f"a delegate cannot be named {given.name!r}")
    if type(given.min_region_size) is not int or given.min_region_size < 1:
        raise GraftError(f"min_region_size of '{given.name}' must be an int of at least 1")
    if isinstance(given, Delegate):
        return given
    library = Path(given.library).resolve() if given.library else _find_library(given.name)
    if library is None:
        raise GraftError(
            f"there is no delegate '{given.name}': import the module that defines its class, or "
            f"put libGraftDelegate-{given.name}.so in a folder of GRAFT_DELEGATE_PATH"
        )
    return dataclasses.replace(given, library=library)


def resolve_delegates(given: Any) -> tuple[AnyDelegate, ...]:
    """Check a list of delegates, classes and names. A native one comes back with its library."""
    if not isinstance(given, list | tuple | None):
        raise GraftError(f"'delegates' is {given!r}, but must be a list")
    return tuple(map(_resolve, given or ()))


def find_needed(names: Iterable[str], given: Any) -> tuple[AnyDelegate, ...]:
    """Return the delegates that a saved program names, preferring those that are given."""
    known = {each.name: each for each in resolve_delegates(given)}
    return tuple(known.get(name) or _resolve(name) for name in set(names) - set(_RESERVED))


def load_runtime(delegate: NativeDelegate) -> _c_api.Delegate:
    """Return the library's GraftDelegate."""
    try:
        entry = ctypes.CDLL(str(delegate.library)).graftGetDelegate
    except (AttributeError, OSError) as error:
        raise GraftError(f"cannot load the delegate '{delegate.name}': {error}") from error
    entry.restype = ctypes.c_void_p
    return _c_api.Delegate.from_address(entry())


def read_error(delegate: NativeDelegate) -> str:
    """Return what the library says of its last failure on this thread, if anything."""
    entry = getattr(ctypes.CDLL(str(delegate.library)), "graftGetDelegateError", None)
    if entry is None:
        return ""
    entry.restype = ctypes.c_char_p
    return (entry() or b"").decode(errors="replace")


def find_defaults(target: str) -> tuple[AnyDelegate, ...]:
    """Return the delegates that serve when none are asked for: cuBLASLt, if it is there."""
    delegate = NativeDelegate("cublaslt", _find_library("cublaslt"))
    if target == "cpu" or delegate.library is None:
        return ()
    interface = load_runtime(delegate)
    device = 0 if target == "cuda" else _c_api.HOST
    return (delegate,) if interface.available(interface.user, device) else ()
