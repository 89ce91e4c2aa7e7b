"""Matrix products and attention, at sizes on and off the edges of their tiles."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import CONVOLUTIONS, assert_agrees, check
from torch import nn
from torch.export import Dim

import graft

SIZES = [
    (1, 7, 5),
    (2, 1, 3),
    (5, 3, 1),
    (6, 64, 64),
    (7, 33, 65),
    (45, 70, 20),
    (200, 12, 130),
    (19, 260, 36),
]


def small(*shape, dtype=torch.float32):
    """Keep sums near one, where the default absolute tolerance means something."""
    return (torch.randn(shape) / 3).to(dtype)


@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_linear_on_packed_weights(target, m, k, n):
    check(nn.Sequential(nn.Linear(k, n), nn.GELU()), small(m, k), target=target)


@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_products_of_arguments_in_each_layout(target, m, k, n):
    def multiply(a, at, b, bt):
        return a @ b, a @ bt.mT, at.mT @ b, at.mT @ bt.mT

    check(multiply, small(2, m, k), small(2, k, m), small(2, k, n), small(2, n, k), target=target)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_other_types(target, dtype):
    check(nn.Linear(40, 70).to(dtype), small(9, 40, dtype=dtype), target=target)
    check(torch.mm, small(9, 40, dtype=dtype), small(40, 21, dtype=dtype), target=target)


@pytest.mark.parametrize("rows", [512, 1024])
def test_large_tiles(target, rows):
    check(nn.Linear(20, 1030), small(rows + 3, 20), target=target)


def test_epilogue_with_views_and_a_diamond(target):
    def project(x, w, skip):
        y = (x @ w + skip).view(5, 4, 20).transpose(0, 1)
        return y * y.sigmoid()

    program = check(project, small(5, 8), small(8, 80), small(5, 80), target=target)
    assert len(program.explain().launches) == 1


def test_product_read_at_two_indices_is_not_an_epilogue(target):
    check(lambda x: (y := x @ x) + y.T, small(9, 9), target=target)


def test_every_size_dynamic(target):
    m, k, n = (Dim(name, max=300) for name in "mkn")
    shapes = ({0: m, 1: k}, {0: k, 1: n}, {0: n, 1: k})

    def multiply(a, b, bt):
        return a @ b, a @ bt.T

    example = small(9, 10), small(10, 11), small(11, 10)
    program = graft.compile(multiply, example, dynamic_shapes=shapes, target=target, fallback=False)
    for m, k, n in [*SIZES, (0, 3, 3), (3, 0, 3)]:
        assert_agrees(program, multiply, small(m, k), small(k, n), small(n, k))


@pytest.mark.parametrize(("queries", "keys", "depth"), [(1, 9, 8), (5, 3, 6), (70, 131, 32)])
def test_attention_with_each_kind_of_mask(target, queries, keys, depth):
    def attend(q, k, v, visible, bias, padding):
        masks = None, visible, bias, padding
        masked = [F.scaled_dot_product_attention(q, k, v, mask) for mask in masks]
        return masked, F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3)

    q, k, v = (torch.randn(2, 3, length, depth) for length in (queries, keys, keys))
    visible = torch.rand(queries, keys) > 0.5
    visible[0] = False
    bias = torch.randn(2, 1, queries, keys).masked_fill(~visible, -math.inf)
    check(attend, q, k, v, visible, bias, torch.rand(2, 1, 1, keys) > 0.3, target=target)


def test_grouped_heads_and_another_value_size(target):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    check(attend, small(1, 6, 4, 8), small(1, 2, 7, 8), small(1, 2, 7, 21), target=target)


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2"
)
@pytest.mark.parametrize("arch", ["x86-64-v2", "x86-64-v3"])
def test_narrower_vectors(arch):
    layer = nn.TransformerEncoderLayer(24, 2, 50, activation="gelu", batch_first=True).eval()
    check(layer, small(2, 19, 24), target="cpu", arch=arch)


@pytest.mark.parametrize("layer", CONVOLUTIONS)
def test_convolution(target, layer):
    model, shape = CONVOLUTIONS[layer]()
    check(model, small(*shape), target=target)


def test_batch_norm_in_evaluation(target):
    model = nn.Sequential(nn.Conv2d(2, 3, 1), nn.BatchNorm2d(3), nn.ReLU())
    model(torch.randn(4, 2, 5, 5) * 3 + 1)
    check(model.eval(), small(2, 2, 5, 5), target=target)
