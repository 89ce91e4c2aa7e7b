"""The loop that extends sequences a token at a time."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from transformers.generation import stopping_criteria as criteria

from graft._generation._choice import Chooser
from graft._generation._lanes import Lanes, Prediction


class _Stopper:
    """Tests the length and the stop tokens on Python's integers, as tensors are slower."""

    def __init__(self, given: Sequence[Any], rows: int, pad: torch.Tensor | None) -> None:
        self.is_live = [True] * rows
        self.max_length = 2**62
        self._tokens: set[int] = set()
        self._others = []
        for each in given:
            if type(each) is criteria.MaxLengthCriteria:
                self.max_length = min(self.max_length, each.max_length)
            elif type(each) is criteria.EosTokenCriteria:
                self._tokens.update(each.eos_token_id.flatten().tolist())
            else:
                self._others.append(each)
        self._pad = pad if any(hasattr(each, "eos_token_id") for each in given) else None

    @property
    def pads(self) -> bool:
        """Whether a row that has stopped gets padding. Otherwise it goes on with the rest."""
        return self._pad is not None

    def pad(self, tokens: torch.Tensor) -> torch.Tensor:
        if self._pad is None or all(self.is_live):
            return tokens
        return tokens.where(torch.tensor(self.is_live, device=tokens.device)[:, None], self._pad)

    def is_done(self, sequences: torch.Tensor, tokens: torch.Tensor, scores: Any) -> bool:
        live = zip(self.is_live, tokens.tolist(), strict=True)
        self.is_live = [was and token not in self._tokens for was, (token,) in live]
        for each in self._others:
            stops = torch.as_tensor(each(sequences, scores)).expand(len(self.is_live)).tolist()
            self.is_live = [was and not x for was, x in zip(self.is_live, stops, strict=True)]
        return sequences.shape[1] >= self.max_length or not any(self.is_live)


def extend(
    lanes: Lanes,
    chooser: Chooser,
    prompts: torch.Tensor,
    prediction: Prediction,
    *,
    capacity: int,
    stopping: Sequence[Any],
    settings: Any,
    streamer: Any,
) -> dict[str, Any]:
    """Continue prompts that the lanes have read. Return the fields of transformers' output."""
    rows, length = prompts.shape
    stopper = _Stopper(stopping, rows, settings._pad_token_tensor)
    room = prompts.new_empty(rows, max(min(capacity, stopper.max_length), length + 1))
    room[:, :length] = sequences = prompts
    kept: dict[str, Any] = {
        name: ()
        for name in ("scores", "logits")
        if settings.return_dict_in_generate and getattr(settings, f"output_{name}")
    }
    while True:
        tokens, scores = chooser.choose(sequences, *prediction)
        tokens = stopper.pad(tokens)
        room[:, length : length + 1] = tokens
        length += 1
        sequences = room[:, :length]
        for name in kept:
            kept[name] += (scores if name == "scores" else prediction[1],)
        if streamer is not None:
            streamer.put(tokens[:, 0].to("cpu", copy=True))
        if stopper.is_done(sequences, tokens, kept.get("scores")):
            break
        if length == capacity:
            message = f"generation stopped early, at this Generator's max_length of {capacity}"
            warnings.warn(message, stacklevel=2)
            break
        is_wanted = stopper.is_live if stopper.pads and not kept else [True] * rows
        prediction = lanes.advance(tokens, is_wanted)
    return {"sequences": sequences.contiguous(), **kept}
