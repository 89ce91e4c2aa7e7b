"""Sorts, selections, scans and bags, at the sizes where the CPU changes its method."""

import math

import pytest
import torch
from agreement import assert_agrees, check, on
from torch.export import Dim
from torch.nn import functional as F
from torch.utils._pytree import tree_map

import graft

# A processor whose vectors are narrower than those of this one.
NARROWER = {"AVX512": "x86-64-v3", "AVX2": "x86-64-v2"}.get(torch.backends.cpu.get_cpu_capability())
OTHER_TYPES = [
    torch.bfloat16,
    torch.float16,
    torch.int64,
    torch.int32,
    torch.int8,
    torch.uint8,
    torch.bool,
]


def awkward_rows(length, dtype):
    """Random, sorted, constant and periodic rows, and ones of close and of extreme values."""
    rising = torch.arange(length)
    peak = torch.minimum(rising, rising.flip(0))
    plain = [torch.randperm(length), rising, -rising, rising * 0, peak, rising % 7]
    rows = list(torch.stack(plain).to(dtype))
    if dtype == torch.bool:
        return torch.stack([*rows, torch.rand(length) < 0.5])
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        special = [0.0, -0.0, math.inf, -math.inf, math.nan, -math.nan, limits.tiny / 2, -1.0]
        rows.append(torch.randn(length).to(dtype))
        close = 1 + torch.randint(99, (length,)).to(dtype) * limits.eps
    else:
        limits = torch.iinfo(dtype)
        special = [limits.min + 1, limits.max - 1, 0]
        close = torch.randint(99, (length,), dtype=dtype)
    extremes = torch.tensor([limits.min, limits.max, *special], dtype=dtype)
    picked = extremes[torch.randint(len(extremes), (length,))]
    # With these in a row, its close values differ only in bits that do not fit beside a position.
    close[:2] = extremes[:2][:length]
    return torch.stack([*rows, picked, close, picked.where(torch.rand(length) < 0.3, close)])


def order(x):
    """Positions alone, which tell equal elements apart."""
    length = x.shape[-1]
    return (
        x.argsort(stable=True),
        x.topk(min(length, 5)).indices,
        x.topk(length // 2 + 1, largest=False).indices,
        x.kthvalue(length - length // 4).indices,
    )


def assert_ordered(actual, x):
    """Eager's sort is the reference, since its selections break ties in no fixed way."""
    length = x.shape[-1]
    rising, falling = x.argsort(stable=True), x.argsort(stable=True, descending=True)
    expected = (
        rising,
        falling[:, : actual[1].shape[1]],
        rising[:, : length // 2 + 1],
        rising[:, length - length // 4 - 1],
    )
    torch.testing.assert_close(tuple(actual), expected, rtol=0, atol=0)


def order_each(*rows):
    return [order(x) for x in rows]


@pytest.mark.parametrize(
    ("dtype", "arch"), [(torch.float32, None), (torch.float64, None), (torch.float32, NARROWER)]
)
def test_fixed_lengths(dtype, arch):
    rows = tuple(awkward_rows(length, dtype) for length in (1, 7, 16, 17, 33, 700, 33001))
    program = graft.compile(order_each, rows, arch=arch, fallback=False)
    for actual, x in zip(program(*rows), rows, strict=True):
        assert_ordered(actual, x)


def test_every_type():
    def order_types(*rows):
        return [
            (x.argsort(stable=True), x.argsort(stable=True, descending=True))
            if x.dtype == torch.bool
            else order(x)
            for x in rows
        ]

    rows = tuple(awkward_rows(300, dtype) for dtype in OTHER_TYPES)
    *numbers, truths = graft.compile(order_types, rows, fallback=False)(*rows)
    for actual, x in zip(numbers, rows, strict=False):
        assert_ordered(actual, x)
    torch.testing.assert_close(truths, order_types(rows[-1])[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
def test_any_length(dtype):
    shapes = ({1: Dim.DYNAMIC(min=5)},)
    program = graft.compile(
        order, (awkward_rows(40, dtype),), dynamic_shapes=shapes, fallback=False
    )
    for length in 5, 16, 17, 31, 32, 33, 138, 139, 171, 1000, 32768, 32769:
        x = awkward_rows(length, dtype)
        assert_ordered(program(x), x)


def test_rows_that_are_not_contiguous():
    def order_columns(*columns):
        return [order(x.T) for x in columns]

    rows = [awkward_rows(length, torch.float64) for length in (9, 100, 32800)]
    columns = tuple(x.T.contiguous() for x in rows)
    program = graft.compile(order_columns, columns, fallback=False)
    for actual, x in zip(program(*columns), rows, strict=True):
        assert_ordered(actual, x)


def test_medians(target):
    def find(*rows):
        return [(x.median(1), x.nanmedian(1), x.median()) for x in rows]

    rows = (
        awkward_rows(2, torch.float32),
        awkward_rows(61, torch.float32),
        awkward_rows(40, torch.int32),
    )
    program = graft.compile(find, rows, target=target, fallback=False)
    results = tree_map(torch.Tensor.cpu, program(*on(target, rows)))
    for actual, expected, x in zip(results, find(*rows), rows, strict=True):
        torch.testing.assert_close(actual[2], expected[2], rtol=0, atol=0, equal_nan=True)
        for (values, places), wanted in zip(actual[:2], expected[:2], strict=True):
            for found in values, x.gather(1, places[:, None])[:, 0]:
                torch.testing.assert_close(found, wanted[0], rtol=0, atol=0, equal_nan=True)


def test_median_of_any_length(target):
    def find(x):
        return x.median(1).values, x.nanmedian(1).values

    shapes = ({1: Dim("length", min=1)},)
    program = check(find, torch.randn(2, 40), target=target, dynamic_shapes=shapes)
    for length in 1, 2, 16, 17, 200:
        assert_agrees(program, find, awkward_rows(length, torch.float32)[-2:])


def test_scans_of_any_size():
    def scan(x, whole):
        sums = x.cumsum(1), x.cumsum(0), whole.cumsum(1), whole.cumprod(1)
        return sums, x.cummax(1), whole.cummin(1), (whole > 0).cummax(1)

    def make(*sizes):
        x = torch.randn(sizes)
        x[0, sizes[1] // 2] = math.nan
        return x, torch.randint(-2, 9, sizes, dtype=torch.int8)

    sizes = {0: Dim("rows", min=1), 1: Dim("length", min=1)}
    program = graft.compile(scan, make(3, 40), dynamic_shapes=(sizes, sizes), fallback=False)
    for shape in (1, 1), (2, 7), (3, 16), (2, 65), (3, 1001):
        assert_agrees(program, scan, *make(*shape))


def embed(ids, table, weights):
    modes = [
        F.embedding_bag(ids, table, mode=mode, padding_idx=padding)
        for mode in ("sum", "mean", "max")
        for padding in (None, 2)
    ]
    return modes, F.embedding_bag(ids.int(), table, mode="sum", per_sample_weights=weights)


def make_bags(bags, size):
    ids = torch.randint(9, (bags, size))
    ids[0] = 2
    return ids, torch.randn(9, 19), torch.randn(bags, size)


def test_bags_of_one_size(target):
    sizes = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    program = check(embed, *make_bags(3, 5), target=target, dynamic_shapes=(sizes, None, sizes))
    assert_agrees(program, embed, *make_bags(7, 2))


def test_bags_whose_even_offsets_leave_a_longer_one(target):
    def embed_unevenly(ids, table):
        return F.embedding_bag(ids, table, torch.arange(0, 9, 3, device=ids.device))

    check(embed_unevenly, torch.randint(9, (11,)), torch.randn(9, 19), target=target)
