"""Kernels with several results, and operands that are computed where they are read."""

import copy
import math
import random
import re

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, check, on, relative_error
from stages import run_tool
from torch import nn
from torch.export import Dim

import graft


def count_kernels(program):
    """Kernels that only share a launch on a GPU count apart."""
    return sum(launch.count("+") + 1 for launch in program.explain().launches)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(3, 5, 50), (70, 768), (1, 7)])
def test_a_layer_norm_that_saves_its_statistics(target, shape, dtype):
    def norm(x, weight, bias):
        return torch.native_layer_norm(x, shape[-1:], weight, bias, 1e-5)

    inputs = [torch.randn(each).to(dtype) for each in (shape, shape[-1], shape[-1])]
    assert count_kernels(check(norm, *inputs, target=target)) == 1


class Adam(nn.Module):
    def __init__(self, like):
        super().__init__()
        for name in ("weight", "mean", "square"):
            self.register_buffer(name, torch.rand_like(like))

    def forward(self, gradient):
        self.mean.lerp_(gradient, 0.1)
        self.square.mul_(0.999).addcmul_(gradient, gradient, value=0.001)
        self.weight.addcdiv_(self.mean, self.square.sqrt().add_(1e-8), value=-0.01)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_an_adam_update_is_one_kernel_in_place(target, layout):
    gradient = torch.randn(5, 7, 3, 3).contiguous(memory_format=layout)
    model = Adam(gradient)
    program = graft.compile(copy.deepcopy(model), (gradient,), target=target, fallback=False)
    for _ in range(3):
        assert_agrees(program, model, gradient)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)
    assert count_kernels(program) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("queries", "causal"), [(3, False), (70, False), (70, True)])
def test_attention_that_gives_its_log_sum_exp(target, queries, causal, dtype):
    def attend(q, k, v):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, causal)

    inputs = [torch.randn(2, 3, length, 16).to(dtype) for length in (queries, 150, 150)]
    program = graft.compile(attend, tuple(inputs), target=target, fallback=False)
    result, logarithm = program(*on(target, inputs))
    expected = attend(*(each.double() for each in inputs))
    assert relative_error(result, expected[0]) < 4 * torch.finfo(dtype).eps + 1e-6
    assert relative_error(logarithm, expected[1]) < 1e-6
    assert count_kernels(program) == 1


def test_a_query_that_sees_no_key_has_a_log_sum_exp_of_zero(target):
    def attend(q, mask):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, q, q, attn_mask=mask)

    mask = torch.zeros(9, 9)
    mask[4] = -torch.inf
    check(attend, torch.randn(1, 2, 9, 8), mask, target=target)


SIBLINGS = {
    "maps": lambda x: (x.sin(), x.cos(), x > 0),
    "rows": lambda x: (x.sum(1), x.amax(1), x * 2),
    "columns": lambda x: (x.sum(0), (x * x).sum(0)),
    "kept": lambda x: (y := x + 1, y / y.norm(dim=1, keepdim=True)),
    "epilogue": lambda x: (y := x @ x.T, F.gelu(y)),
}


@pytest.mark.parametrize("name", SIBLINGS)
def test_kernels_that_share_data_are_one(target, name):
    x = torch.randn(37, 48, dtype=torch.float64)
    assert count_kernels(check(SIBLINGS[name], x, target=target)) == 1


def test_a_merge_does_not_replace_what_another_thread_reads(target):
    def step(state):
        flipped = state.flip(0) * 2
        state += 1
        return flipped, state.sum(1)

    state = torch.randn(40, 33)
    program = graft.compile(step, (state.clone(),), target=target, fallback=False)
    own = on(target, state.clone())
    torch.testing.assert_close((program(own), own), (step(state), state), check_device=False)


def test_a_row_that_is_flattened_on_the_way(target):
    def spread(x):
        return x.sum(1, keepdim=True).expand(x.shape).flatten().neg().view(x.shape) + x

    check(spread, torch.randn(5, 50, dtype=torch.float64), target=target)


@pytest.mark.parametrize("seed", range(6))
def test_graphs_with_many_results(target, default_device, seed):
    def graph(x, square):
        rng, values, results = random.Random(seed), [x, x + 1], []
        for _ in range(14):
            a, b, dim = rng.choice(values), rng.choice(values), rng.randrange(3)
            reduced = rng.choice([torch.mean, torch.amax])(a, dim, keepdim=True)
            steps = [a * b, a.tanh(), b - reduced, a.flip(dim) + b, a @ square, a.softmax(dim)]
            values.append(rng.choice(steps))
            results += rng.sample([values[-1], reduced, values[-1].flatten(1), a > 0.3], 1)
        return results

    def make(rows):
        return torch.randn(rows, 5, 18).double(), torch.randn(18, 18).double() / 4

    shapes = ({0: Dim.DYNAMIC}, None) if seed % 2 else None
    program = graft.compile(graph, make(7), dynamic_shapes=shapes, target=target, fallback=False)
    for rows in (7, 18) if shapes else (7,):
        assert_agrees(program, graph, *make(rows))


class Grouped(nn.Module):
    """A linear layer whose weight has a scale, and perhaps a zero point, for each group."""

    def __init__(self, outputs, stored, dtype):
        super().__init__()
        self.register_buffer("weight", torch.randint(0, 127, (outputs, 256), dtype=stored))
        self.register_buffer("scales", (torch.rand(outputs, 8, 1) / 1000).to(dtype))
        self.register_buffer("zeros", torch.randint(50, 70, (outputs, 8, 1)).to(dtype))

    def forward(self, x):
        groups = self.weight.unflatten(1, (8, 32)).to(x.dtype)
        if self.weight.dtype == torch.uint8:
            groups = groups - self.zeros
        return F.linear(x, (groups * self.scales).flatten(1))


@pytest.mark.parametrize("rows", [1, 5, 100])
@pytest.mark.parametrize(
    ("outputs", "stored", "dtype"),
    [
        (128, torch.int8, torch.float32),
        (125, torch.uint8, torch.float32),
        (128, torch.int8, torch.bfloat16),
    ],
)
def test_group_scales_leave_the_weight_small(target, imported, rows, outputs, stored, dtype):
    model, x = Grouped(outputs, stored, dtype), torch.randn(rows, 256).to(dtype)
    program = graft.compile(model, (x,), target=target, fallback=False)
    error = relative_error(program(on(target, x)), model(x).double())
    assert error < 2 * torch.finfo(dtype).eps + 1e-6
    assert count_kernels(program) == 1
    plan = run_tool("graft-opt", imported[0], f"--graft-compile=target={target}").decode()
    buffers = re.findall(r"plan.alloc \w+ .*<tensor<([\dx]*)x(\w+)>>", plan)
    assert all(
        element == "i8" or math.prod(map(int, sizes.split("x"))) <= 128 * 8
        for sizes, element in buffers
    )


def test_weights_that_may_change_are_expanded_as_they_are_read(target):
    def project(x, weight, scales):
        return F.linear(x, (weight.unflatten(1, (8, 32)) * scales).flatten(1))

    model, x = Grouped(100, torch.int8, torch.float32), torch.randn(4, 256) / 4
    assert count_kernels(check(project, x, model.weight, model.scales, target=target)) == 1
