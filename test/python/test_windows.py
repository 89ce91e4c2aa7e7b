"""Convolution and pooling, which reach the emitters as ops of their own."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, check, on, relative_error
from torch import nn
from torch.export import Dim

import graft

LAYERS = {
    "depthwise": lambda: nn.Conv2d(20, 20, 3, padding=1, groups=20),
    "strided": lambda: nn.Conv2d(20, 20, 5, 2, 2, groups=20, bias=False),
    "multiplier": lambda: nn.Conv2d(20, 40, (7, 2), 1, (3, 0), (1, 2), groups=20),
    "narrow groups": lambda: nn.Conv2d(20, 10, 3, padding=1, groups=5),
    "wide groups": lambda: nn.Conv2d(20, 36, 3, 2, 1, groups=2),
    "pointwise groups": lambda: nn.Conv2d(20, 16, 1, groups=4),
    "one output": lambda: nn.Conv2d(20, 1, 3),
    "max": lambda: nn.MaxPool2d(3, 2, 1),
    "dilated max": lambda: nn.MaxPool2d(2, 2, 1, dilation=2, ceil_mode=True),
    "average": lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
    "wide average": lambda: nn.AvgPool2d(5, 1, 2),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_alone_and_after_a_convolution(target, name):
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.layer = nn.Conv2d(20, 20, 1), LAYERS[name]()

        def forward(self, x):
            return self.layer(x), self.layer(self.first(x).relu()).relu()

    model, shapes = Both(), ({0: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
    check(model, torch.randn(1, 20, 9, 11), target=target)
    example = (torch.randn(2, 20, 9, 14),)
    program = graft.compile(model, example, dynamic_shapes=shapes, target=target, fallback=False)
    assert_agrees(program, model, torch.randn(3, 20, 9, 20))


@pytest.mark.parametrize("name", ["depthwise", "wide groups", "max"])
def test_half_types(target, name):
    layer, x = LAYERS[name]().bfloat16(), torch.randn(2, 20, 8, 8).bfloat16()
    program = graft.compile(layer, (x,), target=target, fallback=False)
    with torch.no_grad():
        assert relative_error(program(on(target, x)), layer.double()(x.double())) < 2**-8


def test_a_pool_keeps_nan_and_never_gives_its_padding(target):
    x = torch.full((1, 2, 5, 5), -torch.inf)
    x[0, 0, 2, 2] = torch.nan
    integers = torch.randint(-128, -100, (3, 6, 6), dtype=torch.int8)
    check(lambda *xs: [F.max_pool2d(x, 3, 1, 1) for x in xs], x, integers, target=target)
