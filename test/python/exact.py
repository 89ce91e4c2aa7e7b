"""Compares CUDA kernels with the same computation in float64."""

import torch
import torch.nn.functional as F
from agreement import on
from torch.utils._pytree import tree_leaves, tree_map_only

import graft


def compile_whole(function, inputs, gpu, **options):
    return graft.compile(function, inputs, target=gpu, fallback=False, delegates=[], **options)


def assert_near_exact(program, function, inputs, gpu, roundings=1):
    """Compare with float64, allowing for some roundings of the largest value."""
    wide = tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, inputs)
    pairs = zip(tree_leaves(program(*on(gpu, inputs))), tree_leaves(function(*wide)), strict=True)
    for actual, exact in pairs:
        unit = max(torch.finfo(actual.dtype).eps * roundings, 2e-6)
        largest = exact.nan_to_num(0, 0, 0).abs().max().item() if exact.numel() else 0
        torch.testing.assert_close(
            actual.cpu().double(), exact, rtol=0, atol=unit * largest, equal_nan=True
        )


def check(function, *inputs, gpu, roundings=1, **options):
    program = compile_whole(function, inputs, gpu, **options)
    assert_near_exact(program, function, inputs, gpu, roundings)
    return program.explain().launches


def random(*shape, dtype=torch.float32, transposed=False):
    tensor = torch.randn(shape).to(dtype)
    return tensor.mT.contiguous().mT if transposed else tensor


def attend(causal):
    def function(query, key, value, mask=None):
        return F.scaled_dot_product_attention(
            query, key, value, mask, is_causal=causal, enable_gqa=True
        )

    return function


def make_heads(heads, queries, keys, depth, width, dtype):
    shapes = (heads, queries, depth), (2, keys, depth), (2, keys, width)
    return [random(1, *shape, dtype=dtype) for shape in shapes]
