"""Philox-4x32-10 in tensor operations, so that it compiles for every target.

Each 32-bit word is held in an int64, whose products wrap to the same bits as unsigned ones.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch

_WORD = 0xFFFFFFFF
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_ROUNDS = 10


def _split(value: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return value & _WORD, (value >> 32) & _WORD


def get_words(
    seed: torch.Tensor, offset: torch.Tensor, stream: torch.Tensor
) -> Sequence[torch.Tensor]:
    """Return four random words. `offset` is the low half of the counter, and `stream` the high."""
    key = _split(seed)
    words = (*_split(offset), *_split(stream))
    for number in range(_ROUNDS):
        low, high = zip(
            _split(words[0] * _MULTIPLIERS[0]), _split(words[2] * _MULTIPLIERS[1]), strict=True
        )
        first, second = (
            (k + number * step) & _WORD for k, step in zip(key, _KEY_STEPS, strict=True)
        )
        words = high[1] ^ words[1] ^ first, low[1], high[0] ^ words[3] ^ second, low[0]
    return words


def get_uniform(seed: torch.Tensor, offset: torch.Tensor, stream: torch.Tensor) -> torch.Tensor:
    """Return a float64 in [0, 1) with 53 random bits."""
    high, low, *_ = get_words(seed, offset, stream)
    return (high * 2**21 + (low >> 11)).double() * 2.0**-53
