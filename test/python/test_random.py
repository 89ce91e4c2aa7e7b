"""Kernels draw random numbers with the right distributions, from PyTorch's seed."""

import functools
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from agreement import on
from language_models import assert_drawn_from
from torch import distributions, nn
from torch._higher_order_ops import scan
from torch.utils.checkpoint import checkpoint

import graft

COUNT = 20_000
# Each gives a draw, and the distribution of its elements.
CONTINUOUS = {
    "rand": (torch.rand_like, distributions.Uniform(0, 1)),
    "rand f64": (lambda x: torch.rand_like(x.double()), distributions.Uniform(0, 1)),
    "uniform": (lambda x: x.clone().uniform_(-2, 5), distributions.Uniform(-2, 5)),
    "randn": (torch.randn_like, distributions.Normal(0, 1)),
    "randn f64": (lambda x: torch.randn_like(x.double()), distributions.Normal(0, 1)),
    "normal": (lambda x: torch.normal(x + 3, 0.5), distributions.Normal(3, 0.5)),
    "exponential": (lambda x: x.clone().exponential_(2), distributions.Exponential(2)),
    "cauchy": (lambda x: x.clone().cauchy_(1, 2), distributions.Cauchy(1, 2)),
    "log_normal": (lambda x: x.clone().log_normal_(1, 0.5), distributions.LogNormal(1, 0.5)),
}
WEIGHTS = torch.tensor([1.0, 0, 3, 0.5, 5.5])


def get_weights(x):
    return WEIGHTS.to(x.device) + x[:, None]


def count_ones(draw):
    """Two draws in one number, whose classes also show whether they are independent."""
    return lambda x: (draw(x) != 0).long() + 2 * (draw(x) != 0).long()


def get_pairs(chance):
    return torch.outer(*[torch.tensor([1 - chance, chance])] * 2).flatten()


# Each gives a draw, and the weight of each integer.
DISCRETE = {
    "randint": (lambda x: torch.randint(-3, 4, x.shape, device=x.device) + 3, torch.ones(7)),
    "bernoulli": (count_ones(lambda x: torch.bernoulli(x + 0.3)), get_pairs(0.3)),
    "dropout": (count_ones(lambda x: F.dropout(x + 1, 0.2)), get_pairs(0.8)),
    "geometric": (lambda x: x.clone().geometric_(0.5).long() - 1, 0.5 ** torch.arange(40.0)),
    "multinomial": (lambda x: get_weights(x).multinomial(1), WEIGHTS),
    "with replacement": (lambda x: get_weights(x)[0].multinomial(COUNT, True), WEIGHTS),
}


@functools.cache
def draw_all(target):
    def draw(x):
        return {name: each[0](x) for name, each in (CONTINUOUS | DISCRETE).items()}

    x = torch.zeros(COUNT)
    program = graft.compile(draw, (x,), target=target, fallback=False)
    torch.manual_seed(0)
    return [{k: v.cpu() for k, v in program(on(target, x)).items()} for _ in range(2)]


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_continuous_distribution(name, target):
    """Kolmogorov's test, at a level of 0.001."""
    levels = CONTINUOUS[name][1].cdf(draw_all(target)[0][name].sort().values)
    assert (levels - torch.linspace(0, 1, COUNT)).abs().max() < 1.95 / math.sqrt(COUNT)


@pytest.mark.parametrize("name", DISCRETE)
def test_a_discrete_distribution(name, target):
    assert_drawn_from(draw_all(target)[0][name], DISCRETE[name][1].log())


def assert_independent(rows):
    """No correlation of ranks is beyond 4.5 standard deviations."""
    correlations = torch.stack(rows).argsort(1).argsort(1).double().corrcoef()
    assert (correlations - torch.eye(len(rows))).abs().max() < 4.5 / math.sqrt(len(rows[0]))


def test_operators_calls_and_neighbours_are_independent(target):
    rows = [call[name].double() for call in draw_all(target) for name in CONTINUOUS]
    assert_independent(rows + [rows[0].roll(shift) for shift in (1, 2, 16, 4096)])


def test_the_rounds_of_loops_are_independent(target):
    def draw(x):
        stacked = scan(lambda a, b: (a + b, torch.rand_like(b)), x[0], x)[1]
        count = torch.zeros((), device=x.device)

        def step(at, _, last):
            return at + 1, last.clone(), torch.rand_like(last)

        return *stacked, *torch.while_loop(lambda at, *_: at < 3, step, (count, x[0], x[1] + 0))[1:]

    x = torch.zeros(3, 4000)
    program = graft.compile(draw, (x,), target=target, fallback=False)
    assert_independent([each.cpu() for each in program(on(target, x))])


def test_permutations_are_equally_likely(target):
    def draw(x):
        return torch.randperm(3, device=x.device), get_weights(x)[0].multinomial(4)

    x = torch.zeros(1)
    program = graft.compile(draw, (x,), target=target, fallback=False)
    orders, picks = zip(*(program(on(target, x)) for _ in range(300)), strict=True)
    assert all(sorted(each.tolist()) == [0, 2, 3, 4] for each in picks)
    first, second, _ = torch.stack(orders).cpu().T
    assert_drawn_from(3 * first + second, (1 - torch.eye(3)).flatten().log())


def test_halves_stay_below_one(target):
    x = torch.zeros(COUNT, dtype=torch.bfloat16)
    program = graft.compile(lambda x: torch.rand_like(x), (x,), target=target, fallback=False)
    assert program(on(target, x)).unique().tolist() == [each / 256 for each in range(256)]


def noisy(x):
    return F.dropout((x + torch.randn_like(x)).flip(0).cumsum(0).softmax(0).flip(0), 0.5).cumsum(0)


def test_calls_follow_the_seed_and_differ_when_replayed(target):
    x = torch.ones(64)
    program = graft.compile(noisy, (x,), target=target, random="native")
    series = []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        series.append([tuple(program(on(target, x)).tolist()) for _ in range(5)])
    assert series[0] == series[1]
    assert len(set(series[0] + series[2])) == 10


@pytest.mark.parametrize(
    ("settings", "is_eager"),
    [
        ({}, True),
        ({"mode": "reduce-overhead"}, False),
        ({"options": {"fallback": False}}, False),
        ({"options": {"random": "native"}}, False),
    ],
    ids=str,
)
def test_who_draws_by_default(settings, is_eager):
    results = []
    for function in noisy, torch.compile(noisy, backend="graft", **settings):
        torch.manual_seed(0)
        results.append(function(torch.ones(64)))
    assert torch.allclose(*results) == is_eager


def test_bad_settings_are_refused():
    x = torch.ones(4)
    with pytest.raises(graft.GraftError, match="'random' is 'fast'"):
        graft.compile(noisy, (x,), random="fast")
    with pytest.raises(graft.GraftError, match="'random' leaves it to PyTorch"):
        graft.compile(noisy, (x,), random="eager", fallback=False)


def test_bad_probabilities_are_an_error():
    program = graft.compile(lambda p: p.multinomial(1), (WEIGHTS,), fallback=False)
    for weights in -WEIGHTS, WEIGHTS * 0, WEIGHTS / WEIGHTS:
        with pytest.raises(graft.GraftError, match="probability tensor"):
            program(weights)


def test_a_draw_that_nothing_uses_is_dropped():
    def skip(x):
        torch.rand([])
        return x + 1

    program, state = graft.compile(skip, (torch.ones(2),), fallback=False), torch.get_rng_state()
    program(torch.ones(2))
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("recomputes", [False, True])
def test_a_gradient_sees_the_mask_of_its_forward_pass(recomputes):
    def drop(x):
        layer = nn.functional.dropout
        return checkpoint(layer, x * x, use_reentrant=False) if recomputes else layer(x * x)

    x = torch.ones(200, requires_grad=True)
    y = torch.compile(drop, backend="graft", options={"random": "native"})(x)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y)


def test_the_seed_of_a_saved_program_is_given_from_c(runner, tmp_path):
    """Each element is the start of the block of Philox4x32-10 that its position counts."""
    x = torch.zeros(2, dtype=torch.long)
    program = graft.compile(lambda x: torch.randint_like(x, 2**32), (x,), fallback=False)
    program.save(tmp_path / "draw.graft")
    np.save(tmp_path / "x.npy", x.numpy())
    words = [tmp_path / "draw.graft", "--input", tmp_path / "x.npy"]
    outputs = [runner.start(*words, *seed).stdout for seed in (["--seed", "0"], [], [])]
    assert f" {0x6627E8D5} " in outputs[0]
    assert len(set(outputs)) == 3
