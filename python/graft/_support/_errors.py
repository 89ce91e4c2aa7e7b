"""The exceptions that Graft raises."""

import contextlib


class GraftError(RuntimeError):
    """Graft cannot trace, compile, load or run something. The message says why."""


class IndexOutOfRangeError(GraftError, IndexError):
    """Eager PyTorch raises IndexError or RuntimeError here, by operator. This is both."""


class ArgumentError(GraftError):
    """An input has the wrong type, shape or device, or breaks a guard."""


class CheckError(GraftError):
    """One of the program's own checks failed."""


class DeviceError(GraftError):
    """The processor or GPU is missing, cannot run the program, or reported a failure."""


class LayoutError(GraftError):
    """An input is right but for its strides or alignment."""


class OverlapError(GraftError):
    """An input that the program writes shares memory with another."""


class PrepareError(GraftError):
    """A delegate could not prepare the region that is step `step` of an entry point."""

    def __init__(self, message: str, entry: str, step: int) -> None:
        super().__init__(message)
        self.entry = entry
        self.step = step


def name_exception(kind: type) -> str:
    """Return the name by which a check knows the class that it raises."""
    return f"{kind.__module__}.{kind.__qualname__}"


def make_check_error(name: str, message: str) -> Exception:
    """Return a `GraftError` that is also of the class that eager raises, if that is loaded."""
    kinds: list[type[Exception]] = [Exception]
    for kind in kinds:
        kinds += kind.__subclasses__()
    for kind in reversed(kinds):
        if name_exception(kind) != name or issubclass(CheckError, kind):
            continue
        # The class may be final, or take arguments of its own.
        with contextlib.suppress(TypeError):
            members = {"__init__": Exception.__init__, "__str__": Exception.__str__}
            error: Exception = type(kind.__name__, (kind, CheckError), members)(message)
            return error
    return CheckError(message)
