"""Random programs of views, broadcasts, reductions and writes in place agree with eager."""

import random

import pytest
import torch
from agreement import on
from torch.utils._pytree import tree_map

import graft


def pick_view(rng, x):
    dim = rng.randrange(x.ndim)
    size, other = x.shape[dim], rng.randrange(x.ndim)
    start, step = rng.randrange(size), rng.randint(1, 2)
    views = [
        lambda x: x.transpose(dim, other),
        lambda x: x[(slice(None),) * dim + (slice(start, None, step),)],
        lambda x: x.narrow(dim, start, 1),
    ]
    views += [lambda x: x.unsqueeze(dim)] if x.ndim < 4 else []
    views += [lambda x: x.select(dim, start)] if x.ndim > 1 else []
    views += [lambda x: x.diagonal(0, dim, other)] if dim != other else []
    views += [lambda x: x.unflatten(dim, (2, -1))] if size % 2 == 0 and x.ndim < 4 else []
    return rng.choice(views)


def pick_function(rng, x):
    dim, keep = rng.randrange(x.ndim), x.ndim == 1 or rng.random() < 0.5
    return rng.choice(
        [
            lambda x: x.sum(dim, keepdim=keep),
            lambda x: x.amax(dim, keepdim=keep),
            lambda x: x - x.amin(dim, keepdim=True),
            lambda x: x.argmax(dim, keepdim=keep).to(x.dtype),
            lambda x: x.cumsum(dim),
            lambda x: x.sort(dim)[0],
            lambda x: x.flip(dim),
            lambda x: x.roll(1, dim),
            lambda x: torch.cat([x, -x], dim),
            lambda x: x.flatten() + 0,
            lambda x: x % 7,
        ]
    )


def fit(y, x):
    """Return part of `y` that can be broadcast to `x`."""
    y = y[(0,) * max(y.ndim - x.ndim, 0)]
    sizes = zip(y.shape, x.shape[x.ndim - y.ndim :], strict=True)
    return y[tuple(slice(wanted if size >= wanted else 1) for size, wanted in sizes)]


COMBINATIONS = [
    lambda x, y: x + fit(y, x),
    lambda x, y: (x * fit(y, x)) % 11,
    lambda x, y: torch.where(fit(y, x) > 1, x, -x),
    lambda x, y: fit(y, x).expand(x.shape).maximum(x),
]
# Eager leaves a write from memory that overlaps its target undefined, so these read a copy.
WRITES = [
    lambda x, y: x.add_(fit(y, x).clone()),
    lambda x, y: x.copy_(fit(y, x).clone()),
    lambda x, y: x.masked_fill_(fit(y, x) > 2, -3),
    lambda x, y: x.clamp_(-4, 4),
]


def make_program(rng, inputs):
    """All values are small whole numbers, so that every order of operations gives the same."""
    values, steps = [x.clone() for x in inputs], []
    for _ in range(24):
        first, second = (max(rng.randrange(len(values)) for _ in range(count)) for count in (2, 1))
        kind = rng.random()
        if kind < 0.6:
            pick = pick_view if kind < 0.35 else pick_function
            steps.append((pick(rng, values[first]), [first]))
        else:
            steps.append((rng.choice(COMBINATIONS if kind < 0.75 else WRITES), [first, second]))
        values.append(steps[-1][0](*(values[at] for at in steps[-1][1])))
    results = rng.sample(range(len(values)), 5)

    def program(*inputs):
        values = list(inputs)
        for function, operands in steps:
            values.append(function(*(values[at] for at in operands)))
        return [values[at] for at in results]

    return program


@pytest.mark.parametrize("seed", range(16))
def test_random_program(seed, target):
    rng = random.Random(seed)
    dtype = rng.choice([torch.float32, torch.int64, torch.float64])
    shapes = [[rng.choice([1, 2, 3, 4, 6, 19]) for _ in range(rng.randint(1, 3))] for _ in range(3)]
    inputs = [torch.randint(-4, 5, shape).to(dtype) for shape in shapes]
    function = make_program(rng, inputs)
    ours, theirs = on(target, tree_map(torch.clone, inputs)), inputs
    options = {"target": target, "fallback": False}
    if seed % 2:
        compiled = graft.compile(function, ours, **options)
    else:
        compiled = torch.compile(function, backend="graft", options=options, fullgraph=True)
    torch.testing.assert_close(
        (compiled(*ours), ours), (function(*theirs), theirs), rtol=0, atol=0, check_device=False
    )
