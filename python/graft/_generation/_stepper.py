"""Chooses a lane's tokens on the GPU and feeds them back to the model, without the host."""

from __future__ import annotations

import dataclasses
import functools

import numpy as np
import torch

from graft._generation._choice import Recipe
from graft._generation._sampler import MAX_TOP_K, RING
from graft._program._program import Program
from graft._program._recorder import Recorder, Recording

_MAX_RECORDINGS = 8


@dataclasses.dataclass(frozen=True)
class _Stages:
    """What decides the launches of a step. All other settings are in tensors."""

    adjusts: bool
    top_k: int | None
    samples: bool

    @classmethod
    def find(cls, recipe: Recipe, vocabulary: int) -> _Stages:
        adjusts = (recipe.penalty, recipe.bans, recipe.temperature) != (None, None, None)
        # Truncation never removes the best token.
        truncates = recipe.samples and (recipe.top_k, recipe.top_p) != (None, None)
        top_k = min(recipe.top_k or vocabulary, vocabulary)
        return cls(adjusts, top_k if truncates else None, recipe.samples)


class Stepper:
    """Holds the tensors that one step leaves for the next. They never move, so a step is a graph.

    The token that goes in the slot `start` is noted in the column `start % RING` of `ring`.
    """

    def __init__(
        self, decode: Program, sampler: Program, recorder: Recorder, logits: torch.Tensor
    ) -> None:
        self._decode, self._recorder = decode, recorder
        self._entries = {name: sampler[name] for name in sampler}
        rows, vocabulary = logits.shape
        zeros = functools.partial(torch.zeros, device=logits.device)
        with torch.inference_mode(False):
            self._ids, self._start, self.ring, self._random = (
                zeros(sizes, dtype=torch.int64)
                for sizes in [(rows, 1), (), (rows, RING), (rows, 3)]
            )
            self._seen = zeros(rows, vocabulary, dtype=torch.bool)
            self._banned = zeros(vocabulary, dtype=torch.bool)
            self._penalty, self._temperature, self._top_p = (
                zeros((), dtype=torch.float32) for _ in range(3)
            )
        # What was last copied to `_banned`.
        self._mask: torch.Tensor | None = None
        self._stages = _Stages(adjusts=False, top_k=None, samples=False)
        # The one used last comes last. None stands for a step that cannot be recorded.
        self._recordings: dict[_Stages, Recording | None] = {}

    def begin(self, recipe: Recipe, prompts: torch.Tensor, random: torch.Tensor, held: int) -> None:
        """Start after `held` slots. `random` has each row's seed, first offset and stream."""
        self._stages = _Stages.find(recipe, len(self._banned))
        if self._stages in self._recordings:
            self._recordings[self._stages] = self._recordings.pop(self._stages)
        self._start.fill_(held - 1)
        if self._stages.adjusts:
            self._ids.copy_(prompts[:, -1:], non_blocking=True)
            self._penalty.fill_(recipe.penalty or 1)
            self._temperature.fill_(recipe.temperature or 1)
            self._banned.zero_()
            self._mask = None
        if recipe.penalty is not None:
            seen = np.zeros(self._seen.shape, bool)
            np.put_along_axis(seen, prompts.numpy(), True, 1)
            self._seen.copy_(torch.from_numpy(seen), non_blocking=True)
        if recipe.samples:
            self._top_p.fill_(1 if recipe.top_p is None else recipe.top_p)
            shift = random.new_tensor([0, held - 1, 0])
            self._random.copy_(random - shift, non_blocking=True)

    def ban(self, mask: torch.Tensor | None) -> None:
        """Rule out these tokens, and no others, in the steps that are queued from now on."""
        if mask is None and self._mask is not None:
            self._banned.zero_()
        elif mask is not None and mask is not self._mask:
            self._banned.copy_(mask)
        self._mask = mask

    def choose(self, best: torch.Tensor, scores: torch.Tensor) -> None:
        """Queue the choice of the tokens that follow from the model's results."""
        entries, stages, top_k = self._entries, self._stages, self._stages.top_k
        state = self._ids, self._start, self.ring
        if stages.adjusts:
            numbers = self._penalty, self._temperature
            scores = entries["adjust"](scores, self._ids, self._seen, self._banned, *numbers)
        if not stages.samples:
            entries["advance"](entries["pick"](scores) if stages.adjusts else best, *state)
        elif top_k is None:
            entries["sample"](scores, *state, self._random)
        elif top_k <= MAX_TOP_K:
            entries["sample_best"](scores, *state, self._random, self._top_p, top_k)
        else:
            entries["sample"](entries["truncate"](scores, self._top_p, top_k), *state, self._random)

    def _call(self) -> None:
        self.choose(*self._decode(self._ids, self._start))

    def step(self) -> None:
        """Queue the decoding of the last tokens, and the choice of the next."""
        recordings = self._recordings
        if recording := recordings.get(self._stages):
            recording.replay()
            return
        self._call()
        if self._stages not in recordings:
            if len(recordings) == _MAX_RECORDINGS:
                del recordings[next(iter(recordings))]
            recordings[self._stages] = self._recorder.record(self._call)
