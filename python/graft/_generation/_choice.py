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

from graft._generation._sequences import Sequences
from graft._program._program import Program

# Takes the sequences so far and the scores, and gives new scores.
_Stage = Callable[[Sequences, torch.Tensor], torch.Tensor]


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


def _run_in_pytorch(processor: Any, sequences: Sequences, scores: torch.Tensor) -> Any:
    """A processor may write to the scores, which may be logits that are kept."""
    return processor(sequences.get(), scores.clone())


class _Bans:
    """The stage for a run of processors that only rule out tokens."""

    def __init__(self, sampler: Program, given: Sequence[Any]) -> None:
        self._suppress = sampler["suppress"]
        bans = filter(None, map(_find_ban, given))
        self._bans = [(frozenset(ids.flatten().tolist()), lengths) for ids, lengths in bans]
        self._masks: dict[tuple[frozenset[int], ...], torch.Tensor] = {}

    def _get_active(self, length: int) -> tuple[frozenset[int], ...]:
        return tuple(ids for ids, lengths in self._bans if length in lengths)

    def allows(self, length: int, tokens: torch.Tensor) -> bool:
        active = self._get_active(length)
        return all(token not in ids for ids in active for (token,) in tokens.tolist())

    def __call__(self, sequences: Sequences, scores: torch.Tensor) -> Any:
        active = self._get_active(sequences.length)
        if not active:
            return scores
        if active not in self._masks:
            banned = scores.new_tensor([each for ids in active for each in ids], dtype=torch.int64)
            tokens = torch.arange(scores.shape[1], device=scores.device)
            self._masks[active] = torch.isin(tokens, banned)
        return self._suppress(scores, self._masks[active])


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
            self._stages += [_Bans(sampler, run)] if bans else self._translate(run)
        self._pick, self._draw = sampler["pick"], sampler["draw"]
        self._random = torch.randint(2**62, (2,), device="cpu").numpy() if samples else None

    def _number(self, value: float) -> torch.Tensor:
        return torch.tensor(value, dtype=torch.float32, device=self._device)

    def _penalize(self, penalty: float) -> _Stage:
        entry, number = self._sampler["penalize"], self._number(penalty)
        return lambda sequences, scores: entry(scores, sequences.get(), number)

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

    def keeps(self, sequences: Sequences, best: torch.Tensor) -> bool:
        """Tell whether the model's best tokens are surely chosen, so that no score is needed."""
        return self._random is None and all(
            isinstance(each, _Bans) and each.allows(sequences.length, best) for each in self._stages
        )

    def choose(
        self, sequences: Sequences, scores: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a column of next tokens for the logits, and the scores that chose them."""
        for stage in self._stages:
            scores = stage(sequences, scores)
        if self._random is None:
            return self._pick(scores), scores
        self._random[1] += 1
        return self._draw(scores, torch.from_numpy(self._random).to(self._device)), scores
