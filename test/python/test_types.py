"""PyTorch's rules for each element type: division, wrapping, NaN, ties and empty tensors."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, check, on
from torch.export import Dim

import graft

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 0.5, -2.5, 1.5, 1.0, -1.0, 7.0, -1e-4]


def extremes(dtype):
    limits = torch.iinfo(dtype)
    return torch.tensor([limits.min, limits.max, -1, -7, 1, 2, 7, 9, 100]).to(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_further_functions(target, dtype):
    names = "acos acosh asin asinh atan atanh cosh erfc exp2 expm1 isinf log10 log1p log2"
    names += " round sign signbit sinh tan trunc"
    x = torch.cat([torch.randn(21), torch.tensor(SPECIAL)]).to(dtype)
    check(lambda x: [getattr(x, name)() for name in names.split()], x, target=target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_and_remainder_of_floats(target, dtype):
    def divide(x, y):
        others = x.atan2(y), x.copysign(y), x.hypot(y), x.fmax(y), x.fmin(y)
        return x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x % -2, 3 // x, others

    x = torch.tensor(SPECIAL).to(dtype)
    check(divide, x, x[:, None].clone(), target=target)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_division_and_shifts_of_integers(target, dtype):
    def divide(x, y):
        rounded = x // y, x % y, x.fmod(y), x.div(y, rounding_mode="trunc"), x // 3, x % -3
        return rounded, x << y, x >> y, x ** y.clamp(0, 9), x**5, x.sign(), -x, x * y, x / y, x < y

    # The least number over minus one traps in eager.
    y = extremes(dtype)
    check(divide, y[1:].clone(), y[y != 0, None], target=target)


def test_dividing_an_integer_by_zero_raises(target):
    x = torch.tensor([-(2**63), 6])
    program = graft.compile(lambda x, y: x // y, (x, x), target=target, fallback=False)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        program(*on(target, (x, torch.tensor([1, 0]))))
    assert program(*on(target, (x, torch.tensor([-1, -4])))).tolist() == [-(2**63), -2]


def test_promotion_with_unsigned_bytes(target):
    def mix(x, y):
        casts = x.float(), (y * 3.0).abs().byte(), y.byte(), x.bool(), x.to(torch.uint16).long()
        return (
            x + y,
            x > y,
            x - 7,
            x.sum(),
            x.maximum(y),
            x * 0.5,
            x.flip(0),
            x[y.long() % 9],
            casts,
        )

    check(mix, extremes(torch.uint8), extremes(torch.int8).clamp(-80, 80), target=target)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, torch.bool])
def test_ties_and_nan_in_orderings(target, dtype):
    def order(x):
        ranks = x.sort(stable=True), x.sort(dim=0, descending=True, stable=True)
        scans = x.cumsum(1), x.cumsum(0), x[:, :5].cumprod(1), x.cummax(1), x.cummin(0)
        found = x.max(1), x.min(0)
        if dtype == torch.bool:
            return ranks, scans, found
        return ranks, scans, found, x.argmax(), x.argmin(1), x.topk(7)[0], x.median(1)[0]

    x = torch.randint(0 if dtype == torch.uint8 else -2, 3, (5, 71)).to(dtype)
    if dtype.is_floating_point:
        x[1, 40] = x[1, 3] = x[3, 70] = math.nan
    check(order, x, target=target)


def test_orderings_of_any_length(target):
    def order(x):
        return (
            x.sort(),
            x.cumsum(1),
            x.topk(1, largest=False),
            torch.searchsorted(x[0].sort()[0], x),
        )

    shapes = ({0: Dim("rows", min=1), 1: Dim("length", min=1, max=4096)},)
    program = graft.compile(
        order, (torch.ones(2, 40),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for sizes in (1, 1), (3, 2), (2, 33), (1, 1025):
        assert_agrees(program, order, torch.randperm(math.prod(sizes)).view(sizes).float())


@pytest.mark.parametrize("dtype", [*FLOATS, torch.uint8, torch.int32, torch.int64])
def test_scatters_that_combine(target, dtype):
    def combine(x, index, updates):
        kinds = ("sum", "prod", "mean", "amax", "amin")
        reduced = [
            x.scatter_reduce(1, index, updates, kind, include_self=own)
            for kind in kinds
            for own in (True, False)
        ]
        return (
            reduced,
            x.index_add(1, index[0], updates),
            x.index_put((index[0, :3] % 3,), x, accumulate=True),
        )

    x, updates = (torch.randint(1, 3, shape).to(dtype) for shape in ((3, 9), (3, 12)))
    check(combine, x, torch.randint(7, (3, 12)), updates, target=target)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x.scatter_add(0, i, x),
        lambda x, i: x.scatter(0, i, 1.0),
        lambda x, i: x.index_add(0, i, x),
        lambda x, i: x.index_put((i,), x, accumulate=True),
        lambda x, i: x.gather(0, i),
        lambda x, i: F.embedding_bag(i[None], x[:, None]),
        lambda x, i: F.max_unpool1d(x[None], i[None], 1),
    ],
)
def test_an_index_out_of_range_raises(function, target):
    x, good = torch.ones(4), torch.arange(4)
    program = graft.compile(function, (x, good), target=target, fallback=False)
    for bad in 4, -5, 2**40:
        with pytest.raises(IndexError):
            program(*on(target, (x, torch.tensor([0, 1, bad, 2]))))
            program.check()
    assert_agrees(program, function, x, good)


def test_empty_tensors(target):
    def use(x):
        scattered = x.scatter_add(0, x.long(), x)
        return (
            x.cumsum(0),
            x.sort(0),
            x.sort(1),
            x.any(0),
            x.prod(0),
            x.argmax(1),
            x.var(0),
            scattered,
        )

    with pytest.warns(UserWarning, match="degrees of freedom"):
        check(use, torch.ones(0, 3), target=target)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_types_accumulate_in_float32(target, dtype):
    def add_up(x):
        zeros = torch.zeros(3000, dtype=torch.long, device=x.device)
        pooled = F.avg_pool1d(x[None], 3000)[0] * 3000
        return x.sum(), x.cumsum(0)[-1], x[:1].index_add(0, zeros, x)[0] - 1, pooled[0], x @ x

    x = torch.ones(3000, dtype=dtype)
    program = graft.compile(add_up, (x,), target=target, fallback=False)
    for total in program(on(target, x)):
        assert total == torch.tensor(3000).to(dtype)


def test_pooling_takes_the_first_maximum_and_the_last_nan(target):
    def pool(x):
        fixed = F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True)
        return fixed, F.adaptive_max_pool2d(x, (3, 2), return_indices=True)

    x = torch.randint(2, (2, 3, 8, 7)).float()
    x[0, 0], x[1, 1, 2:4, 2] = -math.inf, math.nan
    check(pool, x, target=target)


def test_floats_computed_from_sizes(target):
    def scale(x):
        length = x.shape[0]
        scaled = x / length**0.5, x * (1 - 1 / length), x.long() > -torch.sym_sqrt(length)
        return scaled, F.interpolate(x[None, None], size=7, mode="linear")

    shapes = ({0: Dim("length", min=2)},)
    program = graft.compile(
        scale, (torch.ones(5),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for length in 2, 11:
        assert_agrees(program, scale, torch.randn(length) * 3)


def test_pooling_and_resampling_at_any_size(target):
    def shrink(x):
        pooled = F.max_pool2d(x, 3, 2, 1), F.avg_pool2d(x, 2, padding=1, count_include_pad=False)
        grown = F.conv_transpose2d(x, x.new_ones(2, 1, 3, 2), stride=2, padding=1, groups=2)
        return pooled, grown, F.interpolate(x, scale_factor=2), F.pad(x, (1, 2, 0, 1), "reflect")

    shapes = ({2: Dim("height", min=3), 3: Dim("width", min=3)},)
    program = graft.compile(
        shrink, (torch.ones(2, 2, 8, 9),), dynamic_shapes=shapes, target=target, fallback=False
    )
    assert_agrees(program, shrink, torch.randn(2, 2, 12, 7))
    if torch.__version__ >= "2.12":
        assert_agrees(program, shrink, torch.randn(2, 2, 3, 4))
    else:
        # There, export ties pooling to the example's remainders.
        with pytest.raises(graft.GraftError, match="traced assuming that Mod"):
            assert_agrees(program, shrink, torch.randn(2, 2, 3, 4))


@pytest.mark.parametrize("function", [torch.erf, torch.tanh])
def test_polynomials_stay_within_one_and_reach_it(function):
    x = torch.cat([torch.linspace(0, 12, 200_001), torch.logspace(-30, 38, 999)])
    x = torch.cat([x, -x, torch.tensor([torch.inf, -torch.inf, torch.nan])])
    actual = graft.compile(lambda x: function(x), (x,))(x)
    exact = function(x.double())
    torch.testing.assert_close(actual.double(), exact, rtol=4e-7, atol=0, equal_nan=True)
    assert actual[:-1].abs().max() == 1
    assert actual[x.abs() > 10].abs().min() == 1
