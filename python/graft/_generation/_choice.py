"""Chooses tokens as transformers' logits processors would, with the compiled sampler.

A processor that the sampler has no entry point for runs as it is, on the logits' device.
"""

from __future__ import annotations

import dataclasses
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
# Gives a result's elements as `tolist` does.
Read = Callable[[torch.Tensor], Any]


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


def _is_ban(processor: Any) -> bool:
    return _find_ban(processor) is not None


def _is_penalty(processor: Any) -> bool:
    kind = processors.RepetitionPenaltyLogitsProcessor
    return type(processor) is kind and not processor.prompt_ignore_length


def _is_truncation(processor: Any, kind: type) -> bool:
    return (
        type(processor) is kind
        and getattr(processor, "filter_value", None) == -math.inf
        and getattr(processor, "min_tokens_to_keep", 1) == 1
    )


def _run_in_pytorch(processor: Any, sequences: Sequences, scores: torch.Tensor) -> Any:
    """A processor may write to the scores, which may be logits that are kept."""
    return processor(sequences.get(), scores.clone())


class Bans:
    """What those of some processors rule out that do nothing else."""

    def __init__(self, given: Sequence[Any]) -> None:
        bans = filter(None, map(_find_ban, given))
        self._bans = [(frozenset(ids.flatten().tolist()), lengths) for ids, lengths in bans]
        self._masks: dict[tuple[frozenset[int], ...], torch.Tensor] = {}

    def _get_active(self, length: int) -> tuple[frozenset[int], ...]:
        return tuple(ids for ids, lengths in self._bans if length in lengths)

    def allows(self, length: int, tokens: torch.Tensor, read: Read) -> bool:
        """Tell whether all of a column of tokens may follow sequences of that length."""
        active = self._get_active(length)
        return not active or all(x not in ids for (x,) in read(tokens) for ids in active)

    def get_mask(self, length: int, scores: torch.Tensor) -> torch.Tensor | None:
        """Return which tokens may not follow, as the same tensor while they are the same."""
        active = self._get_active(length)
        if active and active not in self._masks:
            count = scores.shape[1]
            mask = torch.zeros(count, dtype=torch.bool, device="cpu")
            mask.numpy()[[each for ids in active for each in ids if 0 <= each < count]] = True
            self._masks[active] = mask.to(scores.device, non_blocking=True)
        return self._masks.get(active)


@dataclasses.dataclass(frozen=True)
class _Suppression:
    """The stage for a run of bans."""

    suppress: Program
    bans: Bans

    def __call__(self, sequences: Sequences, scores: torch.Tensor) -> Any:
        mask = self.bans.get_mask(sequences.length, scores)
        return scores if mask is None else self.suppress(scores, mask)


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Processors that are all compiled, in the order in which transformers puts them."""

    penalty: float | None
    bans: Bans | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    samples: bool


def find_recipe(given: Sequence[Any], *, samples: bool) -> Recipe | None:
    """Return None for processors of other kinds, or in another order."""
    rest = list(given)

    def take(setting: str, accepts: Callable[..., bool], *kind: type) -> Any:
        return getattr(rest.pop(0), setting) if rest and accepts(rest[0], *kind) else None

    penalty = take("penalty", _is_penalty)
    bans = list(itertools.takewhile(_is_ban, rest))
    del rest[: len(bans)]
    temperature = take("temperature", lambda x: type(x) is processors.TemperatureLogitsWarper)
    top_k = take("top_k", _is_truncation, processors.TopKLogitsWarper)
    top_p = take("top_p", _is_truncation, processors.TopPLogitsWarper)
    if rest:
        return None
    return Recipe(penalty, Bans(bans) if bans else None, temperature, top_k, top_p, samples)


def take_random() -> torch.Tensor:
    """Return Philox's seed and offset. The first draw adds one to the offset."""
    return torch.randint(2**62, (2,), device="cpu")


class Chooser:
    """Serves one call of `generate`."""

    def __init__(
        self, sampler: Program, given: Sequence[Any], logits: torch.Tensor, *, samples: bool
    ) -> None:
        self._sampler = sampler
        self._device, self._vocabulary = logits.device, logits.shape[1]
        self._stages: list[_Stage] = []
        for bans, group in itertools.groupby(given, _is_ban):
            run = list(group)
            if bans:
                self._stages.append(_Suppression(sampler["suppress"], Bans(run)))
            else:
                self._stages += self._translate(run)
        self._pick, self._draw = sampler["pick"], sampler["draw"]
        self._random = take_random().numpy() if samples else None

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
            if _is_penalty(each):
                yield self._penalize(each.penalty)
            elif type(each) is processors.TemperatureLogitsWarper:
                yield self._bind("scale", self._number(each.temperature))
            elif _is_truncation(each, processors.TopKLogitsWarper):
                has_share = rest and _is_truncation(rest[0], processors.TopPLogitsWarper)
                share = self._number(rest.pop(0).top_p if has_share else 1)
                yield self._bind("truncate", share, min(each.top_k, self._vocabulary))
            elif _is_truncation(each, processors.TopPLogitsWarper):
                yield self._bind("truncate", self._number(each.top_p), self._vocabulary)
            else:
                yield functools.partial(_run_in_pytorch, each)

    def keeps(self, sequences: Sequences, best: torch.Tensor, read: Read) -> bool:
        """Tell whether the model's best tokens are surely chosen, so that no score is needed."""
        return self._random is None and all(
            isinstance(each, _Suppression) and each.bans.allows(sequences.length, best, read)
            for each in self._stages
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
