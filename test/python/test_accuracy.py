"""Results keep eager's accuracy where a plain formula would lose it."""

import pytest
import torch
import torch.nn.functional as F
from agreement import check, on
from torch import nn
from torch.export import Dim

import graft

SUMS = {
    "columns": (lambda x: x.sum(0), 0),
    "rows": (lambda x: x.mean(1), 1),
    "all": (lambda x: x.sum(), 0),
    "dot": (lambda x: x[0] @ x[1], 1),
    "vector times matrix": (lambda x: x[:, 0] @ x, 0),
    "softmax": (lambda x: (x + x[:, :1].sin()).softmax(1).sum(1), 1),
    "norm": (lambda x: torch.linalg.vector_norm(x, dim=0), 0),
}


@pytest.mark.parametrize("name", SUMS)
def test_a_long_sum_after_a_short_example(name, target):
    function, dim = SUMS[name]
    shape = [3, 3]
    program = graft.compile(
        function, (torch.ones(shape),), dynamic_shapes=({dim: Dim("n")},), target=target
    )
    assert not program.explain().fallbacks
    for shape[dim] in 2, 129, 257, 30_011 if target == "cuda-sim" else 700_001:
        x = torch.full(shape, 0.7)
        actual = program(on(target, x)).cpu().double()
        torch.testing.assert_close(actual, function(x.double()), rtol=1e-5, atol=0)


@pytest.mark.parametrize("rows", [2, 9])
def test_a_deep_product_after_a_shallow_example(rows, target):
    shapes = {1: Dim("depth")}, {0: Dim("depth")}
    example = torch.ones(rows, 4), torch.ones(4, 5)
    program = graft.compile(torch.mm, example, dynamic_shapes=shapes, target=target)
    for depth in 3, 1024, 1025, 40_003 if target == "cuda-sim" else 600_001:
        x, y = torch.full((rows, depth), 0.7), torch.ones(depth, 5)
        actual = program(*on(target, (x, y))).cpu().double()
        torch.testing.assert_close(actual, x.double() @ y.double(), rtol=2e-5, atol=0)


def test_attention_to_many_keys():
    q, v = torch.zeros(1, 8, 4), torch.full((1, 200_000, 4), 0.7)
    program = graft.compile(F.scaled_dot_product_attention, (q, v, v), fallback=False)
    torch.testing.assert_close(program(q, v, v), v[:, :8], rtol=1e-4, atol=0)


NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[-1:], eps=1e-12),
    "saved statistics": lambda x: (
        torch.native_layer_norm(x, x.shape[-1:], None, None, 1e-12)[1] - x[:, :1]
    ),
    "group": lambda x: F.group_norm(x[:, None], 1, eps=1e-12),
    "batch": lambda x: F.batch_norm(x[None], None, None, training=True, eps=1e-12),
    "deviation": lambda x: x.std(1),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", NORMS)
def test_a_constant_row_has_no_spread(name, dtype, target):
    x = torch.tensor([0.3, -7.7, 1234.567, 1e-3])[:, None].repeat(1, 777).to(dtype)
    program = graft.compile(NORMS[name], (x,), target=target, fallback=False)
    assert not program(on(target, x)).any()


@pytest.mark.parametrize("queries", [1, 40])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_float32_mask_beside_half_queries(dtype, queries, target):
    q, (k, v) = torch.randn(1, 2, queries, 16).to(dtype), torch.randn(2, 1, 2, 70, 16).to(dtype)
    # Neither half type tells neighbours apart here.
    mask = 30_000 + torch.randn(1, 1, queries, 70) * 3
    inputs = q, k, v, mask
    program = graft.compile(F.scaled_dot_product_attention, inputs, target=target, fallback=False)
    exact = F.scaled_dot_product_attention(*(x.double() for x in inputs))
    actual = program(*on(target, inputs)).cpu().double()
    torch.testing.assert_close(actual, exact, rtol=0, atol=0.03)


@pytest.mark.parametrize(("queries", "keys"), [(3, 11), (20, 33), (9, 9)])
def test_the_flash_operator_is_causal_to_the_lower_right(queries, keys, target):
    def attend(q, k, v):
        return torch.ops.aten._scaled_dot_product_flash_attention(q, k, v, is_causal=True)[0]

    q, k, v = (torch.randn(1, 2, length, 16).half() for length in (queries, keys, keys))
    program = graft.compile(attend, on(target, (q, k, v)), target=target, fallback=False)
    visible = torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)
    exact = F.scaled_dot_product_attention(q.double(), k.double(), v.double(), visible)
    actual = program(*on(target, (q, k, v))).cpu().double()
    torch.testing.assert_close(actual, exact, rtol=0, atol=4e-3)


def test_a_square_root_is_correctly_rounded(target):
    x = torch.cat([torch.rand(4096) * 100, torch.tensor([0, 1e-42, torch.inf])])
    program = graft.compile(torch.sqrt, (x,), target=target, fallback=False)
    assert torch.equal(program(on(target, x)).cpu(), x.double().sqrt().float())


@pytest.fixture
def _deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


SCATTERS = {
    "index_add": lambda x, at, y: x.index_add(0, at, y),
    "index_put": lambda x, at, y: x.index_put((at,), y),
    "scatter_add": lambda x, at, y: x.scatter_add(0, at[:, None].expand(y.shape), y),
    "flat": lambda x, at, y: x.flatten().index_add(0, at, y[:, 0]),
}


@pytest.mark.usefixtures("_deterministic")
@pytest.mark.parametrize("name", SCATTERS)
def test_deterministic_scatters_keep_their_order(name, target):
    inputs = torch.zeros(3, 40), torch.randint(3, (300,)), torch.randn(300, 40).exp() ** 5
    program = check(SCATTERS[name], *inputs, target=target)
    x, at, y = inputs
    expected = x.flatten().clone() if name == "flat" else x.clone()
    for row, update in zip(at, y[:, 0] if name == "flat" else y, strict=True):
        expected[row] = update if name == "index_put" else expected[row] + update
    assert torch.equal(program(*on(target, inputs)).cpu(), expected)


LAYER_MASKS = {
    "none": {},
    "causal": {"src_mask": nn.Transformer.generate_square_subsequent_mask(5)},
    "padding": {"src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [2], [0]])},
    "both": {
        "src_mask": torch.ones(5, 5, dtype=torch.bool).triu(1),
        "src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [2], [1]]),
    },
}


@pytest.mark.parametrize("masks", LAYER_MASKS)
@pytest.mark.parametrize(("norm_first", "activation"), [(False, "relu"), (True, "gelu")])
def test_pytorchs_fused_encoder_layer(norm_first, activation, masks, target, imported):
    layer = nn.TransformerEncoderLayer(
        16, 2, 24, activation=activation, batch_first=True, norm_first=norm_first
    )
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.3)
    x, options = torch.randn(3, 5, 16), {"target": target, "fallback": False}
    with torch.no_grad():
        expected = layer.eval()(x, **LAYER_MASKS[masks])
        layer = layer.cuda() if target == "cuda" else layer
        compiled = torch.compile(layer, backend="graft", options=options, dynamic=norm_first)
        actual = compiled(on(target, x), **on(target, LAYER_MASKS[masks]))
    torch.testing.assert_close(actual, expected, equal_nan=True, check_device=False)
    assert "_transformer_encoder_layer_fwd" in imported[0]


@pytest.mark.parametrize("is_averaged", [False, True], ids=["each head", "averaged"])
@pytest.mark.parametrize("is_masked", [False, True], ids=["whole", "padded"])
def test_pytorchs_fused_attention(is_masked, is_averaged, target):
    def attend(x, weights, padding):
        mask = {"mask": padding, "mask_type": 1} if is_masked else {}
        return torch._native_multi_head_attention(
            x, x, x, 16, 4, *weights, average_attn_weights=is_averaged, **mask
        )

    weights = [torch.randn(shape) / 4 for shape in ((48, 16), (48,), (16, 16), (16,))]
    padding = torch.arange(5) >= torch.tensor([[5], [2]])
    check(attend, torch.randn(2, 5, 16), weights, padding, target=target)
