"""Gradients are eager's, whatever autograd does between the two graphs."""

import contextlib
import copy

import pytest
import torch
import torch.nn.functional as F
from agreement import on
from torch import nn
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

import graft


def get_gradients(function, inputs, context=contextlib.nullcontext):
    inputs = [x.clone().requires_grad_() for x in inputs]
    torch.manual_seed(1)
    with context():
        result = function(*inputs)
    weights = torch.arange(result.numel(), device=result.device).view(result.shape).sin()
    return result, torch.autograd.grad(result, inputs, weights.to(result.dtype))


def compile_for(function, target, dynamic=False, **options):
    options["target"] = target
    return torch.compile(function, backend="graft", options=options, dynamic=dynamic)


def test_a_nested_region_that_is_called_several_times(target):
    @torch.compiler.nested_compile_region
    def block(x, weight):
        return (x @ weight).tanh()

    def model(x, first, second):
        return block(block(block(x, first), second), first)

    inputs = on(target, [torch.randn(3, 4), *torch.randn(2, 4, 4)])
    actual = get_gradients(compile_for(model, target), inputs)
    torch.testing.assert_close(actual, get_gradients(model, inputs))


def test_nested_regions_that_pytorch_runs(monkeypatch):
    monkeypatch.setattr("graft._support._torch.inline_nested_regions", lambda module: None)
    test_a_nested_region_that_is_called_several_times("cpu")


def turn(tensor):
    order = list(reversed(range(tensor.ndim)))
    return tensor.permute(order).contiguous().permute(order)


HOOKS = {
    "contiguous": torch.Tensor.contiguous,
    "turned": turn,
    "with gaps": lambda x: torch.stack([x, -x], -1)[..., 0],
    "negated bit": lambda x: (-x)._neg_view() if x.is_floating_point() else x,
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("hook", HOOKS)
def test_saved_tensors_that_come_back_in_another_layout(hook, dynamic, target):
    def model(x, weight, scale):
        first, second = F.linear(x, weight).unflatten(-1, (2, 3)).unbind(-2)
        return first * second * scale.expand_as(first) * F.linear(x, weight[:3]).sin()

    def hooks():
        return saved_tensors_hooks(HOOKS[hook], lambda x: x)

    compiled = compile_for(model, target, dynamic, fallback=False)
    for rows, context in (5, contextlib.nullcontext), (5, hooks), (7, hooks), (5, hooks):
        inputs = on(target, [torch.randn(rows, 4), torch.randn(6, 4), torch.randn(3)])
        actual = get_gradients(compiled, inputs, context)
        torch.testing.assert_close(actual, get_gradients(model, inputs))


def test_a_gradient_with_the_conjugate_bit(target):
    def model(x, y):
        return x * y * (2 - 3j)

    compiled = compile_for(model, target)
    inputs = on(target, list(torch.randn(2, 5, dtype=torch.cfloat)))
    for after in torch.clone, torch.conj, torch.clone:
        actual = get_gradients(lambda *xs, after=after: after(compiled(*xs)) * 1j, inputs)
        expected = get_gradients(lambda *xs, after=after: after(model(*xs)) * 1j, inputs)
        torch.testing.assert_close(actual, expected)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_checkpointed_attention_compiles_whole(dynamic, target):
    def attend(x):
        return F.scaled_dot_product_attention(x.sin(), x, x * 2, is_causal=True, scale=0.3).tanh()

    def model(x):
        return checkpoint(attend, checkpoint(attend, x, use_reentrant=False), use_reentrant=False)

    inputs = on(target, [torch.randn(2, 3, 6, 8)])
    actual = get_gradients(compile_for(model, target, dynamic, fallback=False), inputs)
    torch.testing.assert_close(actual, get_gradients(model, inputs), rtol=1e-4, atol=1e-4)


def test_checkpointed_draws_are_eagers_and_leave_the_generator_as_it_does(target):
    def block(x):
        return (F.dropout(x.exp().mT, 0.4) * torch.rand(x.mT.shape, device=x.device)).square().mT

    def model(x):
        x = checkpoint(block, x / 4, use_reentrant=False)
        return F.dropout(checkpoint(block, x.sin(), use_reentrant=False), 0.2)

    def run(function):
        return get_gradients(function, inputs), torch.rand(3, device=inputs[0].device)

    inputs = on(target, [torch.randn(6, 9)])
    compiled = compile_for(model, target)
    run(compiled)
    torch.testing.assert_close(run(compiled), run(model))


def test_a_transformer_with_gradient_checkpointing():
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=24, num_hidden_layers=2,
        num_attention_heads=2, use_cache=False,
    )  # fmt: skip
    model, ids = transformers.LlamaForCausalLM(config).train(), torch.randint(32, (2, 6))
    twin = copy.deepcopy(model)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    with graft.record() as reports:
        torch.compile(model, backend="graft")(ids, labels=ids).loss.backward()
    twin(ids, labels=ids).loss.backward()
    assert reports and not any(each.fallbacks for each in reports)
    for actual, expected in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(actual.grad, expected.grad)


@pytest.mark.parametrize("route", ["torch.compile", "graft.compile"])
@pytest.mark.parametrize(
    "dropout",
    [nn.Dropout().eval(), nn.Dropout(0.0), lambda x: torch.dropout(x, 0.5, train=False)],
    ids=["evaluation", "zero", "function"],
)
def test_a_write_through_an_inactive_dropout_reaches_its_input(dropout, route):
    def step(x):
        dropout(x[1:]).add_(5)
        return x * 2

    x = torch.ones(3)
    is_early = route == "graft.compile"
    compiled = graft.compile(step, (x,)) if is_early else torch.compile(step, backend="graft")
    assert (compiled(x).tolist(), x.tolist()) == ([2, 12, 12], [1, 6, 6])


def bag_rows(mode, **settings):
    def run(table, weights):
        ids = torch.tensor([1, 4, 4, 0, 2, 1, 3], device=table.device)
        offsets = torch.tensor([0, 3, 3, 4, 7], device=table.device)
        weights = weights.flatten()[:7] if mode == "sum" else None
        return F.embedding_bag(
            ids, table, offsets, mode=mode, per_sample_weights=weights, **settings
        )

    return lambda table, weights: run(table, weights) + weights[0]


def scatter_masked(x, source):
    return x.masked_scatter(torch.arange(x.shape[-1], device=x.device) % 2 == 0, source)


# Each takes two matrices of 5 x 5.
FUNCTIONS = {
    "determinants": lambda x, y: x.det() + y.mT.det() + (x + y)[1:, 1:].slogdet()[1],
    "sums of bags": bag_rows("sum", padding_idx=2),
    "means of bags": bag_rows("mean", padding_idx=1, include_last_offset=True),
    "maxima of bags": bag_rows("max"),
    "distances": lambda x, y: sum(torch.cdist(x, y[:3], p) for p in (0, 0.5, 1, 2, 3, torch.inf)),
    "distances within": lambda x, y: F.pdist(x) + F.pdist(y, 1),
    "replication": lambda x, y: F.pad((x * y)[None], (2, -1, 0, 3), "replicate"),
    "bilinear": lambda x, y: F.bilinear(x[:, :2], x[:, 2:], y.flatten()[:24].view(4, 2, 3)),
    "weight norm": lambda x, y: (
        torch._weight_norm(x, y[:, :1], 0) * torch._weight_norm(y, x[:1], 1)
    ),
    "masked scatter": scatter_masked,
    "logcumsumexp": lambda x, y: (x + y * 100).logcumsumexp(0),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rarer_gradients_compile(name, target):
    inputs = on(target, list(torch.randn(2, 5, 5)))
    actual = get_gradients(compile_for(FUNCTIONS[name], target, fallback=False), inputs)
    torch.testing.assert_close(actual, get_gradients(FUNCTIONS[name], inputs), rtol=1e-4, atol=1e-5)
