"""Chooses tokens as transformers' logits processors would, with the compiled sampler.

A processor that the sampler has no entry point for runs as it is, on the logits' device.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from transformers.generation import logits_process as processors

from graft._program._program import Program

# Takes the sequences so far and the scores, and gives new scores.
_Stage = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


def _find_ban(processor: Any) -> tuple[torch.Tensor, range] | None:
    """For a processor that only rules out tokens: those, and at which lengths of the sequence."""
    match type(processor):
        case processors.MinLengthLogitsProcessor:
            return processor.eos_token_id, range(processor.min_length)
        case processors.MinNewTokensLengthLogitsProcessor:
            end = processor.prompt_length_to_skip + processor.min_new_tokens
            return processor.eos_token_id, range(end)
        case processors.SuppressTokensLogitsProcessor:
            return processor.suppress_tokens, range(2**62)
        case processors.SuppressTokensAtBeginLogitsProcessor:
            first = processor.begin_index
            return processor.begin_suppress_tokens, range(first, first + 1)
    return None


def _is_truncation(processor: Any, kind: type) -> bool:
    return (
        type(processor) is kind
        and getattr(processor, "filter_value", None) == -math.inf
        and getattr(processor, "min_tokens_to_keep", 1) == 1
    )


def _run_in_pytorch(processor: Any, sequences: torch.Tensor, scores: torch.Tensor) -> Any:
    """A processor may write to the scores, which may be logits that are kept."""
    return processor(sequences, scores.clone())


class Chooser:
    """Serves one call of `generate`."""

    def __init__(
        self, sampler: Program, given: Sequence[Any], logits: torch.Tensor, *, samples: bool
    ) -> None:
        self._sampler = sampler
        self._device, self._vocabulary = logits.device, logits.shape[1]
        self._stages: list[_Stage] = []
        for bans, group in itertools.groupby(given, lambda each: _find_ban(each) is not None):
            run = list(group)
            self._stages += [self._suppress(run)] if bans else self._translate(run)
        self._pick, self._draw = sampler["pick"], sampler["draw"]
        self._random = torch.randint(2**62, (2,), device=self._device) if samples else None
        self._next_offset = torch.tensor([0, 1], device=self._device)

    def _number(self, value: float) -> torch.Tensor:
        return torch.tensor(value, dtype=torch.float32, device=self._device)

    def _suppress(self, group: list[Any]) -> _Stage:
        entry, bans = self._sampler["suppress"], [x for x in map(_find_ban, group) if x]
        masks: dict[tuple[bool, ...], torch.Tensor] = {}

        def stage(sequences: torch.Tensor, scores: torch.Tensor) -> Any:
            active = tuple(sequences.shape[1] in lengths for _, lengths in bans)
            if not any(active):
                return scores
            if active not in masks:
                chosen = itertools.compress(bans, active)
                ids = torch.cat([ids.to(self._device).flatten() for ids, _ in chosen])
                masks[active] = torch.isin(torch.arange(self._vocabulary, device=ids.device), ids)
            return entry(scores, masks[active])

        return stage

    def _penalize(self, penalty: float) -> _Stage:
        entry, number = self._sampler["penalize"], self._number(penalty)
        return lambda sequences, scores: entry(scores, sequences.contiguous(), number)

    def _bind(self, name: str, *arguments: Any) -> _Stage:
        entry = self._sampler[name]
        return lambda _, scores: entry(scores, *arguments)

    def _translate(self, rest: list[Any]) -> Iterator[_Stage]:
        while rest:
            each = rest.pop(0)
            kind = type(each)
            if (
                kind is processors.RepetitionPenaltyLogitsProcessor
                and not each.prompt_ignore_length
            ):
                yield self._penalize(each.penalty)
            elif kind is processors.TemperatureLogitsWarper:
                yield self._bind("scale", self._number(each.temperature))
            elif _is_truncation(each, processors.TopKLogitsWarper):
                has_share = rest and _is_truncation(rest[0], processors.TopPLogitsWarper)
                share = self._number(rest.pop(0).top_p if has_share else 1)
                yield self._bind("truncate", share, min(each.top_k, self._vocabulary))
            elif _is_truncation(each, processors.TopPLogitsWarper):
                yield self._bind("truncate", self._number(each.top_p), self._vocabulary)
            else:
                yield functools.partial(_run_in_pytorch, each)

    def choose(
        self, sequences: torch.Tensor, best: torch.Tensor, logits: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a column of next tokens, and the scores that they were chosen by."""
        scores = logits
        for stage in self._stages:
            scores = stage(sequences, scores)
        if self._random is not None:
            return self._draw(scores, self._random.add_(self._next_offset)), scores
        return best if scores is logits else self._pick(scores), scores
