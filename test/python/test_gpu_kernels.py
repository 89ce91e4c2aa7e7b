"""Each CUDA emitter, at sizes that reach its tilings and their edges."""

import math

import pytest
import torch
import torch.nn.functional as F
from agreement import on
from exact import assert_near_exact, attend, check, compile_whole, make_heads, random
from torch import nn
from torch.export import Dim

HALVES = [torch.float16, torch.bfloat16]
FLOATS = [torch.float32, *HALVES]


@pytest.mark.parametrize("dtype", [*FLOATS, torch.float64], ids=str)
@pytest.mark.parametrize("layout", ["nn", "nt", "tn", "tt"])
def test_products_in_each_layout(layout, dtype, gpu):
    def multiply(*pairs):
        return [left @ right for left, right in zip(pairs[::2], pairs[1::2], strict=True)]

    inputs = []
    for rows, depth, columns in (40, 1400, 24), (33, 50, 18), (2, 3, 5):
        inputs.append(random(rows, depth, dtype=dtype, transposed=layout[0] == "t"))
        inputs.append(random(depth, columns, dtype=dtype, transposed=layout[1] == "t"))
    check(multiply, *inputs, gpu=gpu)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(("rows", "columns"), [(360, 376), (720, 744), (1030, 1032), (1450, 1456)])
def test_products_with_each_tile(rows, columns, dtype, gpu):
    depth = 40 if gpu == "cuda-sim" else 264
    inputs = (random(*shape, dtype=dtype) for shape in [(rows, depth), (columns, depth), [columns]])
    check(lambda *x: F.linear(*x).relu(), *inputs, gpu=gpu)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_products_of_any_size(dtype, gpu):
    rows, depth, columns = (Dim(name, min=2) for name in ("rows", "depth", "columns"))
    shapes = {0: rows, 1: depth}, {0: depth, 1: columns}
    example = random(40, 300, dtype=dtype), random(300, 24, dtype=dtype)
    program = compile_whole(lambda x, y: x @ y, example, gpu, dynamic_shapes=shapes)
    for m, k, n in (2, 2, 2), (65, 1501, 17):
        inputs = random(m, k, dtype=dtype), random(k, n, dtype=dtype)
        assert_near_exact(program, torch.mm, inputs, gpu)


@pytest.mark.parametrize("transposed", [False, True])
def test_tf32_follows_the_setting(transposed, gpu):
    """One part in 2^12 is lost to TF32 alone."""
    left = torch.full((32, 64), 1 + 2**-12)
    right = random(64, 32, transposed=transposed).sign()
    right[0] = 100
    for precision, factor in ("high", 1), ("highest", 1 + 2**-12):
        torch.set_float32_matmul_precision(precision)
        try:
            with torch.backends.cudnn.flags(enabled=True, allow_tf32=True):
                program = compile_whole(lambda x, y: x @ y, (left, right), gpu)
        finally:
            torch.set_float32_matmul_precision("highest")
        expected = right.sum(0).expand(32, 32) * factor
        assert torch.equal(program(*on(gpu, (left, right))).cpu(), expected)


def test_a_turing_gpu_does_without_tensor_cores():
    def block(x, weight):
        return F.scaled_dot_product_attention(x @ weight, x, x)

    inputs = random(2, 70, 128, dtype=torch.float16), random(128, 128, dtype=torch.float16) / 16
    check(block, *inputs, gpu="cuda-sim", arch="sm_75", roundings=4)
    assert compile_whole(block, inputs, "cuda", arch="sm_75").explain().launches


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_convolutions_read_their_windows_in_place(dtype, gpu):
    def network(x, first, second, bias):
        hidden = F.conv2d(x, first, stride=(2, 1), padding=(1, 3), dilation=(1, 2)).relu()
        return (F.conv2d(hidden, second, bias) + hidden).mean((2, 3))

    shapes = (2, 8, 11, 9), (16, 8, 3, 4), (16, 16, 1, 1), (16,)
    launches = check(network, *(random(*x, dtype=dtype) for x in shapes), gpu=gpu, roundings=2)
    assert [name.split("_")[0] for name in launches] == ["loop", "convolution", "matmul", "loop"]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("heads", "queries", "keys", "depth", "width", "causal"),
    [
        (4, 37, 300, 64, 64, False),
        (2, 150, 150, 24, 40, True),
        (2, 20, 70, 128, 128, False),
        (2, 9, 5, 3, 5, True),
        (64, 250, 140, 16, 16, True),
        (6, 1, 300, 64, 64, False),
        (2, 3, 41, 250, 7, True),
    ],
)
def test_attention_is_one_kernel(heads, queries, keys, depth, width, causal, dtype, gpu):
    inputs = make_heads(heads, queries, keys, depth, width, dtype)
    assert len(check(attend(causal), *inputs, gpu=gpu, roundings=2)) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kind", ["bool", "float"])
@pytest.mark.parametrize(("queries", "keys"), [(20, 200), (3, 200), (3, 2053)])
def test_masks_that_hide_whole_tiles_and_rows(queries, keys, kind, dtype, gpu):
    inputs = make_heads(2, queries, keys, 16, 16, dtype)
    inputs[0][0, 1, 2, 3] = math.nan
    mask = torch.rand(queries, keys) < 0.5
    mask[0], mask[1, : keys * 3 // 4] = False, False
    if kind == "float":
        mask = random(queries, keys, dtype=dtype).masked_fill(~mask, -math.inf)
    launches = check(attend(False), *inputs, mask, gpu=gpu, roundings=2)
    assert launches[-1].startswith("attention")


@pytest.mark.parametrize(("queries", "traced"), [(1, 40), (1, 4096), (24, 40)])
def test_attention_over_any_number_of_keys(queries, traced, gpu):
    def function(query, key):
        return attend(False)(query, key, key)

    example = make_heads(2, queries, traced, 8, 8, torch.float32)[:2]
    shapes = None, {2: Dim("keys", min=2)}
    program = compile_whole(function, example, gpu, dynamic_shapes=shapes)
    for keys in 2, 1100:
        inputs = make_heads(2, queries, keys, 8, 8, torch.float32)[:2]
        assert_near_exact(program, function, inputs, gpu)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("shape", "dims", "launches"),
    [
        ((300, 7), 1, 1),
        ((9, 40), 1, 1),
        ((3, 5000), 1, 1),
        ((2, 70_001), 1, 2),
        ((4, 3, 20_000), (0, 2), 2),
        ((300, 50), 0, 1),
        ((3, 70, 1030), 1, 1),
        ((30_011, 4), 0, 2),
    ],
)
def test_reductions(shape, dims, launches, dtype, gpu):
    def reduce(x):
        return x.sum(dims), x.amax(dims)

    assert len(check(reduce, random(*shape, dtype=dtype), gpu=gpu)) <= 2 * launches
    assert len(compile_whole(lambda x: x.sum(dims), [random(*shape)], gpu).explain().launches) == (
        launches
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_vectors_over_a_length_that_they_do_not_divide(dtype, gpu):
    def mix(x, table, ids):
        return x.exp(), x[1:] - x[:-1], table[ids], torch.cat([x, x * 2])

    def make(length):
        return random(length, dtype=dtype), random(7, dtype=dtype), torch.randint(7, (length,))

    sized = {0: Dim("length", min=3)}
    program = compile_whole(mix, make(5000), gpu, dynamic_shapes=(sized, None, sized))
    for length in 3, 1024, 1031:
        assert_near_exact(program, mix, make(length), gpu)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.int8, torch.bool], ids=str)
def test_transposes(dtype, gpu):
    def mix(x, y):
        return (x.permute(0, 3, 1, 2) * y).contiguous(), (x[0, 0].T + x[1, 2].T).contiguous()

    inputs = [(random(*x) * 3).round().to(dtype) for x in [(2, 5, 9, 70), (2, 70, 5, 9)]]
    actual = compile_whole(mix, inputs, gpu)(*on(gpu, inputs))
    torch.testing.assert_close(actual, mix(*inputs), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("norm", [F.rms_norm, F.layer_norm])
@pytest.mark.parametrize(("width", "hidden"), [(72, 50), (2100, 9), (16, 66_000)])
def test_a_gated_layer_on_one_token_is_two_kernels(width, hidden, norm, dtype, gpu):
    def layer(x, scale, gate, up, down):
        normal = norm(x, [width], scale, eps=1e-5)
        return x + F.linear(F.silu(F.linear(normal, gate)) * F.linear(normal, up), down)

    shapes = (1, width), (width,), (hidden, width), (hidden, width), (width, hidden)
    launches = check(layer, *(random(*x, dtype=dtype) for x in shapes), gpu=gpu, roundings=4)
    assert len(launches) == (3 if hidden > 65_536 else 2)


def test_projections_of_one_input_share_a_launch(gpu):
    layers = nn.ModuleList(nn.Linear(24, width) for width in (40, 8, 8)).requires_grad_(False)

    def project(x):
        return [F.linear(x, each.weight.to(x), each.bias.to(x)) for each in layers]

    shapes = ({0: Dim("rows", min=0)},)
    program = compile_whole(project, [random(5, 24)], gpu, dynamic_shapes=shapes)
    assert len(program.explain().launches) == 1
    for rows in 0, 1, 70:
        assert_near_exact(program, project, [random(rows, 24)], gpu)
