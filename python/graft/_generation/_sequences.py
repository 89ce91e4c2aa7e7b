"""The sequences that a call of `generate` extends."""

from __future__ import annotations

import torch


class Sequences:
    """Prompts, and the tokens after them, up to `most` in a row.

    A model's step leaves the processor's caches cold, so that each tensor operation after it takes
    tens of microseconds. New tokens therefore wait in a list until a tensor is asked for.
    """

    def __init__(self, prompts: torch.Tensor, most: int) -> None:
        rows, self.length = prompts.shape
        self._device = prompts.device
        self._room = torch.empty(rows, most, dtype=torch.int64, device="cpu")
        self._room[:, : self.length] = prompts
        self._waiting: list[list[int]] = []

    def append(self, column: list[int]) -> None:
        """Add a token to each row."""
        self._waiting.append(column)
        self.length += 1

    def get(self) -> torch.Tensor:
        """Return all the tokens so far, on the device of the prompts."""
        return self.get_on_host().to(self._device, non_blocking=True)

    def get_on_host(self) -> torch.Tensor:
        """Return all the tokens so far."""
        if self._waiting:
            first = self.length - len(self._waiting)
            self._room[:, first : self.length] = torch.tensor(self._waiting, device="cpu").T
            self._waiting.clear()
        return self._room[:, : self.length].contiguous()
