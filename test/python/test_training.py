"""Training through `torch.compile`, with both directions compiled."""

import copy

import pytest
import torch
import torch.nn.functional as F
from agreement import on, relative_error
from torch import nn
from zoo import ZOO


def compile_whole(model, target):
    options = {"target": target, "fallback": False}
    model = model.cuda() if target == "cuda" else model
    return torch.compile(model, backend="graft", options=options, fullgraph=True)


def train(model, get_loss, steps, rate):
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=rate), []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = get_loss(model)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach().cpu())
    return torch.stack(losses)


def test_gpt2_follows_eager_for_twenty_steps(target, imported):
    model, (ids,), _ = ZOO["gpt2"](tiny=True, batch=2, seq=8 if target == "cuda-sim" else 48)
    # The model is in evaluation mode, which only turns dropout off.
    model.requires_grad_(True)
    model.loss_type = "ForCausalLM"
    compiled, theirs = compile_whole(copy.deepcopy(model), target), on(target, ids)
    actual = train(compiled, lambda run: run(theirs, labels=theirs).loss, 20, 0.1)
    expected = train(model, lambda run: run(ids, labels=ids).loss, 20, 0.1)
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=0)
    assert expected[-1] < 0.8 * expected[0]
    assert len(imported) == 2


def make_network():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3, stride=2, padding=1, groups=2),
        nn.BatchNorm2d(4),
        nn.SiLU(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.ConvTranspose2d(4, 6, 3, stride=2, output_padding=1, dilation=2),
        nn.GroupNorm(2, 6),
        nn.AvgPool2d(3, 2, 1),
        nn.Upsample(scale_factor=1.5, mode="bilinear"),
        nn.AdaptiveAvgPool2d((3, 2)),
        nn.Flatten(),
        nn.RMSNorm(36),
        nn.Linear(36, 5),
    )


def test_a_convolutional_network_and_its_statistics(target):
    model, x, labels = make_network(), torch.randn(3, 2, 9, 10), torch.tensor([0, 4, 2])
    ours = copy.deepcopy(model)
    compiled = compile_whole(ours, target)
    actual = train(
        compiled, lambda run: F.cross_entropy(run(on(target, x)), on(target, labels)), 3, 0.05
    )
    expected = train(model, lambda run: F.cross_entropy(run(x), labels), 3, 0.05)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(ours.state_dict(), model.state_dict(), check_device=False)


@pytest.mark.parametrize("masking", ["none", "causal", "bias"])
def test_gradients_of_attention(masking, target):
    def attend(query, key, value, bias):
        return F.scaled_dot_product_attention(
            query,
            key,
            value,
            bias if masking == "bias" else None,
            is_causal=masking == "causal",
            enable_gqa=True,
        )

    def differentiate(run, inputs):
        inputs = [x.clone().requires_grad_(x.ndim == 4) for x in inputs]
        return torch.autograd.grad(run(*inputs).square().sum(), inputs[:3])

    inputs = [torch.randn(2, heads, 7, 8) for heads in (4, 2, 2)] + [torch.randn(7, 7)]
    options = {"target": target, "fallback": False}
    actual = differentiate(
        torch.compile(attend, backend="graft", options=options), on(target, inputs)
    )
    torch.testing.assert_close(actual, differentiate(attend, inputs), check_device=False)


def test_autocast_is_respected(target):
    model = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 8))
    model, x = model.cuda() if target == "cuda" else model, on(target, torch.randn(4, 16))
    outcomes = []
    for run in compile_whole(model, target), model:
        with torch.autocast(x.device.type, torch.bfloat16):
            y = run(x)
        outcomes.append(
            [y.detach(), *torch.autograd.grad(y.float().square().sum(), list(model.parameters()))]
        )
    for actual, expected in zip(*outcomes, strict=True):
        assert actual.dtype == expected.dtype
        assert relative_error(actual, expected) < 2 * torch.finfo(torch.bfloat16).eps
    assert outcomes[0][0].dtype == torch.bfloat16


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_gradients_of_convolutions_and_pools(dynamic, target):
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, stride=2, padding=1),
        nn.Conv2d(6, 12, (3, 2), (1, 2), padding=2, dilation=(2, 1), groups=6),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(12, 12, 5, padding=2, groups=12),
        nn.Conv2d(12, 4, 1, stride=2, bias=False),
        nn.Flatten(2),
        nn.Conv1d(4, 4, 2, groups=4),
    )
    model, outcomes = model.cuda() if target == "cuda" else model, []
    x = on(target, torch.randn(2, 3, 21, 18)).requires_grad_()
    options = {"target": target, "fallback": False}
    for run in torch.compile(model, backend="graft", options=options, dynamic=dynamic), model:
        outcomes.append(torch.autograd.grad(run(x).sin().sum(), [x, *model.parameters()]))
    torch.testing.assert_close(*outcomes)


def test_a_language_model_follows_the_size_of_each_batch(target, imported):
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=99, hidden_size=16, intermediate_size=24, num_hidden_layers=1,
        num_attention_heads=2, use_cache=False,
    )  # fmt: skip
    model = transformers.LlamaForCausalLM(config)
    compiled, weights = compile_whole(model, target), list(model.parameters())
    for shape in (2, 9), (3, 20), (4, 5):
        ids, labels = on(target, list(torch.randint(99, (2, *shape))))
        losses = (run(ids, labels=labels).loss for run in (compiled, model))
        torch.testing.assert_close(*(torch.autograd.grad(x, weights) for x in losses))
    assert len(imported) == 4


def test_compiled_autograd():
    def step(model):
        model(x).sin().sum().backward()
        return [each.grad for each in model.parameters()]

    model, x = nn.Sequential(nn.Linear(4, 5), nn.LayerNorm(5)), torch.randn(3, 4)
    with torch._dynamo.config.patch(compiled_autograd=True):
        actual = torch.compile(step, backend="graft")(copy.deepcopy(model))
    torch.testing.assert_close(actual, step(model))
