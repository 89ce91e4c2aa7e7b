"""Kernels that mostly move elements, and the layouts that spare a network those."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, check
from stages import run_tool
from torch import nn
from torch.export import Dim

import graft


def move(x):
    """`x` has three dimensions."""
    parts = x[..., :3], x[..., 3:4] + 1, x[..., 4:].flip(-1)
    return (
        x.transpose(1, 2).contiguous(),
        x.permute(2, 0, 1).contiguous() > 3,
        F.pad(x.permute(1, 2, 0), (0, 0, 1, 2)).contiguous(),
        torch.stack([x, x + 1, x * 2], -1),
        x.flatten(1)[:, ::3].contiguous(),
        x[..., 1::2].contiguous(),
        x.repeat_interleave(2, -1),
        torch.cat(parts, -1).roll((2, -5), (1, 2)),
        torch.cat([x.flatten()[5:], x.flatten() - 1, x[0, 0]] * 2),
        torch.cat([x + n for n in range(11)], 1),
    )


@pytest.mark.parametrize(
    ("dtype", "arch", "shape"),
    [
        (torch.float32, "native", (3, 70, 37)),
        (torch.float32, "x86-64-v3", (9, 16, 96)),
        (torch.bfloat16, "native", (2, 19, 131)),
        (torch.int8, "x86-64-v3", (3, 33, 21)),
        (torch.float64, "native", (10, 9, 66)),
    ],
    ids=str,
)
def test_movements(dtype, arch, shape):
    check(move, torch.randint(-50, 50, shape).to(dtype), target="cpu", arch=arch)


def test_movements_of_any_size():
    sizes = ({1: Dim.DYNAMIC, 2: Dim.DYNAMIC},)
    program = graft.compile(move, (torch.ones(3, 40, 30),), dynamic_shapes=sizes, fallback=False)
    for shape in (3, 5, 9), (3, 64, 16), (3, 83, 71):
        assert_agrees(program, move, torch.randn(shape))


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_a_tensor_padded_with_itself(target, mode):
    def pad(x):
        widths = (3, 2), (0, 4, 1, 0), (-2, 3, 2, -1), (x.shape[2] % 4, 1), (1, 1, 2, 0, 1, 1)
        return [F.pad(x[None] if len(each) == 6 else x, each, mode) for each in widths]

    check(pad, torch.randn(3, 6, 37), target=target)
    sizes = ({2: Dim.DYNAMIC},)
    example = (torch.ones(3, 6, 21),)
    program = graft.compile(pad, example, dynamic_shapes=sizes, target=target, fallback=False)
    assert_agrees(program, pad, torch.randn(3, 6, 38))


def test_windows_are_folded(target):
    def fold(x):
        options = {"kernel_size": (2, 3)}, {"kernel_size": 3, "stride": 2, "padding": (1, 2)}
        options += ({"kernel_size": 2, "dilation": (1, 3), "stride": (3, 1)},)
        return [F.fold(F.unfold(x, **each) + 1, x.shape[-2:], **each) for each in options]

    check(fold, torch.randn(2, 3, 7, 41), target=target)
    sizes, example = ({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},), (torch.ones(2, 3, 9, 20),)
    program = graft.compile(fold, example, dynamic_shapes=sizes, target=target, fallback=False)
    assert_agrees(program, fold, torch.randn(2, 3, 12, 37))


def test_planes_are_resampled_together():
    def resize(x):
        return [F.interpolate(x, (13, 41), mode=mode) for mode in ("nearest", "bilinear")]

    check(resize, torch.rand(2, 19, 8, 16), target="cpu")


@pytest.mark.parametrize("columns", [1, 5, 64, 83])
def test_updates_that_meet_keep_their_order(columns):
    def scatter(x, at):
        return (
            x.new_zeros(7, columns).index_add(0, at, x),
            x.new_ones(7, columns).scatter_reduce(0, at[:, None].expand_as(x), x, "amax"),
            x.new_zeros(columns, 7).index_add(1, at, x.T),
        )

    x, at = torch.randn(300, columns) * 10 ** torch.randn(300, 1), torch.randint(7, (300,))
    actual = graft.compile(scatter, (x, at), fallback=False)(x, at)
    sums = torch.zeros(7, columns)
    for row, update in zip(at, x, strict=True):
        sums[row] += update
    torch.testing.assert_close(
        actual, (sums, scatter(x, at)[1], sums.T.contiguous()), rtol=0, atol=0
    )


BETWEEN = {
    "group norm": lambda x: F.group_norm(x, 4),
    "one group": lambda x: F.group_norm(x, 1),
    "instance norm": F.instance_norm,
    "softmax": lambda x: x.softmax(1),
    "crop and pad": lambda x: F.pad(x[:, :, 1:, :-2].relu(), (1, 0, 2, 1), value=1),
    "reflect": lambda x: F.pad(x, (1, 2, 2, 1), "reflect"),
    "bilinear": lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
    "nearest": lambda x: F.interpolate(x, scale_factor=2).relu(),
    "adaptive": lambda x: F.adaptive_avg_pool2d(x, 9),
    "tokens": lambda x: F.gelu(x.flatten(2).mT).mT.unflatten(2, x.shape[2:]),
    "excitation": lambda x: x * x.mean((2, 3), keepdim=True).sigmoid(),
    "halves": lambda x: torch.cat([x[:, 12:].relu(), F.max_pool2d(x[:, :12], 3, 1, 1)], 1),
}


class Around(nn.Module):
    def __init__(self, names):
        super().__init__()
        self.names, self.first, self.last = names, nn.Conv2d(24, 24, 1), nn.Conv2d(24, 24, 1)

    def forward(self, x):
        return [self.last(BETWEEN[name](self.first(x))) for name in self.names]


def test_what_lies_between_convolutions(target):
    check(Around(BETWEEN), torch.randn(2, 24, 10, 11), target=target)


def test_a_network_transposes_at_its_ends_alone(imported):
    graft.compile(Around(BETWEEN), (torch.randn(1, 24, 10, 11),), fallback=False)
    passes = "--graft-prepare", "--graft-form-kernels", "--graft-choose-schedules"
    kernels = run_tool("graft-opt", imported[0], *passes).decode().split("func.func private")
    weights = "tensor<24x24x1x1xf32>"
    turning = [kernel for kernel in kernels if "cpu_transpose" in kernel and weights not in kernel]
    assert not any("linalg.generic" in kernel for kernel in turning)
    # The one for the input, and those for the results.
    assert 2 <= len(turning) <= 1 + len(BETWEEN)


def test_an_image_of_bytes_with_its_channels_last(target):
    class Filter(nn.Conv2d):
        def forward(self, x):
            y = super().forward(x.float() / 255)
            return y, (y > 0).to(torch.uint8) * 7, x + 1, (y > 0).sum((2, 3)), y.var((1, 2))

    image = torch.randint(256, (2, 20, 24, 3), dtype=torch.uint8).permute(0, 3, 1, 2)
    check(Filter(3, 3, 3, padding=1), image, target=target)


@pytest.mark.parametrize("columns", [10, 37])
def test_a_padded_row_is_reduced_and_scaled(target, columns):
    def scale(x):
        padded = F.pad(x, (0, 2))
        return padded / padded.amax(1, keepdim=True) + padded.sum(1, keepdim=True)

    check(scale, torch.rand(5, columns) * torch.arange(5)[:, None].exp(), target=target)
