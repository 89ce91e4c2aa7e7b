"""Floats of 8 bits are converted as PyTorch does, and stay small as weights."""

import pytest
import torch
import torch.nn.functional as F
from agreement import check, on
from simulator import counting
from torch import nn

import graft

TYPES = pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)


@TYPES
def test_every_value_and_every_tie(dtype, target):
    def convert(stored, real):
        return stored.float(), real.to(dtype), real.to(dtype).float(), stored[1::2].clone()

    stored = torch.arange(256).to(torch.uint8).view(dtype)
    halves = torch.arange(-(2**15), 2**15, 16).short().view(torch.float16).float()
    real = torch.cat([halves, halves * (1 + 2**-20), halves * (1 - 2**-20), halves * 1e30])
    program = graft.compile(convert, (stored, real), target=target, fallback=False)
    for ours, theirs in zip(
        program(*on(target, (stored, real))), convert(stored, real), strict=True
    ):
        ours, theirs = ours.cpu().float(), theirs.float()
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(ours.nan_to_num().signbit(), theirs.nan_to_num().signbit())


class Scaled(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.register_buffer("weight", torch.randn(200, 256).to(dtype))
        self.register_buffer("scales", torch.rand(200, 1) / 16)

    def forward(self, x):
        return F.linear(x, self.weight.to(x.dtype) * self.scales)


@TYPES
@pytest.mark.parametrize("rows", [1, 30])
def test_a_weight(rows, dtype, target):
    check(Scaled(dtype), torch.randn(rows, 256), target=target)


def test_a_weight_is_read_as_bytes():
    model, x = Scaled(torch.float8_e4m3fn), torch.randn(1, 256)
    program = graft.compile(model, (x,), target="cuda-sim", fallback=False)
    with counting() as counts:
        program(x)
    assert 32 * sum(each.sectors for each in counts.kernels) < 1.2 * model.weight.nbytes


def test_the_bytes_of_one_type_as_another(target):
    def reinterpret(x):
        bits = x.view(torch.int32)
        halves = (bits & 0x3FFF3FFF).view(torch.bfloat16)
        return bits + 1, halves * 2, x.view(torch.uint8) + 1, (bits >> 2).view(torch.int64) + 1

    check(reinterpret, torch.randn(3, 6), target=target)
