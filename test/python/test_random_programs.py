"""Seeded chains of views and arithmetic, whose index algebra no fixed example covers."""

import math
import random

import pytest
import torch
from agreement import assert_agrees
from torch.export import Dim

import graft


def factorize(rng, count):
    sizes = []
    while count > 1 and len(sizes) < 2:
        sizes.append(rng.choice([size for size in range(1, count + 1) if count % size == 0]))
        count //= sizes[-1]
    return [*sizes, count]


def transform(rng, x):
    """One step. The first dimension may be dynamic, so no choice depends on its size."""
    dim = rng.randrange(1, x.ndim)
    size, order = x.shape[dim], rng.sample(range(1, x.ndim), x.ndim - 1)
    start = rng.randrange(size)
    steps = [
        lambda: x.reshape(x.shape[0], *factorize(rng, math.prod(x.shape[1:]))),
        lambda: x.permute(0, *order),
        lambda: x.transpose(0, dim).reshape(x.shape),
        lambda: x[(slice(None),) * dim + (slice(start, None, rng.choice([1, 2, 3])),)],
        lambda: x.flip(rng.randrange(x.ndim)),
        lambda: torch.cat([x.narrow(dim, start, size - start), x * 2], dim),
        lambda: x.unsqueeze(dim).expand(*x.shape[:dim], 2, *x.shape[dim:]).flatten(dim, dim + 1),
        lambda: x - x.mean(rng.randrange(x.ndim), keepdim=True),
        lambda: x.softmax(dim) + x,
        lambda: x * torch.arange(x.shape[-1]),
        lambda: x @ torch.linspace(-1, 1, x.shape[-1] * 12, dtype=x.dtype).view(-1, 12),
        lambda: x.slice_scatter(x.narrow(dim, start, size - start).flip(dim), dim, start),
    ]
    return rng.choice(steps)()


@pytest.mark.parametrize("seed", range(6))
def test_chains(target, default_device, seed):
    def chains(x):
        rng, results = random.Random(seed), []
        for _ in range(5):
            y = x
            for _ in range(5):
                y = transform(rng, y)
            results.append(y + 1)
        return results

    def make(rows):
        return torch.randn(rows, 6, 8, dtype=torch.float64)

    shapes = ({0: Dim.DYNAMIC},) if seed % 2 else None
    program = graft.compile(
        chains, (make(7),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for rows in (7, 17) if shapes else (7,):
        assert_agrees(program, chains, make(rows))
