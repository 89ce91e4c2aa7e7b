"""The steps of optimizers, and operators on lists of tensors."""

import copy

import pytest
import torch
from agreement import compile_graphs, on
from torch import nn

import graft

SHAPES = (5, 7), (33,), (), (2, 3, 4)


def take_steps(make, weights, wrap, count=3, clip=None):
    def update():
        if clip:
            nn.utils.clip_grad_norm_(weights, clip)
        optimizer.step()

    weights = [nn.Parameter(x.clone()) for x in weights]
    optimizer, step = make(weights), wrap(update)
    addresses = [x.data_ptr() for x in weights]
    for number in range(count):
        for each in weights:
            each.grad = (each.detach() * (number + 2)).sin()
        step()
    assert addresses == [x.data_ptr() for x in weights]
    return weights, [x.grad for x in weights], optimizer.state_dict()["state"]


OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    "adam": (torch.optim.Adam, {"amsgrad": True, "maximize": True, "weight_decay": 0.1}),
    "adagrad": (torch.optim.Adagrad, {"lr_decay": 0.1, "weight_decay": 0.1}),
    "adamw": (torch.optim.AdamW, {}),
}


@pytest.mark.parametrize("form", ["foreach", "fused"])
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_steps_are_eagers(name, form, target):
    def make(weights):
        kind, settings = OPTIMIZERS[name]
        return kind(weights, lr=0.1, **settings, **{form: True})

    weights = on(target, [torch.randn(shape) for shape in SHAPES])
    with graft.record() as reports:
        actual = take_steps(make, weights, lambda step: compile_graphs(step, target))
    torch.testing.assert_close(actual, take_steps(make, weights, lambda x: x), check_device=False)
    assert sum(each.written for each in reports[-1].inputs) >= 2 * len(weights)


def test_launches_do_not_grow_with_the_parameters(target):
    weights = on(target, [torch.randn(3 + at % 4, 5) for at in range(24)])
    with graft.record() as reports:
        actual = take_steps(
            torch.optim.AdamW, weights, lambda step: compile_graphs(step, target), clip=0.5
        )
    expected = take_steps(torch.optim.AdamW, weights, lambda step: step, clip=0.5)
    torch.testing.assert_close(actual, expected, check_device=False)
    assert sum(len(each.launches) for each in reports) <= 8


@pytest.mark.parametrize("fused", [None, True])
@pytest.mark.parametrize("as_tensor", [False, True], ids=["float", "tensor"])
def test_a_schedule_of_rates_is_followed_without_compiling_each(as_tensor, fused, imported):
    def follow(model, wrap):
        rate = torch.tensor(0.1) if as_tensor else 0.1
        optimizer = torch.optim.AdamW(model.parameters(), rate, fused=fused)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 0.1, total_iters=6)
        step = wrap(lambda: optimizer.step())
        for _ in range(6):
            optimizer.zero_grad()
            model(torch.ones(3)).square().sum().backward()
            step()
            schedule.step()
        return model.state_dict()

    model = nn.Linear(3, 2)
    actual = follow(copy.deepcopy(model), lambda step: compile_graphs(step, "cpu"))
    torch.testing.assert_close(actual, follow(model, lambda step: step))
    assert len(imported) <= 2


@pytest.mark.parametrize("overflowed", [0.0, 1.0])
def test_a_fused_step_unscales_and_skips(overflowed, target):
    def update(weights, gradients, means, squares, counts, scale, found):
        settings = {"weight_decay": 0.1, "lr": 0.1, "grad_scale": scale, "found_inf": found}
        torch._fused_adamw_(
            *(weights[:2], gradients[:2], means[:2], squares[:2], [], counts),
            beta1=0.9,
            beta2=0.99,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
            **settings,
        )
        torch._fused_sgd_(
            *(weights[2:], gradients[2:], means[2:]),
            momentum=0.9,
            dampening=0.2,
            nesterov=False,
            maximize=False,
            **settings,
            is_first_step=False,
        )

    lists = [[torch.rand(shape) for shape in SHAPES] for _ in range(4)]
    rest = [torch.tensor(2.0), torch.tensor(5.0)], torch.tensor(4.0), torch.tensor(overflowed)
    expected = on(target, [*lists, *rest])
    actual = copy.deepcopy(expected)
    compile_graphs(update, target)(*actual)
    update(*expected)
    torch.testing.assert_close(actual, expected)


def test_operators_on_lists(target):
    def compute(xs, ys, scale):
        numbers = [0.5, 2, -1.5, 3]
        return [
            torch._foreach_add(xs, ys, alpha=2),
            torch._foreach_sub(xs, numbers),
            torch._foreach_mul(xs, scale),
            torch._foreach_div(xs, 3),
            torch._foreach_pow(2.0, xs),
            torch._foreach_pow(ys, numbers),
            torch._foreach_maximum(xs, ys),
            torch._foreach_clamp_max(xs, numbers),
            torch._foreach_addcmul(xs, ys, xs, numbers),
            torch._foreach_addcdiv(xs, xs, ys, 0.3),
            torch._foreach_lerp(xs, ys, 0.7),
            torch._foreach_lerp(xs, ys, xs),
            torch._foreach_frac(xs),
            *(torch._foreach_norm(xs, order) for order in (0, 1, 2, 3, torch.inf)),
        ]

    xs = [torch.randn(shape) * 2 for shape in SHAPES]
    inputs = on(target, [xs, [torch.rand(shape) + 0.5 for shape in SHAPES], torch.tensor(1.5)])
    compiled = compile_graphs(compute, target, fullgraph=True)
    torch.testing.assert_close(compiled(*inputs), compute(*inputs))


def test_another_back_end_leaves_a_fused_step_to_pytorch():
    def note(module, examples):
        targets.extend(str(node.target) for node in module.graph.nodes)
        return module

    def make(weights):
        return torch.optim.Adam(weights, fused=True)

    targets, weights = [], [torch.randn(3)]
    ours = take_steps(make, weights, lambda step: compile_graphs(step, "cpu"))
    theirs = take_steps(make, weights, lambda step: torch.compile(step, backend=note))
    torch.testing.assert_close(ours, theirs)
    assert not any("fused" in each for each in targets)
