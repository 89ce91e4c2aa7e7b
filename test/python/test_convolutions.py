"""Convolutions of every form, by each algorithm that may run them."""

import copy
import random

import pytest
import torch
import torch.nn.functional as F
from agreement import on, relative_error
from simulator import counting
from stages import run_tool
from torch import nn
from torch.export import Dim

import graft

TARGETS = {"cpu": {}, "avx2": {"arch": "x86-64-v3"}, "cuda-sim": {"target": "cuda-sim"}}
if torch.cuda.is_available():
    TARGETS["cuda"] = {"target": "cuda"}


class Each(nn.ModuleList):
    def forward(self, *inputs):
        return [layer(x) for layer, x in zip(self, inputs, strict=True)]


def assert_near_float64(program, model, inputs, tolerance=2e-6):
    actual = program(*on(program.explain().target, inputs))
    with torch.no_grad():
        expected = copy.deepcopy(model).double()(*(x.double() for x in inputs))
    for layer, ours, theirs in zip(model, actual, expected, strict=True):
        assert ours.shape == theirs.shape, layer
        assert relative_error(ours, theirs) < tolerance, (layer, ours.shape)


def draw_layer(rng, transposed):
    """Return a convolution, and an input that is long enough for it."""
    rank = rng.choice([1, 2, 2, 3])
    groups, inputs, outputs = rng.choice(
        [(19, 1, 1), (6, 1, 2), (5, 4, 4), (3, 2, 8), (2, 3, 16), (3, 5, 6), (1, 3, 21), (1, 9, 3)]
    )
    window = [rng.choice([1, 2, 3, 3, 5] if rank > 1 else [3, 7, 16, 35]) for _ in range(rank)]
    stride, dilation = ([rng.choice([1, 1, 2, 3]) for _ in window] for _ in range(2))
    options = {"groups": groups, "stride": stride, "dilation": dilation, "bias": rng.random() < 0.7}
    options["padding"] = [rng.randrange(size // 2 + 1) for size in window]
    sizes = [rng.randint(2, 4) for _ in window[1:]] + [rng.randint(2, 40)]
    if transposed:
        options["output_padding"] = [rng.randrange(step) for step in stride]
        if rng.random() < 0.7:
            options["dilation"] = 1
    else:
        sizes = [n + (k - 1) * d for n, k, d in zip(sizes, window, dilation, strict=True)]
    kind = getattr(nn, f"Conv{'Transpose' * transposed}{rank}d")
    layer = kind(groups * inputs, groups * outputs, window, **options)
    return layer, torch.randn(rng.randint(1, 2), groups * inputs, *sizes)


@pytest.mark.parametrize("transposed", [False, True], ids=["plain", "transposed"])
@pytest.mark.parametrize("where", TARGETS)
def test_random_geometries(where, transposed):
    rng = random.Random(f"{where} {transposed}")
    layers, inputs = zip(*(draw_layer(rng, transposed) for _ in range(14)), strict=True)
    model = Each(layers)
    program = graft.compile(model, inputs, fallback=False, **TARGETS[where])
    assert_near_float64(program, model, inputs)


def test_any_size_of_image(target):
    model = Each(
        [
            nn.Conv2d(20, 20, 5, 2, 2, groups=20),
            nn.Sequential(nn.ZeroPad2d((0, 1, 2, 1)), nn.Conv2d(20, 20, 3, 2, groups=5)),
            nn.Conv2d(20, 7, 3, padding=2, dilation=2),
            nn.ConvTranspose2d(20, 6, 3, 2, 1, output_padding=1),
            nn.ConvTranspose2d(20, 8, 4, 2, 1, groups=2),
        ]
    )

    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.each = model

        def forward(self, x):
            return self.each(*[x] * len(model))

    shapes = ({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
    example = (torch.randn(1, 20, 9, 14),)
    program = graft.compile(Shared(), example, dynamic_shapes=shapes, target=target, fallback=False)
    for size in (5, 6), (8, 71):
        x = torch.randn(1, 20, *size)
        with torch.no_grad():
            torch.testing.assert_close(program(on(target, x)), Shared()(x), check_device=False)


@pytest.mark.parametrize(("window", "stride"), [(2, 2), (3, 2), (4, 2), (5, 3)])
def test_a_transposed_convolution_multiplies_by_no_inserted_zero(target, window, stride):
    """An infinite input would make a NaN of each product with one."""
    layer, x = nn.ConvTranspose1d(2, 3, window, stride).requires_grad_(False), torch.ones(1, 2, 9)
    layer.weight.abs_()
    x[0, 0, 4] = torch.inf
    actual = graft.compile(layer, (x,), target=target, fallback=False)(on(target, x))
    assert actual.isinf().sum() == 3 * window
    assert not actual.isnan().any()


@pytest.mark.parametrize("arch", ["native", "x86-64-v3"])
def test_winograd(arch, imported):
    model = Each(
        [
            nn.Sequential(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU()),
            nn.Conv2d(75, 90, 3),
            nn.Sequential(nn.ZeroPad2d((2, 0, 0, 3)), nn.Conv2d(32, 140, 3, bias=False)),
            nn.Conv2d(160, 160, 3, padding=1),
        ]
    )
    shapes = (1, 64, 24, 24), (2, 75, 19, 32), (1, 32, 14, 21), (1, 160, 7, 8)
    inputs = tuple(torch.randn(shape) for shape in shapes)
    sizes = (None, {0: Dim.DYNAMIC, 3: Dim.DYNAMIC}, None, None)
    program = graft.compile(model, inputs, dynamic_shapes=sizes, arch=arch, fallback=False)
    formed = run_tool("graft-opt", imported[0], "--graft-prepare", "--graft-form-kernels").decode()
    assert (formed.count("winograd = 4"), formed.count("winograd = 2")) == (3, 1)
    assert_near_float64(program, model, inputs, 5e-6)
    others = (inputs[0], torch.randn(3, 75, 19, 5), *inputs[2:])
    assert_near_float64(program, model, others, 5e-6)
    torch.testing.assert_close(program.state_dict(), dict(model.state_dict()), rtol=0, atol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize(("groups", "window"), [(32, 3), (32, 7), (8, 3), (2, 3)])
def test_a_gpu_stores_no_windows_of_groups(groups, window, layout):
    layer = nn.Conv2d(32, 32, window, padding=window // 2, groups=groups)
    x = torch.randn(1, 32, 12, 16).contiguous(memory_format=layout)
    program = graft.compile(layer, (x,), target="cuda-sim", fallback=False)
    program(x)
    with counting() as counts:
        result = program(x)
    torch.testing.assert_close(result, F.conv2d(x, *layer.parameters(), 1, window // 2, 1, groups))
    (kernel,) = counts.kernels
    assert 32 * kernel.sectors <= 1.1 * sum(t.nbytes for t in (x, result, *layer.parameters()))


def test_winograd_in_training(imported):
    layer, x = nn.Conv2d(40, 48, 3, padding=1), torch.randn(4, 40, 18, 15, requires_grad=True)
    compiled = torch.compile(layer, backend="graft", options={"fallback": False})
    for _ in range(2):
        result, scale = compiled(x), torch.randn(4, 48, 18, 15)
        exact = F.conv2d(x.double(), layer.weight.double(), layer.bias.double(), padding=1)
        ours, theirs = ([y, *torch.autograd.grad(y, x, scale.to(y))] for y in (result, exact))
        for actual, expected in zip(ours, theirs, strict=True):
            assert relative_error(actual.detach(), expected.detach()) < 5e-6
        layer.weight.data.normal_()
    for text in imported:
        assert b"winograd = 4" in run_tool(
            "graft-opt", text, "--graft-prepare", "--graft-form-kernels"
        )
