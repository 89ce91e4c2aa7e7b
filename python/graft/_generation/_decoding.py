"""The loop that extends sequences a token at a time."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from transformers.generation import stopping_criteria as criteria

from graft._generation._choice import Chooser
from graft._generation._lanes import Lanes, Prediction
from graft._generation._sequences import Sequences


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

    def is_done(self, sequences: Sequences, column: list[int], scores: Any) -> bool:
        live = zip(self.is_live, column, strict=True)
        self.is_live = [was and token not in self._tokens for was, token in live]
        for each in self._others:
            stops = torch.as_tensor(each(sequences.get(), scores)).expand(len(column)).tolist()
            self.is_live = [was and not x for was, x in zip(self.is_live, stops, strict=True)]
        return sequences.length >= self.max_length or not any(self.is_live)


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
    sequences = Sequences(prompts, max(min(capacity, stopper.max_length), length + 1))
    kept: dict[str, Any] = {
        name: ()
        for name in ("scores", "logits")
        if settings.return_dict_in_generate and getattr(settings, f"output_{name}")
    }
    while True:
        tokens, logits = prediction
        scores = logits
        if "scores" in kept or not chooser.keeps(sequences, tokens):
            tokens, scores = chooser.choose(sequences, logits)
        tokens = stopper.pad(tokens)
        column = [token for (token,) in tokens.tolist()]
        sequences.append(column)
        for name in kept:
            kept[name] += (scores if name == "scores" else logits,)
        if streamer is not None:
            streamer.put(torch.tensor(column, device="cpu"))
        if stopper.is_done(sequences, column, kept.get("scores")):
            break
        if sequences.length == capacity:
            message = f"generation stopped early, at this Generator's max_length of {capacity}"
            warnings.warn(message, stacklevel=2)
            break
        is_wanted = stopper.is_live if stopper.pads and not kept else [True] * rows
        prediction = lanes.advance(tokens, column, is_wanted)
    return {"sequences": sequences.get(), **kept}
