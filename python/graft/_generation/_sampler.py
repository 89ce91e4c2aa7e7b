"""The program that takes logits to tokens. It has no state, and knows only the vocabulary's size.

Each function is an entry point. `scores` has a row for each sequence.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.export import Dim

from graft import _api
from graft._generation import _philox
from graft._program._program import Program


def penalize(scores: torch.Tensor, history: torch.Tensor, penalty: torch.Tensor) -> torch.Tensor:
    """Make the tokens in `history` less likely."""
    seen = scores.gather(1, history)
    return scores.scatter(1, history, torch.where(seen < 0, seen * penalty, seen / penalty))


def suppress(scores: torch.Tensor, banned: torch.Tensor) -> torch.Tensor:
    """Rule out the tokens that are true in `banned`."""
    return scores.masked_fill(banned, -torch.inf)


def scale(scores: torch.Tensor, temperature: torch.Tensor) -> torch.Tensor:
    """Apply a temperature."""
    return scores / temperature


def truncate(scores: torch.Tensor, top_p: torch.Tensor, top_k: int) -> torch.Tensor:
    """Keep the `top_k` best, then the fewest of those whose share reaches `top_p`, and any ties."""
    best = scores.topk(top_k).values
    peak, last = best.amax(1, keepdim=True), best.amin(1, keepdim=True)
    total = torch.where(scores >= last, (scores - peak).exp(), 0).sum(1, keepdim=True)
    weights = (best - peak).exp()
    is_kept = (weights.cumsum(1) - weights < top_p * total) | (top_p >= 1)
    least = torch.where(is_kept, best, peak).amin(1, keepdim=True)
    return scores.masked_fill(scores < least, -torch.inf)


def pick(scores: torch.Tensor) -> torch.Tensor:
    """Return a column with the best token of each row."""
    return scores.argmax(1, keepdim=True)


def draw(scores: torch.Tensor, random: torch.Tensor) -> torch.Tensor:
    """Return a column of tokens drawn from the softmax. `random` is Philox's seed and offset."""
    rows, count = scores.shape
    streams = torch.arange(rows, device=scores.device)[:, None]
    weights = (scores - scores.amax(1, keepdim=True)).exp()
    sums = weights.double().cumsum(1)
    point = _philox.get_uniform(random[0], random[1], streams) * sums[:, -1:]
    # A parallel scan rounds unevenly, so its sums could rise at a token that is ruled out.
    is_past = (sums > point) & (weights > 0)
    tokens = torch.arange(count, device=scores.device)
    first = torch.where(is_past, tokens, count).amin(1, keepdim=True)
    return torch.where(first < count, first, pick(scores))


@functools.lru_cache(maxsize=8)
def compile_sampler(vocabulary: int, target: str, arch: str | None) -> Program:
    """Return the program for a vocabulary of that size."""
    rows = {0: Dim("rows", min=1)}
    scores, number = torch.zeros(2, vocabulary), torch.ones(())

    def trace(function: Callable[..., torch.Tensor], *others: tuple[Any, Any]) -> Any:
        arguments, shapes = zip((scores, rows), *others, strict=True)
        return _api.trace(function, arguments, dynamic_shapes=shapes)

    history = torch.zeros(2, 3, dtype=torch.int64), rows | {1: Dim("length", min=1)}
    graphs = {
        "penalize": trace(penalize, history, (number, None)),
        "suppress": trace(suppress, (torch.zeros(vocabulary, dtype=torch.bool), None)),
        "scale": trace(scale, (number, None)),
        "truncate": trace(truncate, (number, None), (min(50, vocabulary), Dim.DYNAMIC)),
        "pick": trace(pick),
        "draw": trace(draw, (torch.zeros(2, dtype=torch.int64), None)),
    }
    return _api.compile(graphs, target=target, arch=arch, fallback=False)
