"""The state of a recurrent or convolutional layer, which has no slots and cannot be rewound."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn
from transformers import cache_utils

_KINDS = "conv_states", "recurrent_states"


class States(nn.Module):
    """Buffers shaped like the states in `example`, a layer of a cache that the model has filled."""

    def __init__(self, example: Any) -> None:
        super().__init__()
        self.count, self.widths = example.number_of_states, dict(example.conv_kernel_size)
        self.places: list[tuple[str, int]] = []
        for kind in _KINDS:
            for number, state in getattr(example, kind).items():
                if state is not None:
                    self.places.append((kind, number))
                    zeros = state.new_zeros(state.shape)
                    self.register_buffer(f"{kind}_{number}", zeros, persistent=False)

    def get(self, kind: str, number: int) -> torch.Tensor:
        """Return one of the buffers."""
        return self.get_buffer(f"{kind}_{number}")


class StatesView(cache_utils.LinearAttentionLayer):  # type: ignore[misc]
    """Gives the model copies to change, which are zero at the start of a sequence."""

    def __init__(self, states: States, start: torch.Tensor | int) -> None:
        cache_utils.LinearAttentionLayer.__init__(self, states.count)
        self._states, self._start = states, start
        self.conv_kernel_size = dict(states.widths)
        self.has_previous_state = dict.fromkeys(range(states.count), True)
        for kind, number in states.places:
            getattr(self, kind)[number] = self._read(kind, number)
            getattr(self, f"is_{kind}_initialized")[number] = True

    def _read(self, kind: str, number: int) -> torch.Tensor:
        kept = self._states.get(kind, number)
        return kept.masked_fill(torch.as_tensor(self._start == 0, device=kept.device), 0)

    def keep(self, is_token: torch.Tensor) -> None:
        """Store the changes, but not those of a row that was given padding."""
        for kind, number in self._states.places:
            new = getattr(self, kind)[number]
            rows = is_token.reshape(-1, *[1] * (new.ndim - 1))
            self._states.get(kind, number).copy_(new.where(rows, self._read(kind, number)))
