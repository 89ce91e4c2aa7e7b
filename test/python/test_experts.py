"""Mixtures of experts compile whole, and read only the experts in use."""

import copy

import pytest
import torch
import torch.nn.functional as F
import transformers as hf
from agreement import assert_agrees, on, relative_error
from simulator import counting
from torch import nn
from torch.export import Dim
from transformers.integrations import moe  # noqa: F401  It registers its operator.
from transformers.models.mixtral.modeling_mixtral import MixtralSparseMoeBlock

import graft


@torch.no_grad()
def make_layer(experts, width=64, hidden=96):
    config = hf.MixtralConfig(
        hidden_size=width,
        intermediate_size=hidden,
        num_local_experts=experts,
        num_experts_per_tok=2,
    )
    config._experts_implementation = "grouped_mm"
    layer = MixtralSparseMoeBlock(config).eval()
    for weight in layer.parameters():
        weight.normal_(0, weight.shape[-1] ** -0.5)
    return layer


class Grouped(nn.Module):
    def __init__(self, weights):
        super().__init__()
        self.weights = nn.Parameter(weights)

    def forward(self, rows, ends):
        return torch.ops.transformers.grouped_mm_fallback(rows, self.weights, ends).relu()


# Empty groups, one that has every row, groups longer than a block, and rows in no group.
COUNTS = [[0, 3, 0, 1, 0], [0, 0, 9, 0, 0], [250, 1, 0, 33, 17], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64], ids=str)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_grouped_product(is_transposed, dtype, target):
    weights = torch.randn(5, 70, 40).mT if is_transposed else torch.randn(5, 40, 70)
    model = Grouped(weights.to(dtype) / 6)
    example = torch.randn(8, 40, dtype=dtype), torch.arange(5, dtype=torch.int32)
    program = graft.compile(
        model, example, dynamic_shapes=({0: Dim("rows")}, None), target=target, fallback=False
    )
    for spare, counts in enumerate(COUNTS):
        ends = torch.tensor(counts).cumsum(0).int()
        assert_agrees(program, model, torch.randn(sum(counts) + spare, 40, dtype=dtype), ends)


def test_offsets_out_of_range_touch_no_other_memory(target):
    model, rows = Grouped(torch.randn(3, 16, 16)), torch.randn(20, 16)
    program = graft.compile(model, (rows, torch.arange(3)), target=target, fallback=False)
    for ends in [-5, 2**40, 7], [15, 3, 99]:
        assert program(*on(target, (rows, torch.tensor(ends)))).isfinite().all()


@pytest.mark.parametrize("tokens", [1, 40])
def test_transformers_layer(tokens, target):
    layer, inputs = make_layer(8), [torch.randn(1, tokens, 64) for _ in range(3)]
    program = graft.compile(layer, (inputs[0],), target=target, fallback=False)
    assert not any("control" in step for step in program._entry.executable.signature.steps)
    options = {"target": target, "fallback": False}
    moved = copy.deepcopy(layer).to(on(target, inputs[0]).device)
    compiled = torch.compile(moved, backend="graft", fullgraph=True, options=options)
    for x in inputs:
        assert_agrees(program, layer, x)
        with torch.no_grad():
            torch.testing.assert_close(compiled(on(target, x)).cpu(), layer(x))


@pytest.mark.parametrize(
    ("scheme", "share"), [(None, 1), ("int8", 1 / 4), ("w8a8", 1 / 4), ("int4", 9 / 64)]
)
def test_one_token_reads_only_its_experts(scheme, share):
    layer, x = make_layer(32, 256, 256), torch.randn(1, 1, 256)
    options = {"quantize": {"experts": scheme}} if scheme else {}
    program = graft.compile(layer, (x,), target="cuda-sim", fallback=False, **options)
    with counting() as counts:
        program(x)
    stored = share * sum(each.nbytes for each in layer.experts.parameters())
    assert stored / 16 <= 32 * sum(each.sectors for each in counts.kernels) < stored / 10


@pytest.mark.parametrize("tokens", [1, 24])
@pytest.mark.parametrize(("scheme", "error"), [("int8", 0.03), ("int4", 0.3)])
def test_quantized_experts(scheme, error, tokens, target):
    layer, x = make_layer(4, hidden=80), torch.randn(1, tokens, 64)
    options = {"target": target, "fallback": False, "quantize": {"experts": scheme}}
    program = graft.compile(layer, (x,), **options)
    with torch.no_grad():
        assert error / 30 < relative_error(program(on(target, x)), layer(x)) < error


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(16, 6)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 16)) for _ in range(6)
        )

    def forward(self, x):
        weights, chosen = self.gate(x).softmax(-1).topk(2)
        masks, result = F.one_hot(chosen, 6).permute(2, 0, 1), torch.zeros_like(x)
        for mask, expert in zip(masks, self.experts, strict=True):
            rows, places = mask.nonzero(as_tuple=True)
            result.index_add_(0, rows, expert(x[rows]) * weights[rows, places, None])
        return result


def test_a_loop_over_experts(target):
    model, shapes = Looping(), ({0: Dim("tokens")},)
    program = graft.compile(
        model, (torch.randn(4, 16),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for tokens in 4, 1, 50, 2:
        assert_agrees(program, model, torch.randn(tokens, 16))
