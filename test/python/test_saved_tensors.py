"""What a forward graph saves for its backward graph, and for how long."""

import copy
import weakref

import pytest
import torch
import torch.nn.functional as F
from agreement import compile_graphs, on
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint


def list_saved(function, *inputs):
    """Return the result, and the saved tensors that are neither inputs nor their views."""
    saved, given = [], {x.untyped_storage().data_ptr() for x in inputs}

    def note(tensor):
        if tensor.untyped_storage().data_ptr() not in given:
            saved.append(tensor)
        return tensor

    with saved_tensors_hooks(note, lambda x: x):
        return function(*inputs), saved


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_saves_no_probabilities(reduction, target):
    def get_loss(logits, labels, weight):
        return F.cross_entropy(logits, labels, weight, ignore_index=3, reduction=reduction).sum()

    inputs = on(target, [torch.randn(6, 200) * 9, torch.tensor([0, 3, 199, 7, 3, 7])])
    inputs = inputs[0].requires_grad_(), inputs[1], on(target, torch.rand(200))
    actual, saved = list_saved(compile_graphs(get_loss, target), *inputs)
    assert max(x.numel() for x in saved) <= 6
    torch.testing.assert_close(
        *((x, torch.autograd.grad(x, inputs[0])) for x in (actual, get_loss(*inputs)))
    )


@pytest.mark.parametrize("checkpoints", [False, True])
def test_dropout_saves_only_its_seed(checkpoints, target):
    def block(x):
        return F.dropout(x, 0.3) * F.dropout(x, 0.2)

    def model(x):
        return checkpoint(block, x, use_reentrant=False) if checkpoints else block(x)

    x = on(target, torch.rand(40, 50) + 1).requires_grad_()
    result, saved = list_saved(compile_graphs(model, target), x)
    assert [each.numel() for each in saved] == [1, 1]
    assert abs((result != 0).float().mean() - 0.7 * 0.8) < 0.04
    torch.testing.assert_close(torch.autograd.grad(result.sum(), x)[0], 2 * result / x)


def apply_layers(x, *weights):
    for weight in weights:
        x = F.gelu(x @ weight)
    return x.sum()


def test_a_budget_or_a_checkpoint_saves_less():
    def measure(function, budget=1.0):
        torch.compiler.reset()
        with torch._functorch.config.patch(activation_memory_budget=budget):
            result, saved = list_saved(compile_graphs(function), *inputs)
        torch.testing.assert_close(torch.autograd.grad(result, inputs), expected)
        return sum(x.nbytes for x in saved)

    inputs = [x.requires_grad_() for x in (torch.randn(64, 8), *torch.randn(6, 8, 8) / 3)]
    expected = torch.autograd.grad(apply_layers(*inputs), inputs)
    assert 0 < measure(apply_layers, 0.4) <= 0.4 * measure(apply_layers)
    assert measure(lambda *xs: checkpoint(apply_layers, *xs, use_reentrant=False)) == 0


def test_a_saved_tensor_is_freed_after_its_last_reader():
    """PyTorch runs the first operator's gradient, and so looks on in the middle of the call."""
    storages, alive = [], []

    def note(tensor):
        if tensor.shape == (1 << 16, 8):
            storages.append(weakref.ref(tensor.untyped_storage()))
        return tensor.detach()

    watch = torch.library.custom_op(
        "graft_test::watch", mutates_args=(), schema="(Tensor x) -> Tensor"
    )(lambda x: alive.append(sum(each() is not None for each in storages)) or x.clone())
    watch.register_fake(torch.empty_like)
    watch.register_autograd(lambda _, gradient: watch(gradient))
    compiled = torch.compile(lambda x, *rest: apply_layers(watch(x), *rest), backend="graft")
    inputs = [x.requires_grad_() for x in (torch.randn(1 << 16, 8), *torch.randn(4, 8, 8) / 3)]
    with saved_tensors_hooks(note, lambda x: x):
        result = compiled(*inputs)
    result.backward()
    assert len(storages) == 4 and alive[-1] <= 1


def test_a_retained_graph_gives_the_same_gradients_again(target):
    inputs = on(target, [torch.randn(1 << 8, 8), *torch.randn(2, 8, 8) / 3])
    result = compile_graphs(apply_layers, target)(*(x.requires_grad_() for x in inputs))
    first = torch.autograd.grad(result, inputs, retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(result, inputs), first, rtol=0, atol=0)


def test_a_result_that_the_loss_does_not_use(target):
    def model(x, weight):
        return (x @ weight).tanh(), x.exp() * weight.sum()

    compiled = compile_graphs(model, target)
    inputs = [x.requires_grad_() for x in on(target, [torch.randn(3, 4), torch.randn(4, 4)])]
    for used in [0], [1], [0, 1], [0]:
        losses = (sum(run(*inputs)[at].sum() for at in used) for run in (compiled, model))
        torch.testing.assert_close(*(torch.autograd.grad(each, inputs) for each in losses))


def scale_then_add(x, state):
    result = x * (state * 2 + 1)
    state.add_(1)
    return result


def bias_then_scale(x, state):
    result = F.cross_entropy(x + state, torch.arange(3, device=x.device))
    state.mul_(3)
    return result


@pytest.mark.parametrize("is_trained", [False, True])
@pytest.mark.parametrize("function", [scale_then_add, bias_then_scale])
def test_the_old_value_of_a_written_input_is_saved(function, is_trained, target):
    x, state = on(target, list(torch.randn(2, 3, 4)))
    inputs, outcomes = [x.requires_grad_(), state.requires_grad_()][: 1 + is_trained], []
    for run in compile_graphs(function, target), function:
        own = state.clone() if is_trained else state.detach().clone()
        outcomes.append((torch.autograd.grad(run(x, own).sum(), inputs), own))
    torch.testing.assert_close(*outcomes)


def test_two_calls_that_write_a_buffer_share_one_backward():
    model = torch.nn.utils.parametrizations.spectral_norm(torch.nn.Linear(4, 4))
    twin, (real, fake), outcomes = copy.deepcopy(model), torch.randn(2, 3, 4), []
    for run in compile_graphs(twin), model:
        loss = run(real).sin().sum() + run(fake).cos().sum()
        outcomes.append(torch.autograd.grad(loss, list(run.parameters())))
    torch.testing.assert_close(*outcomes)


def test_a_written_input_that_no_gradient_needs_is_not_saved():
    def count(x, total):
        total.add_(x.detach())
        return x.sin()

    assert not list_saved(compile_graphs(count), torch.ones(9).requires_grad_(), torch.ones(9))[1]


def test_the_caller_may_write_data_that_eager_does_not_save():
    x, scale = torch.ones(2, requires_grad=True), torch.tensor([1.0, 2.0])
    result = compile_graphs(lambda x, scale: x * (scale * 2 + 1))(x, scale)
    scale.add_(1)
    assert torch.autograd.grad(result.sum(), x)[0].tolist() == [3, 5]


def test_a_returned_view_of_data_stays_one():
    def model(x, data):
        return x * (data[0] * 2 + 1), data[1:, 1], data.as_strided([2], [1]) * x

    x, data = torch.ones(2, requires_grad=True), torch.randn(4, 4)[1:, 1::2]
    actual, expected = torch.compile(model, backend="graft")(x, data), model(x, data)
    torch.testing.assert_close(actual, expected)
    assert actual[1].data_ptr() == expected[1].data_ptr()
