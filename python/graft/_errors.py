"""The exceptions that Graft raises."""


class GraftError(RuntimeError):
    """Graft cannot trace, compile, load or run something. The message says why."""


class IndexOutOfRangeError(GraftError, IndexError):
    """Eager PyTorch raises IndexError or RuntimeError here, by operator. This is both."""


class LayoutError(GraftError):
    """An input is right but for its strides or alignment."""


class OverlapError(GraftError):
    """An input that the program writes shares memory with another."""


class PrepareError(GraftError):
    """A delegate could not prepare the region that is step `step` of the program."""

    def __init__(self, message: str, step: int) -> None:
        super().__init__(message)
        self.step = step
