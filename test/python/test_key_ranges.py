"""Attention reads only the keys that its mask shows, and gives what eager does."""

import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, check, on, relative_error
from simulator import counting
from torch.export import Dim

import graft

KEYS = 700


def attend(query, key, value, mask=None):
    return F.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True)


def make_heads(queries, keys=KEYS, heads=(6, 2), sizes=(24, 40), batch=2):
    return (
        torch.randn(batch, heads[0], queries, sizes[0]),
        torch.randn(batch, heads[1], keys, sizes[0]),
        torch.randn(batch, heads[1], keys, sizes[1]),
    )


def make_window(queries, position, width=KEYS):
    ahead = torch.arange(position, position + queries)[:, None] - torch.arange(KEYS)
    return ((ahead >= 0) & (ahead < width)).expand(2, 1, -1, -1).clone()


def make_masks(queries):
    yield from (make_window(queries, at) for at in (0, 63, 64, KEYS - queries))
    yield make_window(queries, 400, width=130)
    padded = make_window(queries, 300)
    padded[1, ..., :290] = False
    yield padded
    yield torch.rand(2, 1, queries, KEYS) < 0.01
    yield torch.zeros(2, 1, queries, KEYS, dtype=torch.bool)


@pytest.mark.parametrize("hidden", [None, -torch.inf, torch.finfo().min])
@pytest.mark.parametrize("queries", [1, 3, 70])
def test_any_mask(target, queries, hidden):
    heads, program = make_heads(queries), None
    for shown in make_masks(queries):
        mask = shown if hidden is None else torch.randn(shown.shape).where(shown, hidden)
        program = program or graft.compile(attend, (*heads, mask), target=target, fallback=False)
        assert_agrees(program, attend, *heads, mask)


@pytest.mark.parametrize("queries", [1, 40])
def test_each_head_has_its_own_mask(target, queries):
    first = torch.randint(KEYS - 50, (2, 6, queries, 1))
    mask = (torch.arange(KEYS) >= first) & (torch.arange(KEYS) < first + 50)
    check(attend, *make_heads(queries), mask, target=target)


@pytest.mark.parametrize(
    ("heads", "sizes", "dtype"),
    [
        ((4, 4), (64, 64), torch.float16),
        ((19, 1), (5, 3), torch.float32),
        ((8, 1), (256, 256), torch.bfloat16),
        ((2, 1), (16, 16), torch.float64),
    ],
)
def test_one_query_of_any_shape(target, heads, sizes, dtype):
    inputs = [each.to(dtype) for each in make_heads(1, heads=heads, sizes=sizes)]
    mask = make_window(1, 500, width=300)
    program = graft.compile(attend, (*inputs, mask), target=target, fallback=False)
    expected = attend(*(each.double() for each in inputs), mask)
    error = relative_error(program(*on(target, (*inputs, mask))), expected)
    assert error < max(torch.finfo(dtype).eps, 1e-6)


def test_the_sums_over_many_keys_do_not_drift():
    query, key = torch.randn(24, 1, 4), torch.randn(200_000, 4).expand(24, -1, -1) / 100
    value = torch.full((1, 1, 4), 1.1).expand_as(key)
    result = graft.compile(attend, (query, key, value))(query, key, value)
    torch.testing.assert_close(result, torch.full_like(result, 1.1), rtol=1e-6, atol=0)


def test_a_cache_that_grows(target):
    keys = Dim("keys")
    shapes = (None, {2: keys}, {2: keys})
    program = graft.compile(attend, make_heads(1), dynamic_shapes=shapes, target=target)
    for count in 2, 64, 65, 1500:
        heads = make_heads(1, count)
        torch.testing.assert_close(program(*on(target, heads)), attend(*heads), check_device=False)


@pytest.mark.parametrize("queries", [1, 32])
def test_slots_far_from_the_window_are_not_read(target, queries):
    query, key, value = make_heads(queries)
    mask = make_window(queries, 330, width=50)
    expected = attend(query, key, value, mask)
    for cache in key, value:
        cache[:, :, :256], cache[:, :, 512:] = torch.nan, torch.nan
    program = graft.compile(attend, (query, key, value, mask), target=target)
    actual = program(*on(target, (query, key, value, mask)))
    torch.testing.assert_close(actual, expected, check_device=False)


def test_grouped_heads_read_each_key_once():
    query, key, value = make_heads(1, 4096, heads=(8, 2), sizes=(128, 128), batch=1)
    mask = (torch.arange(4096) < 1024)[None]
    program = graft.compile(attend, (query, key, value, mask), target="cuda-sim")
    with counting() as counts:
        program(query, key, value, mask)
    seen = (key.nbytes + value.nbytes) // 4
    assert seen < sum(kernel.bytes for kernel in counts.kernels) < 1.5 * seen


def spell_out(query, key, value, mask):
    key, value = (each[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2) for each in (key, value))
    return (query @ key.mT / 5 + mask).softmax(-1) @ value


@pytest.mark.parametrize("queries", [1, 20])
def test_attention_that_is_spelled_out(target, queries):
    query, key, value = make_heads(queries)
    masks = [torch.where(each, 0.0, -torch.inf) for each in make_masks(queries)]
    program = graft.compile(spell_out, (query, key, value, masks[0]), target=target, fallback=False)
    for mask in masks:
        assert_agrees(program, spell_out, query, key, value, mask)
    expected = spell_out(query, key, value, masks[0])
    value[:, :, 256:] = torch.nan
    actual = program(*on(target, (query, key, value, masks[0])))
    torch.testing.assert_close(actual, expected, check_device=False)
