"""Products and attention that several blocks share, wide heads, and selection."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import on
from exact import assert_near_exact, attend, check, compile_whole, make_heads, random
from simulator import counting
from torch import nn
from torch.export import Dim

TYPES = [torch.float32, torch.bfloat16]


def count_blocks(program, function, inputs, gpu, roundings=2):
    """Check three calls, so a graph and used counters too. Return the widest launch's blocks."""
    with counting() as counts:
        for _ in range(3):
            assert_near_exact(program, function, inputs, gpu, roundings)
    if gpu != "cuda-sim":
        return math.inf
    return max(each.blocks // each.launches for each in counts.kernels)


@pytest.mark.parametrize("dtype", [*TYPES, torch.float64], ids=str)
def test_blocks_divide_the_depth_of_a_small_product(dtype, gpu):
    def layer(x, weight, bias):
        return F.linear(x, weight, bias).relu(), x[:, :33] * 2

    inputs = [random(*shape, dtype=dtype) for shape in [(19, 6001), (33, 6001), (33,)]]
    assert count_blocks(compile_whole(layer, inputs, gpu), layer, inputs, gpu) > 8


def test_split_products_share_a_launch_and_repeat_exactly(gpu):
    def project(x, first, second):
        return x @ first, x @ second

    inputs = random(8, 4096), random(4096, 8), random(4096, 24)
    program = compile_whole(project, inputs, gpu)
    assert len(program.explain().launches) == 1
    assert count_blocks(program, project, inputs, gpu) > 8
    inputs = on(gpu, inputs)
    torch.testing.assert_close(program(*inputs), program(*inputs), rtol=0, atol=0)


def test_a_split_product_has_fewer_parts_as_its_tiles_grow(gpu):
    shapes = {0: Dim("rows", min=0), 1: Dim("depth", min=2)}, {0: Dim("depth", min=2)}
    example = random(8, 8192), random(8192, 8)
    program = compile_whole(lambda x, y: x @ y, example, gpu, dynamic_shapes=shapes)
    for rows, depth in (8, 3000), (0, 9), (3, 2), (70, 500), (2500, 70):
        assert_near_exact(program, torch.mm, (random(rows, depth), random(depth, 8)), gpu)


def test_a_split_product_in_the_initializer(gpu):
    class Folded(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(random(8, 8192) / 64, requires_grad=False)

        def forward(self, x):
            return x + (self.weight @ self.weight.T).to(x)

    model = Folded()
    assert len(check(model, random(8, 8), gpu=gpu)) == 1


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_blocks_divide_a_deep_convolution(dtype, gpu):
    def convolve(x, weight):
        return F.conv2d(x, weight, padding=1)

    inputs = random(1, 512, 4, 4, dtype=dtype), random(16, 512, 3, 3, dtype=dtype)
    check(convolve, *inputs, gpu=gpu, roundings=2)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("arch", [None, "sm_75"])
def test_padding_is_filled_in_as_tiles_are_loaded(arch, dtype, gpu):
    def convolve(x, weight):
        hidden = F.conv2d(x, weight, padding=(1, 2), dilation=(1, 2)).relu()
        return F.conv2d(F.pad(hidden, (0, 1, 2, 0)), weight, stride=2)

    def make(height):
        x = random(2, 16, height, 5, dtype=dtype).to(memory_format=torch.channels_last)
        return x, random(16, 16, 3, 3, dtype=dtype)

    shapes = {2: Dim.DYNAMIC}, None
    program = compile_whole(convolve, make(9), gpu, arch=arch, dynamic_shapes=shapes)
    kinds = [name.split("_")[0] for name in program.explain().launches]
    assert kinds == ["loop", "convolution", "convolution"]
    for height in 9, 3, 14:
        assert_near_exact(program, convolve, make(height), gpu, roundings=2)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(("depth", "width"), [(256, 256), (192, 128), (136, 250)])
def test_wide_heads_are_one_kernel(depth, width, dtype, gpu):
    inputs = make_heads(2, 37, 70, depth, width, dtype)
    assert len(check(attend(True), *inputs, gpu=gpu, roundings=2)) == 1


def test_a_turing_gpu_has_room_for_many_heads_in_float64():
    inputs = make_heads(16, 1, 300, 128, 128, torch.float64)
    assert len(check(attend(False), *inputs, gpu="cuda-sim", arch="sm_75")) == 1


def test_a_turing_gpu_decomposes_wide_heads():
    inputs = make_heads(2, 9, 20, 256, 256, torch.float16)
    assert len(check(attend(True), *inputs, gpu="cuda-sim", arch="sm_75", roundings=2)) > 1


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(("queries", "keys"), [(1, 4500), (3, 4500), (20, 900)])
def test_blocks_divide_the_keys_that_each_query_sees(queries, keys, dtype, gpu):
    heads = make_heads(4, queries, keys, 16, 8, dtype)
    positions = torch.arange(keys)
    program = compile_whole(attend(False), [*heads, (positions < 9).repeat(queries, 1)], gpu)
    for first, end in (0, keys), (0, 5), (keys // 5, keys - 7), (0, 0):
        mask = ((positions >= first) & (positions < end)).repeat(queries, 1)
        assert_near_exact(program, attend(False), [*heads, mask], gpu, roundings=2)
    program = compile_whole(attend(False), heads, gpu)
    assert len(program.explain().launches) == 1
    assert count_blocks(program, attend(False), heads, gpu) > 4 * queries**0.5


def test_parts_whose_scores_are_all_huge_keep_their_shares(gpu):
    query, key, value = make_heads(2, 1, 4500, 16, 16, torch.float32)
    mask = torch.full((1, 4500), torch.finfo(torch.float32).min)
    inputs = query, key, value, mask
    actual = compile_whole(attend(False), inputs, gpu)(*on(gpu, inputs))
    torch.testing.assert_close(actual.cpu(), value.mean(2, keepdim=True))


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(
    "dtype", [*TYPES, torch.float64, torch.int64, torch.int8, torch.uint8], ids=str
)
def test_the_first_of_a_long_row_are_selected(dtype, largest, gpu):
    def first(x):
        return x.sort(stable=True, descending=largest).indices[:, :70], x.topk(70, -1, largest)[0]

    x = (random(3, 1100) * 40).to(dtype)
    x[1] = x[1, 0]
    if dtype.is_floating_point:
        x[2, :500], x[2, 500:1000], x[2, 1000:1005] = 0.0, -0.0, math.nan
        x[2, 1005:1010], x[2, 1010:1015] = math.inf, -math.inf
    actual = compile_whole(first, [x], gpu)(on(gpu, x))
    torch.testing.assert_close(actual, first(x), rtol=0, atol=0, equal_nan=True, check_device=False)


def test_any_number_are_selected_from_any_length(gpu):
    def first(x, like):
        return x.topk(like.shape[0])

    shapes = {1: Dim.DYNAMIC}, {0: Dim.DYNAMIC}
    program = compile_whole(first, (random(2, 2000), random(9)), gpu, dynamic_shapes=shapes)
    for length, count in (5, 2), (5, 5), (700, 600), (70_000, 3):
        inputs = torch.randperm(2 * length).view(2, length).float(), random(count)
        actual = program(*on(gpu, inputs))
        torch.testing.assert_close(tuple(actual), tuple(first(*inputs)), check_device=False)
