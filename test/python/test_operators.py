"""Each legalized operator gives eager's result on every target."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import check

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e-30, -1e30, 88.0, -104.0, 1e4]


def awkward(dtype=torch.float32):
    return torch.cat([torch.randn(57) * 3, torch.tensor(SPECIAL)]).to(dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_unary_functions(target, dtype):
    functions = [torch.abs, torch.ceil, torch.cos, torch.erf, torch.exp, torch.floor, torch.log]
    functions += [torch.neg, torch.rsqrt, torch.sigmoid, torch.sin, torch.sqrt, torch.tanh]
    functions += [torch.relu, torch.reciprocal, torch.isnan]
    check(lambda x: [function(x) for function in functions], awkward(dtype), target=target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations(target, dtype):
    def activate(x):
        return F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.hardtanh(x)

    check(activate, (torch.randn(3, 37) * 4).to(dtype), target=target)


@pytest.mark.parametrize("dtype", FLOATS)
def test_binary_functions_broadcast(target, dtype):
    def combine(x, y):
        return x + y, x - y, x * y, x / y, x.maximum(y), x.minimum(y), x < y, x != y, x >= y

    check(combine, awkward(dtype), awkward(dtype)[50:, None], target=target)


def test_scalars_and_powers(target):
    def combine(x):
        powers = [x**exponent for exponent in (1, 2, 3, 0.5, -0.5, -1, -2, 1.7, 0)]
        return powers, 2**x, 1 - x, x.add(x, alpha=3), x.clamp(0.5, 1), torch.where(x > 1, x, 7.0)

    check(combine, torch.rand(21) + 0.3, target=target)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int16, torch.int32, torch.int64])
def test_integers_wrap(target, dtype):
    def combine(x, y):
        return x + y, x * y, x - y, -x, x.abs(), x & y, x | y, x ^ y, ~x, x / y, x.maximum(y), x > y

    limits = torch.iinfo(dtype)
    x = torch.tensor([limits.min, limits.max, -3, 0, 100], dtype=dtype)
    check(combine, x, x[:, None].clone(), target=target)


def test_booleans(target):
    def combine(a, b):
        return a + b, a * b, ~a, a ^ b, a > b, a.logical_or(b), a.sum(), a.any(0), (a & b).all()

    check(combine, torch.rand(5, 19) > 0.5, torch.rand(19) > 0.5, target=target)


def test_casts_between_all_types(target):
    dtypes = [*FLOATS, torch.bool, torch.int8, torch.int32, torch.int64]
    x = torch.tensor([0.0, 0.4, -1.6, 2.5, 100.25, -127.0, 1.00390625])

    def cast(*tensors):
        return [tensor.to(dtype, copy=True) for tensor in tensors for dtype in dtypes]

    check(cast, *(x.to(dtype) for dtype in dtypes), target=target)


def test_comparisons_promote_as_pytorch_does(target):
    def compare(counts, halves, wide):
        return counts < 1.5, halves == 0.1, halves == wide, counts == halves, halves < wide[None]

    halves = torch.tensor([0.1, 1.0, 2.0], dtype=torch.float16)
    check(compare, torch.tensor([0, 1, 2]), halves, torch.tensor(0.1).double(), target=target)


def test_creation(target):
    def create(x):
        steps = torch.arange(3, 20, 4), torch.arange(0.0, 1.0, 0.1), torch.arange(5, 0, -2)
        return steps, torch.full((2, 3), -2.5), torch.ones_like(x), x.new_zeros(4), x.tril()

    check(create, torch.randn(3, 5), target=target)


def test_views(target):
    def view(x):
        return [
            each + 1
            for each in (
                x.permute(2, 0, 1).reshape(5, 24),
                x[1:, ::2, -7:-1],
                x[-1, :, 3],
                x.flip(0, 2),
                x[:, None].expand(4, 3, 6, 5).flatten(1),
                x.repeat(2, 1, 3),
                F.pad(x, (2, 1, 0, 3), value=0.5),
                torch.cat([x, x[..., :2] * 2, x], dim=2),
                torch.stack([x, -x], dim=1),
                *x.split([1, 5], dim=1),
            )
        ]

    check(view, torch.randn(4, 6, 5), target=target)


def test_reads_by_index(target):
    def read(x, rows, columns):
        return (
            x[rows],
            x[:, columns],
            x[rows, :, rows - 4],
            x[:, columns[:, None], rows[0]],
            x.index_select(1, columns),
            x.gather(2, rows[:, :, None].expand(2, 3, 7)),
            F.embedding(rows.int(), x[0]),
        )

    check(
        read, torch.randn(4, 6, 20), torch.randint(4, (2, 3)), torch.tensor([5, 0]), target=target
    )


def test_writes_by_index(target):
    def write(x, rows, new):
        first, second, third = x.clone(), x.clone(), x.clone()
        first[rows] = new
        second[:, 1:20:3] = 2.0
        third[2] = new[0]
        return first, second, third, x.index_copy(0, rows.abs(), new)

    check(write, torch.randn(5, 21), torch.tensor([3, -1]), torch.randn(2, 21), target=target)


@pytest.mark.parametrize("dims", [(0,), (1,), (2,), (0, 2), (1, 2), (0, 1, 2)])
def test_reductions(target, dims):
    def reduce(x):
        return (
            x.sum(dims),
            x.mean(dims, keepdim=True),
            x.amax(dims),
            x.amin(dims),
            (x > 0).sum(dims),
        )

    check(reduce, torch.randn(3, 5, 37).double(), target=target)


@pytest.mark.parametrize("length", [1, 3, 32, 100, 384, 1501])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_softmax_and_layer_norm(target, length, dtype):
    def normalize(x, weight, bias):
        normal = F.layer_norm(x, (length,), weight, bias), F.layer_norm(x, x.shape[1:])
        return normal, x.softmax(-1), x.softmax(1), x.float().log_softmax(-1)

    shapes = (2, 3, length), (length,), (length,)
    check(normalize, *(torch.randn(shape).to(dtype) for shape in shapes), target=target)


def test_empty_tensors(target):
    def compute(x, w):
        return x + 1, x.sum(0), x.sum(1), x @ w, x.T @ x, x.softmax(1), torch.cat([x, w])

    check(compute, torch.randn(0, 4), torch.randn(4, 4), target=target)


def test_long_sums_do_not_drift(target):
    check(
        lambda x: (x.view(-1, 2).sum(0), x.sum(), x.mean()),
        torch.full((2**17,), 0.1),
        target=target,
    )


def test_relu_keeps_minus_zero(target):
    check(lambda x: 1 / x.relu(), torch.full((20,), -0.0), target=target)


@pytest.mark.parametrize("dtype", [torch.int64, torch.float32])
def test_linspace(dtype, target):
    def space(start, end):
        kind = {"dtype": dtype, "device": start.device}
        return [torch.linspace(start, end, steps, **kind) for steps in (0, 1, 2, 50)]

    check(space, torch.tensor(-2.5), torch.tensor(47), target=target)
