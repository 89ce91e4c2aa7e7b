"""Kernels that are bound by memory move what they must, and no kernel wastes banks."""

import pytest
import torch
import torch.nn.functional as F
from simulator import counting

import graft

# Each gives a function and the shapes of its arguments.
MEMORY_BOUND = {
    "elementwise": (lambda x, y: F.gelu(x) * y + 1, [(75, 333), (333,)]),
    "softmax": (lambda x: x.softmax(-1), [(50, 1000)]),
    "short softmax": (lambda x: x.softmax(-1), [(500, 24)]),
    "long softmax": (lambda x: x.softmax(-1), [(3, 30_000)]),
    "layer norm": (lambda x, y, z: F.layer_norm(x, [768], y, z), [(40, 768), (768,), (768,)]),
    "rms norm": (lambda x, y: F.rms_norm(x, [576], y, 1e-5), [(40, 576), (576,)]),
    "transpose": (lambda x: x.T.contiguous(), [(200, 300)]),
    "column sum": (lambda x: x.sum(0), [(300, 200)]),
    "matrix x vector": (F.linear, [(1, 576), (200, 576)]),
    "vector x matrix": (torch.mm, [(1, 200), (200, 576)]),
    "norm, matrix x vector": (
        lambda x, y, z: F.linear(F.rms_norm(x, [576], y, 1e-5), z),
        [(1, 576), (576,), (200, 576)],
    ),
}
PRODUCTS = {
    "linear": (F.linear, [(64, 512), (32, 512)]),
    "transposed": (lambda x, y: x.T @ y, [(512, 64), (512, 32)]),
    "attention": (F.scaled_dot_product_attention, [(1, 1, 128, 64)] * 3),
}


def count(function, shapes, dtype):
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    program = graft.compile(lambda *x: function(*x), inputs, target="cuda-sim", fallback=False)
    with counting() as counts:
        result = program(*inputs)
    return counts.kernels, sum(each.nbytes for each in (*inputs, result))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", MEMORY_BOUND)
def test_bytes_and_sectors(name, dtype):
    (kernel,), needed = count(*MEMORY_BOUND[name], dtype)
    assert needed <= 32 * kernel.sectors <= 1.1 * needed
    assert kernel.bytes >= 0.9 * 32 * kernel.sectors
    assert kernel.bank_conflicts == 0


def test_a_strided_read_is_seen_to_waste_sectors():
    (kernel,), _ = count(lambda x: x[::8] + 1, [(8000,)], torch.float32)
    assert (kernel.bytes, kernel.sectors) == (2 * 4000, 1000 + 125)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", PRODUCTS)
def test_tiles_seldom_meet_in_a_bank(name, dtype):
    (kernel,), _ = count(*PRODUCTS[name], dtype)
    assert kernel.bank_conflicts < 0.15 * kernel.shared_passes
