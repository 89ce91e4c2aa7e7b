"""A tensor that calls write, and the value that it started from."""

from __future__ import annotations

import mmap

import torch

from graft._runtime._executable import Argument

# A smaller tensor is not worth pages of its own.
_MIN_MAPPED_BYTES = 1 << 16


def get_bytes(tensor: torch.Tensor) -> torch.Tensor:
    """Return the row-major bytes, which are the tensor's own if it lies that way."""
    dense = tensor.resolve_conj().resolve_neg().contiguous()
    return dense.as_strided([dense.numel()], [1]).view(torch.uint8)


def _get_element(tensor: torch.Tensor) -> torch.Tensor | None:
    """Return the one element of an expanded tensor."""
    return None if any(tensor.stride()) or not tensor.numel() else tensor[(0,) * tensor.ndim]


def compact(tensor: torch.Tensor) -> torch.Tensor:
    """Return a copy on the CPU. If a single value fills it, that is the value, expanded."""
    element = _get_element(tensor)
    if element is None and tensor.numel() > 1:
        data, width = get_bytes(tensor), tensor.itemsize
        if torch.equal(data[width:], data[:-width]):
            element = tensor[(0,) * tensor.ndim]
    return (tensor if element is None else element).to("cpu", copy=True).expand(tensor.shape)


class Buffer:
    """Its address never changes. `initial` is what `compact` gave, and is only ever read.

    On the CPU, one that starts as zeros takes a page of memory only once that page is written.
    """

    def __init__(self, initial: torch.Tensor, argument: Argument, device: torch.device) -> None:
        self.initial = initial
        self._argument, self._order = argument, list(argument.order)
        self._element = _get_element(initial)
        self._pages: mmap.mmap | None = None
        is_blank = self._element is not None and not get_bytes(self._element).any()
        if is_blank and device.type == "cpu" and initial.nbytes >= _MIN_MAPPED_BYTES:
            self._pages = mmap.mmap(-1, initial.nbytes, flags=mmap.MAP_PRIVATE)
            self.tensor = torch.frombuffer(self._pages, dtype=initial.dtype).as_strided(
                initial.shape, [int(stride) for stride in argument.strides]
            )
            # With large pages, the first row of each head would bring in a whole cache.
            self._advise(mmap.MADV_NOHUGEPAGE)
            return
        self.tensor = torch.empty_permuted(
            initial.shape, self._order, dtype=initial.dtype, device=device
        )
        if self._element is not None:
            self._element = self._element.to(device)
        self.reset()

    def _advise(self, advice: int) -> bool:
        """The system refuses if it has no large pages, or if the process has locked its memory."""
        if self._pages is None:
            return False
        try:
            self._pages.madvise(advice)
        except OSError:
            return False
        return True

    def reset(self) -> None:
        """Return to the initial value."""
        if not self._advise(mmap.MADV_DONTNEED):
            self.tensor.copy_(self.initial if self._element is None else self._element)

    def assign(self, value: torch.Tensor) -> None:
        """Take a value, without touching the pages in which it is zero."""
        if self._pages is None:
            self.tensor.copy_(value)
            return
        self.reset()
        source, own = (get_bytes(each.permute(self._order)) for each in (value.cpu(), self.tensor))
        whole = len(own) - len(own) % mmap.PAGESIZE
        source_pages, own_pages = (each[:whole].view(-1, mmap.PAGESIZE) for each in (source, own))
        used = source_pages.amax(dim=1) != 0
        own_pages[used] = source_pages[used]
        if source[whole:].any():
            own[whole:] = source[whole:]

    def clone(self) -> Buffer:
        """Return a buffer that has the same value and the same initial one."""
        other = Buffer(self.initial, self._argument, self.tensor.device)
        other.assign(self.tensor)
        return other
