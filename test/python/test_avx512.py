"""The tiles, masks and packing for AVX-512 are right, whichever processor runs the tests."""

import copy

import avx512
import pytest
import torch
from agreement import assert_agrees, check, relative_error
from torch import nn
from torch.export import Dim

import graft
from graft._compiler import _driver

pytestmark = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2"
)


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    """Collects the kernels of all that is compiled."""
    texts = []

    def compile_ir(ir, options):
        text, rest = avx512.emit(ir, options)
        texts.append(text)
        return avx512.link(text, rest)

    monkeypatch.setattr(_driver, "compile_ir", compile_ir)
    yield texts
    assert "vector<16xf32>" in texts[0]


def test_a_transformer_layer_of_any_length():
    layer = nn.TransformerEncoderLayer(24, 2, 70, activation="gelu", batch_first=True).eval()
    options = {"dynamic_shapes": ({1: Dim("length")},), "arch": "x86-64-v4", "fallback": False}
    program = graft.compile(layer, (torch.ones(2, 40, 24),), **options)
    for length in 2, 15, 16, 67, 130:
        assert_agrees(program, layer, torch.randn(2, length, 24))


@pytest.mark.parametrize("groups", [1, 35])
def test_convolution(groups):
    model = nn.Sequential(nn.Conv2d(35, 70, 3, padding=1, groups=groups), nn.MaxPool2d(2))
    check(model, torch.randn(2, 35, 7, 19) / 3, target="cpu", arch="x86-64-v4")


@pytest.mark.parametrize("rows", [1, 13])
def test_int8_weights(rows):
    model = nn.Linear(50, 131).requires_grad_(False)
    model.weight.copy_(torch.randint(-127, 128, (131, 50)) / 1024)[:, 0] = 127 / 1024
    check(model, torch.randn(rows, 50), target="cpu", arch="x86-64-v4", quantize={"**": "int8"})


@pytest.mark.parametrize(("rows", "depth", "columns"), [(13, 50, 131), (70, 256, 64)])
def test_products_of_pairs(rows, depth, columns, kernels):
    model, x = nn.Linear(depth, columns).bfloat16(), torch.randn(rows, depth).bfloat16()
    program = graft.compile(model, (x,), arch="cooperlake")
    assert "dpbf16ps" in kernels[0]
    exact = copy.deepcopy(model).double()(x.double()).detach()
    assert relative_error(program(x), exact) <= torch.finfo(torch.bfloat16).eps


@pytest.mark.parametrize("scheme", ["w8a8", "int4"])
def test_products_of_bytes(scheme, kernels):
    model, x = nn.Linear(100, 70), torch.randn(13, 100)
    wide, narrow = (
        graft.compile(model, (x,), arch=arch, quantize={"**": scheme})
        for arch in ("cascadelake", "x86-64-v3")
    )
    assert "vpdpbusd.512" in kernels[0]
    torch.testing.assert_close(wide(x), narrow(x))


def test_one_query_in_a_window():
    def attend(query, key, mask):
        return nn.functional.scaled_dot_product_attention(query, key, key, mask, enable_gqa=True)

    mask = (torch.arange(300) - 150).abs()[None] < 90
    inputs = torch.randn(1, 6, 1, 40), torch.randn(1, 2, 300, 40), mask
    check(attend, *inputs, target="cpu", arch="x86-64-v4")
