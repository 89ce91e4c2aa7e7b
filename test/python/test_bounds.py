"""Kernels write their results and not a byte more, on this very processor and two threads."""

import itertools
import random

import pytest
import torch
from torch import nn
from torch.export import Dim

import graft

SOURCES = [torch.float32, torch.float64, torch.int32, torch.int64]
RESULTS = [torch.bool, torch.int8, torch.uint8, torch.int16, torch.int32, torch.float16]
RESULTS += [torch.bfloat16, torch.float32]
GUARD, MARK = 64, 0x5A


@pytest.fixture(autouse=True)
def _two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def make_guarded(shape, dtype):
    """Return a tensor, and the bytes on both sides of it."""
    size = torch.Size(shape).numel() * dtype.itemsize
    memory = torch.full((size + 2 * GUARD,), MARK, dtype=torch.uint8)
    return memory[GUARD:-GUARD].view(dtype).view(shape), (memory[:GUARD], memory[-GUARD:])


def assert_stays_inside(program, compute, sources, dtypes):
    expected = [compute(x).to(dtype) for x, dtype in zip(sources, dtypes, strict=True)]
    results, guards = zip(*(make_guarded(x.shape, x.dtype) for x in expected), strict=True)
    program(list(results), sources)
    torch.testing.assert_close(list(results), expected, rtol=0, atol=0)
    for result, sides in zip(results, guards, strict=True):
        assert torch.cat(sides).eq(MARK).all(), (result.dtype, result.shape)


def compile_stores(compute, sources, dtypes, **options):
    def store(results, sources):
        for result, x in zip(results, sources, strict=True):
            result.copy_(compute(x))

    results = [compute(x).to(dtype).clone() for x, dtype in zip(sources, dtypes, strict=True)]
    return graft.compile(store, (results, sources), fallback=False, **options)


def make_source(shape, dtype):
    return torch.randint(0, 9, shape).to(dtype)


@pytest.mark.parametrize("source", SOURCES, ids=str)
@pytest.mark.parametrize(
    "compute",
    [lambda x: x[0] + 1, lambda x: x.sum(0), lambda x: torch.cat([x[:, :1], x], 1)],
    ids=["elementwise", "columns", "concatenation"],
)
def test_every_narrowing_and_tail(source, compute):
    # One lane is left over in a register, or in one of the several that a loop takes at once.
    lengths = [9, 17, 33, 49, 81, *random.Random(str(source)).sample(range(1, 130), 2)]
    cases = list(itertools.product(lengths, RESULTS))
    sources = [make_source((3, length), source) for length, _ in cases]
    dtypes = [dtype for _, dtype in cases]
    assert_stays_inside(compile_stores(compute, sources, dtypes), compute, sources, dtypes)


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_every_tail_of_a_dynamic_length(source):
    sources = [make_source((5,), source) for _ in RESULTS]
    shapes = [[{0: Dim("length", min=1)}] * len(RESULTS)] * 2
    program = compile_stores(torch.abs, sources, RESULTS, dynamic_shapes=shapes)
    for length in [*range(1, 67), 200_001]:
        sources = [make_source((length,), source) for _ in RESULTS]
        assert_stays_inside(program, torch.abs, sources, RESULTS)


@pytest.mark.parametrize("columns", [17, 65, 1025])
def test_the_epilogue_of_a_product(columns):
    weight = make_source((257, columns), torch.float32) // 8
    sources = [make_source((7, 257), torch.float32) // 4 for _ in RESULTS]
    program = compile_stores(lambda x: x @ weight, sources, RESULTS)
    assert_stays_inside(program, lambda x: x @ weight, sources, RESULTS)


def test_int8_weights_with_one_element_over():
    layer, x = nn.Linear(257, 1025).requires_grad_(False), torch.randn(3, 257)
    scales = layer.weight.abs().amax(1, keepdim=True) / 127
    expected = x @ ((layer.weight / scales).round() * scales).T + layer.bias
    program = graft.compile(layer, (x,), quantize={"**": "int8"})
    for _ in range(5):
        program.load_weights(layer)
        torch.testing.assert_close(program(x), expected, rtol=1e-4, atol=1e-4)
