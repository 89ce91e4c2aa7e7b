"""The loops that extend sequences until they stop."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from transformers.generation import stopping_criteria as criteria

from graft._generation._choice import Chooser, Read, Recipe
from graft._generation._lanes import Lanes, Prediction
from graft._generation._run_ahead import RunAhead
from graft._generation._sequences import Sequences

# These take ids on any device. Other criteria get them where transformers would have them.
_HOST_CRITERIA = criteria.StopStringCriteria, criteria.MaxTimeCriteria


class _Stopper:
    """Tests the length and the stop tokens on Python's integers, as tensors are slower."""

    def __init__(
        self, given: Sequence[Any], rows: int, pad: torch.Tensor | None, read: Read
    ) -> None:
        self._read = read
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
        pads = any(hasattr(each, "eos_token_id") for each in given)
        self._pad = int(pad) if pad is not None and pads else None

    @property
    def pads(self) -> bool:
        """Whether a row that has stopped gets padding. Otherwise it goes on with the rest."""
        return self._pad is not None

    def pad(self, tokens: torch.Tensor) -> torch.Tensor:
        if self._pad is None or all(self.is_live):
            return tokens
        return tokens.where(torch.tensor(self.is_live, device=tokens.device)[:, None], self._pad)

    def pad_column(self, column: list[int]) -> list[int]:
        if self._pad is None:
            return column
        return [
            x if is_live else self._pad for x, is_live in zip(column, self.is_live, strict=True)
        ]

    def _ask(self, criterion: Any, sequences: Sequences, scores: Any) -> Any:
        if type(criterion) in _HOST_CRITERIA:
            return criterion(sequences.get_on_host(), scores).tolist()
        answer = criterion(sequences.get(), scores)
        if torch.is_tensor(answer):
            return self._read(answer.expand(len(self.is_live)))
        return torch.tensor(answer, device="cpu").expand(len(self.is_live)).tolist()

    def is_done(self, sequences: Sequences, column: list[int], scores: Any) -> bool:
        live = zip(self.is_live, column, strict=True)
        self.is_live = [was and token not in self._tokens for was, token in live]
        for each in self._others:
            stops = self._ask(each, sequences, scores)
            self.is_live = [was and not x for was, x in zip(self.is_live, stops, strict=True)]
        return sequences.length >= self.max_length or not any(self.is_live)


class Decoding:
    """Serves one call of `generate`. Making it reads tensors, so that comes before the prefill."""

    def __init__(
        self,
        lanes: Lanes,
        prompts: torch.Tensor,
        *,
        capacity: int,
        stopping: Sequence[Any],
        settings: Any,
        streamer: Any,
    ) -> None:
        self._lanes, self._capacity, self._streamer = lanes, capacity, streamer
        self._rows, length = prompts.shape
        self._stopper = _Stopper(stopping, self._rows, settings._pad_token_tensor, lanes.read)
        self._most = max(min(capacity, self._stopper.max_length), length + 1)
        self._sequences = Sequences(prompts, self._most)
        # The fields of transformers' output that have an element for each step.
        self.kept: dict[str, Any] = {
            name: ()
            for name in ("scores", "logits")
            if settings.return_dict_in_generate and getattr(settings, f"output_{name}")
        }

    def get_fields(self) -> dict[str, Any]:
        """Return those of transformers' output."""
        return {"sequences": self._sequences.get(), **self.kept}

    def _get_wanted(self) -> list[bool]:
        stopper = self._stopper
        return stopper.is_live if stopper.pads and not self.kept else [True] * self._rows

    def _append(self, column: list[int]) -> bool:
        """Tell whether generation goes on."""
        self._sequences.append(column)
        if self._streamer is not None:
            self._streamer.put(torch.tensor(column, device="cpu"))
        if self._stopper.is_done(self._sequences, column, self.kept.get("scores")):
            return False
        if self._sequences.length == self._capacity:
            message = (
                f"generation stopped early, at this Generator's max_length of {self._capacity}"
            )
            warnings.warn(message, stacklevel=2)
            return False
        return True

    def extend(self, chooser: Chooser, prediction: Prediction) -> None:
        """Continue the prompts that the lanes have read, and read each token before the next."""
        sequences, kept, read = self._sequences, self.kept, self._lanes.read
        while True:
            tokens, logits = prediction
            scores = logits
            if "scores" in kept or not chooser.keeps(sequences, tokens, read):
                tokens, scores = chooser.choose(sequences, logits)
            tokens = self._stopper.pad(tokens)
            column = [token for (token,) in read(tokens)]
            for name in kept:
                kept[name] += (scores if name == "scores" else logits,)
            if not self._append(column):
                return
            prediction = self._lanes.advance(tokens, column, self._get_wanted())

    def extend_ahead(self, recipe: Recipe) -> None:
        """Continue them with the GPU some steps ahead, and drop the tokens after the end."""
        run = RunAhead(self._lanes, recipe, self._sequences.get_on_host())
        count = self._most - self._sequences.length if self._streamer is None else 1
        try:
            while True:
                for column in run.take(count, self._get_wanted()):
                    if not self._append(self._stopper.pad_column(column)):
                        return
                count = self._most - self._sequences.length
        except BaseException:
            # The next call may be on another stream.
            run.wait()
            raise
