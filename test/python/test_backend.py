"""The torch.compile backend, beyond the reference scenarios."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch._dynamo.utils import counters

from graft import GraftError
from graft._support import _native_files


@pytest.fixture
def compile(target, default_device):
    def compile(model, dynamic=None, **options):
        options = {"target": target} | options
        return torch.compile(model, backend="graft", dynamic=dynamic, options=options)

    return compile


class Running(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.register_buffer("mean", torch.zeros(4))

    def forward(self, x):
        self.mean.mul_(0.5).add_(x.mean(0))
        return self.linear(x - self.mean)


def test_found_without_an_import():
    code = "import torch; print(torch.compile(torch.neg, backend='graft')(torch.ones(1)).item())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "-1.0"


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_instances_of_a_class_keep_their_own_weights_and_state(compile, freeze):
    models, x = [Running(), Running()], torch.randn(3, 4)
    twins = copy.deepcopy(models)
    call = compile(lambda model, x: model(x), freeze=freeze, fallback=False)
    changes = [
        lambda model: None,
        lambda model: model.mean.fill_(3),
        lambda model: model.linear.weight.mul_(2),
        lambda model: setattr(model.linear.weight, "data", model.linear.weight.flip(0)),
        lambda model: model.load_state_dict(
            {k: -v for k, v in model.state_dict().items()}, assign=True
        ),
    ]
    for change in changes:
        for model, twin in zip(models, twins, strict=True):
            change(model)
            change(twin)
            torch.testing.assert_close((call(model, x), model.mean), (twin(x), twin.mean))


def test_what_is_tagged_static(imported):
    marked = torch.ones(4)
    torch._dynamo.mark_static_address(marked)
    with torch.no_grad():
        torch.compile(lambda model, weight, marked, x: model(x) * weight * marked, backend="graft")(
            Running(), nn.Parameter(torch.ones(4)), marked, torch.ones(2, 4)
        )
    command = [_native_files.find("bin/graft-opt"), "--graft-tag-static-memory"]
    tagged = subprocess.check_output(command, input=imported[0], text=True)
    signature = next(line for line in tagged.splitlines() if "func.func" in line)
    static = {part.split('"')[1]: "graft.static" in part for part in signature.split("%arg")[1:]}
    state = ["model.mean", "model.linear.weight", "model.linear.bias", "weight", "marked"]
    assert static == dict.fromkeys(state, True) | {"x": False}


def test_numbers_compile_no_more_often_than_under_aot_eager(compile, imported):
    def scale(x, count, factor):
        return x[: count % 3 + 2] * factor + count // 4, x.roll(1) ** 2 / x.shape[0]

    def count_graphs(compiled):
        counters.clear()
        for size, count, factor in [
            (5, 1, 0.5),
            (6, 2, 1.5),
            (7, -9, 2.5),
            (8, 30, -1.0),
            (9, 4, 3.0),
        ]:
            x = torch.randn(size)
            torch.testing.assert_close(compiled(x, count, factor), scale(x, count, factor))
        torch.compiler.reset()
        return counters["stats"]["unique_graphs"]

    limit = count_graphs(torch.compile(scale, backend="aot_eager"))
    assert count_graphs(compile(scale)) <= limit
    assert len(imported) <= limit


@pytest.mark.parametrize("dynamic", [False, True])
@torch.no_grad()
def test_overlap_may_start_change_and_stop(compile, dynamic):
    def bump(written, read):
        written.add_(10)
        return read * 3

    views = [
        lambda pool: (pool[2:8], pool[:6]),
        lambda pool: (pool[:6], pool[6:].clone()),
        lambda pool: (pool[:6], pool[3:9]),
        lambda pool: (pool[:6], pool[6:]),
        lambda pool: (pool[::2], pool[1::2]),
        lambda pool: (pool[::2], pool[2:8]),
        lambda pool: (pool[:6], pool[:6]),
    ]
    for order in views, views[1:]:
        torch.compiler.reset()
        compiled = compile(bump, dynamic)
        for view in order:
            pool, twin = torch.arange(12.0), torch.arange(12.0)
            torch.testing.assert_close((compiled(*view(pool)), pool), (bump(*view(twin)), twin))


@torch.no_grad()
def test_results_have_the_traced_strides(compile):
    def shuffle(x):
        return x + 1, x.transpose(1, 2).exp(), x.mean(0).expand(3, -1, -1, -1)

    compiled = compile(shuffle, dynamic=True, fallback=False)
    for shape in (2, 3, 4, 5), (3, 2, 6, 7):
        x = torch.randn(shape).to(memory_format=torch.channels_last)
        torch.testing.assert_close(compiled(x), shuffle(x), check_stride=True)


def test_gradients(compile):
    model = nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 1))
    twin, compiled = copy.deepcopy(model), compile(model)
    for rows in 3, 5, 6:
        x = torch.randn(rows, 4)
        compiled(x).square().mean().backward()
        twin(x).square().mean().backward()
    gradients = ([each.grad for each in m.parameters()] for m in (model, twin))
    torch.testing.assert_close(*gradients)


def bump_and_scale(written, read, factor):
    written.add_(1)
    return written * read * factor


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_shared_storage_with_a_float_that_changes(compile, mode):
    compiled = compile(bump_and_scale)
    with mode():
        for start, factor in (5, 0.5), (5, 0.7), (5, 0.9), (2, 1.1), (2, 1.3), (5, 1.5):
            pool, twin = torch.arange(10.0), torch.arange(10.0)
            actual = compiled(pool[:5], pool[start : start + 5], factor)
            expected = bump_and_scale(twin[:5], twin[start : start + 5], factor)
            torch.testing.assert_close((actual, pool), (expected, twin))


def test_overlap_that_pytorch_cannot_see_is_refused(compile):
    x = torch.zeros(5)
    with pytest.raises(GraftError, match="share memory"):
        compile(bump_and_scale)(x, torch.from_dlpack(x), 2.0)
    assert not x.any()


@torch.inference_mode()
def test_a_buffer_written_before_a_graph_break_is_not_frozen(compile):
    class Growing(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("weight", torch.zeros(8, 8))

        def forward(self, x):
            self.weight.add_(1)
            torch._dynamo.graph_break()
            return nn.functional.linear(x, self.weight * 2)

    compiled, x = compile(Growing(), freeze=True), torch.ones(3, 8)
    assert [compiled(x)[0, 0] for _ in range(2)] == [16, 32]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.linalg.inv(x[:, :4]) * 2,
        lambda x: x[:, ::2].as_strided((4,), (1,)) + 1,
        lambda x: nn.functional.dropout(x.T + 1, 0.5),
        lambda x: torch.rand_like(x.T),
    ],
)
def test_operators_that_have_effects_or_see_memory(compile, function):
    x = torch.randn(4, 12)[:, ::2]
    torch.manual_seed(1)
    expected = function(x)
    torch.manual_seed(1)
    torch.testing.assert_close(compile(function)(x), expected)


def test_a_negated_view_as_an_argument(compile):
    x = torch.randn(4, dtype=torch.complex64).conj().imag
    torch.testing.assert_close(compile(lambda x: x + 1)(x), x + 1)


def test_keys_and_values_whose_lengths_are_two_symbols(target, default_device):
    def attend(query, key, value):
        key, value = torch.cat([key, query], 2), torch.cat([value, query], 2)
        return torch.nn.functional.scaled_dot_product_attention(query, key, value)

    options = {"target": target, "fallback": False}
    compiled = torch.compile(attend, backend="graft", options=options)
    for length in 3, 4, 9:
        inputs = [torch.randn(1, 2, each, 8) for each in (1, length, length)]
        torch.testing.assert_close(compiled(*inputs), attend(*inputs))
