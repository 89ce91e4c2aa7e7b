"""Flash attention's gradients and dropout."""

import pytest
import torch
import torch.nn.functional as F
from agreement import on, relative_error
from torch.autograd.graph import saved_tensors_hooks

import graft


def compile_whole(function, target, dynamic=False):
    options = {"target": target, "fallback": False}
    return torch.compile(function, backend="graft", options=options, dynamic=dynamic)


def differentiate(run, inputs):
    inputs = [x.clone().requires_grad_(x.is_floating_point()) for x in inputs]
    result = run(*inputs)
    weights = torch.arange(result.numel()).view(result.shape).sin().to(result)
    trained = [x for x in inputs if x.requires_grad]
    return [x.cpu() for x in (result.detach(), *torch.autograd.grad(result, trained, weights))]


def make_inputs(queries, keys, depth=8, width=8, heads=(2, 2)):
    return [
        torch.randn(1, heads[0], queries, depth),
        torch.randn(1, heads[1], keys, depth),
        torch.randn(1, heads[1], keys, width),
    ]


def find_distances(query, key):
    rows, columns = (torch.arange(x.shape[-2], device=x.device) for x in (query, key))
    return rows[:, None] - columns


def attend_nearby(query, key, value, dropout=0.0):
    """The first queries see no key, and no query sees the last keys."""
    distances = find_distances(query, key)
    mask = (distances >= 3) & (distances < 40)
    return F.scaled_dot_product_attention(query, key, value, mask, dropout)


def attend_causally(query, key, value):
    return F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)


CASES = {
    "plain": (F.scaled_dot_product_attention, (70, 35, 20, 20)),
    "causal, with groups": (attend_causally, (100, 100, 8, 8, (4, 2))),
    "causal, with more keys": (attend_causally, (20, 90)),
    "a window": (attend_nearby, (150, 200, 8, 8, (1, 1))),
    "one query": (F.scaled_dot_product_attention, (1, 9)),
    "heads too wide for a kernel": (attend_causally, (5, 5, 264, 264)),
}


@pytest.mark.parametrize("case", CASES)
def test_gradients_are_eagers(case, target):
    function, sizes = CASES[case]
    inputs = make_inputs(*sizes)
    actual = differentiate(compile_whole(function, target), on(target, inputs))
    torch.testing.assert_close(actual, differentiate(function, inputs))


@pytest.mark.parametrize("fixes_heads", [True, False])
def test_one_compilation_serves_all_lengths(fixes_heads, target, imported):
    def attend(*tensors):
        for each in tensors if fixes_heads else ():
            torch._dynamo.mark_static(each, 3)
        return attend_nearby(*tensors)

    compiled = compile_whole(attend, target, dynamic=True)
    for length in 131, 17:
        inputs = make_inputs(length, length + 2, heads=(1, 1))
        actual = differentiate(compiled, on(target, inputs))
        torch.testing.assert_close(actual, differentiate(attend_nearby, inputs))
    assert len(imported) == 2


def test_halves_are_as_near_as_eagers(target):
    inputs = [x.bfloat16() for x in make_inputs(40, 40, 32, 32)]
    exact = differentiate(attend_causally, [x.double() for x in inputs])
    actual = differentiate(compile_whole(attend_causally, target), on(target, inputs))
    eager = differentiate(attend_causally, inputs)
    for ours, theirs, wanted in zip(actual, eager, exact, strict=True):
        assert relative_error(ours, wanted) < 2 * relative_error(theirs, wanted)


@pytest.mark.parametrize("learns_a_bias", [False, True])
def test_dropout_is_the_same_in_both_directions(learns_a_bias, target):
    """With the identity among the values, the result shows which weights were kept."""
    queries, keys, rate = 70, 40, 0.25

    def extend(value):
        return torch.cat([value, torch.eye(keys).to(value).expand(1, 2, keys, keys)], -1)

    def attend(query, key, value, bias=None):
        return F.scaled_dot_product_attention(query, key, extend(value), bias, rate)

    def spell_out(query, key, value, bias=0):
        return ((query @ key.mT / 8**0.5 + bias).softmax(-1) * kept / (1 - rate)) @ extend(value)

    inputs = make_inputs(queries, keys) + [torch.randn(queries, keys)] * learns_a_bias
    compiled = compile_whole(attend, target)
    with graft.record() as reports:
        actual = differentiate(compiled, on(target, inputs))
    kept = actual[0][..., -keys:] != 0
    torch.testing.assert_close(actual, differentiate(spell_out, inputs))
    assert abs(kept.float().mean() - (1 - rate)) < 0.03
    assert not kept.equal(differentiate(compiled, on(target, inputs))[0][..., -keys:] != 0)
    assert [" ".join(x.launches).count("attention") for x in reports] == [1, 2]


@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_nothing_is_saved_for_each_score(dropout):
    sizes = []

    def note(tensor):
        sizes.append(tensor.numel())
        return tensor

    inputs = [x.requires_grad_() for x in make_inputs(256, 256)]
    with saved_tensors_hooks(note, lambda x: x):
        compile_whole(lambda *given: attend_nearby(*given, dropout), "cpu")(*inputs)
    assert max(sizes) == inputs[0].numel()


def test_a_layer_of_pytorchs_keeps_its_attention_whole():
    layer = torch.nn.MultiheadAttention(16, 2, dropout=0.5, batch_first=True)
    compiled = compile_whole(lambda x: layer(x, x, x, need_weights=False)[0], "cpu")
    with graft.record() as reports, torch.autocast("cpu"):
        assert differentiate(compiled, [torch.randn(2, 9, 16)])[0].dtype == torch.bfloat16
    assert [sum(x.startswith("attention") for x in each.launches) for each in reports] == [1, 2]
