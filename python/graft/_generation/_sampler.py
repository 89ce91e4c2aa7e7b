"""The program that takes logits to tokens. It has no state.

`scores` has a row for each sequence. The entry points that only a GPU has take a fixed number of
rows, and leave in their arguments what the next step needs.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.export import Dim

from graft import _api
from graft._capture._graph import Graph
from graft._generation import _philox
from graft._program._program import Program

# The greatest `top_k` that `sample_best` takes.
MAX_TOP_K = 1024
# How many steps' tokens a ring holds.
RING = 8
# A GPU sums chunks of the vocabulary in parallel, but would scan all of it in one block.
_CHUNK = 256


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


def _split(values: torch.Tensor) -> torch.Tensor:
    """Divide each row into chunks, and fill the last with zeros."""
    padded = torch.nn.functional.pad(values, (0, -values.shape[1] % _CHUNK))
    return padded.view(-1, padded.shape[1] // _CHUNK, _CHUNK)


def _find_bounds(
    scores: torch.Tensor, top_p: torch.Tensor, top_k: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return columns with the least and the greatest score that `truncate` keeps."""
    best = scores.topk(top_k).values
    peak, last = best[:, 0, None], best[:, -1, None]
    totals = _split(torch.where(scores >= last, (scores - peak).exp(), 0)).sum(2)
    weights = (best - peak).exp()
    is_kept = (weights.cumsum(1) - weights < top_p * totals.sum(1, keepdim=True)) | (top_p >= 1)
    return torch.where(is_kept, best, peak).amin(1, keepdim=True), peak


def truncate(scores: torch.Tensor, top_p: torch.Tensor, top_k: int) -> torch.Tensor:
    """Keep the `top_k` best, then the fewest of those whose share reaches `top_p`, and any ties."""
    return scores.masked_fill(scores < _find_bounds(scores, top_p, top_k)[0], -torch.inf)


def pick(scores: torch.Tensor) -> torch.Tensor:
    """Return a column with the best token of each row."""
    return scores.argmax(1, keepdim=True)


def _find_past(weights: torch.Tensor, sums: torch.Tensor, point: torch.Tensor) -> torch.Tensor:
    """Return the first place whose sum is past the point, or else the last that has weight."""
    count = weights.shape[1]
    places = torch.arange(count, device=weights.device)
    ranks = torch.where(sums > point, 2 * count - places, places + 1)
    # A parallel scan rounds unevenly, so its sums could rise at a place that is ruled out.
    return pick(torch.where(weights > 0, ranks, 0))


def _locate(
    scores: torch.Tensor, least: torch.Tensor | float, peak: torch.Tensor, uniform: torch.Tensor
) -> torch.Tensor:
    """Return the tokens that lie at the fraction `uniform` of a softmax: the chunk, then in it."""

    def weigh(values: torch.Tensor) -> torch.Tensor:
        weights = torch.where(values == torch.inf, 1, (values - peak).exp())
        return torch.where(values >= least, weights, 0).double()

    count = scores.shape[1]
    totals = _split(weigh(scores)).sum(2)
    sums = totals.cumsum(1)
    point = uniform * sums[:, -1:]
    chunk = _find_past(totals, sums, point)
    tokens = chunk * _CHUNK + torch.arange(_CHUNK, device=scores.device)
    weights = torch.where(tokens < count, weigh(scores.gather(1, tokens.clamp(max=count - 1))), 0)
    before = sums.gather(1, chunk) - totals.gather(1, chunk)
    return chunk * _CHUNK + _find_past(weights, weights.cumsum(1), point - before)


def draw(scores: torch.Tensor, random: torch.Tensor) -> torch.Tensor:
    """Return a column of tokens drawn from the softmax. `random` is Philox's seed and offset."""
    streams = torch.arange(scores.shape[0], device=scores.device)[:, None]
    uniform = _philox.get_uniform(random[0], random[1], streams)
    return _locate(scores, -torch.inf, scores.amax(1, keepdim=True), uniform)


def adjust(
    scores: torch.Tensor,
    ids: torch.Tensor,
    seen: torch.Tensor,
    banned: torch.Tensor,
    penalty: torch.Tensor,
    temperature: torch.Tensor,
) -> torch.Tensor:
    """Mark the column `ids` in `seen`. Then penalize what that has, suppress and scale."""
    seen |= torch.arange(scores.shape[1], device=scores.device) == ids
    scores = torch.where(seen, torch.where(scores < 0, scores * penalty, scores / penalty), scores)
    return scale(suppress(scores, banned), temperature)


def advance(
    tokens: torch.Tensor, ids: torch.Tensor, start: torch.Tensor, ring: torch.Tensor
) -> None:
    """Make `ids` and `start` the arguments that decode `tokens`, and note those in the ring."""
    ids.copy_(tokens)
    start += 1
    ring.copy_(torch.where(torch.arange(RING, device=ring.device) == start % RING, tokens, ring))


def _get_uniform(random: torch.Tensor, start: torch.Tensor) -> torch.Tensor:
    return _philox.get_uniform(random[:, :1], random[:, 1:2] + start, random[:, 2:])


def sample(
    scores: torch.Tensor,
    ids: torch.Tensor,
    start: torch.Tensor,
    ring: torch.Tensor,
    random: torch.Tensor,
) -> None:
    """Draw and advance. Each row of `random` has a seed, the offset less `start`, and a stream."""
    peak = scores.amax(1, keepdim=True)
    advance(_locate(scores, -torch.inf, peak, _get_uniform(random, start)), ids, start, ring)


def sample_best(
    scores: torch.Tensor,
    ids: torch.Tensor,
    start: torch.Tensor,
    ring: torch.Tensor,
    random: torch.Tensor,
    top_p: torch.Tensor,
    top_k: int,
) -> None:
    """Truncate, and then sample."""
    least, peak = _find_bounds(scores, top_p, top_k)
    advance(_locate(scores, least, peak, _get_uniform(random, start)), ids, start, ring)


def _trace_for_any_rows(vocabulary: int) -> dict[str, Graph]:
    rows = {0: Dim("rows", min=1)}
    scores, number = torch.zeros(2, vocabulary), torch.ones(())

    def trace(function: Callable[..., torch.Tensor], *others: tuple[Any, Any]) -> Graph:
        arguments, shapes = zip((scores, rows), *others, strict=True)
        return _api.trace(function, arguments, dynamic_shapes=shapes)

    history = torch.zeros(2, 3, dtype=torch.int64), rows | {1: Dim("length", min=1)}
    return {
        "penalize": trace(penalize, history, (number, None)),
        "suppress": trace(suppress, (torch.zeros(vocabulary, dtype=torch.bool), None)),
        "scale": trace(scale, (number, None)),
        "truncate": trace(truncate, (number, None), (min(50, vocabulary), Dim.DYNAMIC)),
        "pick": trace(pick),
        "draw": trace(draw, (torch.zeros(2, dtype=torch.int64), None)),
    }


def _trace_for_a_gpu(vocabulary: int, rows: int) -> dict[str, Graph]:
    scores, numbers = torch.zeros(rows, vocabulary), (torch.ones(()), torch.ones(()))
    tokens, ids, start, ring, random = (
        torch.zeros(sizes, dtype=torch.int64)
        for sizes in [(rows, 1), (rows, 1), (), (rows, RING), (rows, 3)]
    )
    sampling = scores, ids, start, ring, random
    return {
        "adjust": _api.trace(adjust, (scores, ids, scores.bool(), scores[0].bool(), *numbers)),
        "advance": _api.trace(advance, (tokens, ids, start, ring)),
        "sample": _api.trace(sample, sampling),
        "sample_best": _api.trace(
            sample_best,
            (*sampling, numbers[0], min(50, vocabulary)),
            dynamic_shapes=(*[None] * 6, Dim.DYNAMIC(min=1, max=min(MAX_TOP_K, vocabulary))),
        ),
    }


@functools.lru_cache(maxsize=8)
def _compile(vocabulary: int, rows: int | None, target: str, arch: str | None) -> Program:
    graphs = _trace_for_any_rows(vocabulary) | (_trace_for_a_gpu(vocabulary, rows) if rows else {})
    return _api.compile(graphs, target=target, arch=arch, fallback=False)


def compile_sampler(vocabulary: int, rows: int, target: str, arch: str | None) -> Program:
    """Return the program for a vocabulary of that size, and a model that computes `rows` rows."""
    return _compile(vocabulary, None if target == "cpu" else rows, target, arch)
