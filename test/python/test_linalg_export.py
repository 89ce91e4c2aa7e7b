"""Exported models give eager's results in IREE, and in Graft again."""

import functools

import pytest
import torch
import torch.nn.functional as F
from agreement import relative_error
from linalg_tools import UPSTREAM, Exported, compile_in_graft, get_dialects
from torch import nn
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from transformers.integrations import moe  # noqa: F401  It registers its operator.
from zoo import ZOO

import graft

TOLERANCE = 1e-4


def assert_close(actual, expected):
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.is_floating_point():
            assert relative_error(ours, theirs) < TOLERANCE
        else:
            assert torch.equal(ours, theirs)


def export(model, *args, **options):
    text = graft.trace(model, *args, **options).export("linalg")
    assert get_dialects(text) <= UPSTREAM
    return text


@functools.cache
def trace_small(name):
    return graft.trace(*ZOO[name](tiny=True))


@pytest.mark.parametrize("name", ZOO)
def test_zoo(name, tmp_path):
    model, args, kwargs = ZOO[name](tiny=True)
    text = trace_small(name).export("linalg")
    assert get_dialects(text) <= UPSTREAM
    in_iree = Exported(text, model)(*args, **kwargs)
    in_graft = compile_in_graft(text, tmp_path, model)(*tree_leaves((args, kwargs)))
    expected = model(*args, **kwargs)
    assert_close(in_iree, expected)
    assert_close(in_graft, expected)


@pytest.mark.parametrize("state", ["arguments", "globals"])
def test_decoding_keeps_its_cache(state):
    model, _, kwargs = ZOO["smollm2-135m"](tiny=True)
    text = trace_small("smollm2-135m").export("linalg", state=state)
    assert get_dialects(text) - UPSTREAM == ({"ml_program"} if state == "globals" else set())
    exported = Exported(text, model)
    for _ in range(8):
        expected = model(**kwargs)
        assert_close(exported(**kwargs), expected)
        kwargs = {"input_ids": expected.argmax(-1), "cache_position": kwargs["cache_position"] + 1}


def test_minilm_with_a_dynamic_length(tmp_path):
    model, args, kwargs = ZOO["minilm"](tiny=True, seq=16)
    sizes = {1: Dim("length", min=2, max=512)}
    text = export(model, args, kwargs, dynamic_shapes={"input_ids": sizes, "attention_mask": sizes})
    exported, program = Exported(text, model), compile_in_graft(text, tmp_path, model)
    for length in 2, 37, 200:
        _, args, kwargs = ZOO["minilm"](tiny=True, seq=length)
        expected = model(*args, **kwargs)
        assert_close(exported(*args, **kwargs), expected)
        assert_close(program(*args, *kwargs.values()), expected)


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        if x.sum() > 0:
            x = self.layer(x)
            self.total += x.sum(0)
        _, x = torch.while_loop(
            lambda i, x: i < 3, lambda i, x: (i + 1, x * 2 + 1), (torch.tensor(0), x)
        )
        return x + self.total


@torch.no_grad()
def test_branch_and_loop(tmp_path):
    model = Flow()
    text = export(model, (torch.ones(3, 4),), dynamic_shapes=({0: Dim("rows")},))
    assert "scf.if" in text and "scf.while" in text
    exported, program = Exported(text, model), compile_in_graft(text, tmp_path, model)
    for x in torch.rand(2, 4), -torch.rand(5, 4), torch.rand(3, 4):
        expected = model(x)
        assert_close(exported(x), expected)
        assert_close(program(x), expected)


class Routed(nn.Module):
    def __init__(self):
        super().__init__()
        self.recurrent = nn.GRU(8, 8)
        self.experts = nn.Parameter(torch.randn(3, 8, 4))

    def forward(self, x, ends):
        rows = self.recurrent(x)[0]
        return torch.ops.transformers.grouped_mm_fallback(rows, self.experts, ends)


@torch.no_grad()
def test_a_recurrence_and_experts():
    model, args = Routed(), (torch.randn(6, 8), torch.tensor([2, 2, 6], dtype=torch.int32))
    text = export(model, args)
    assert "scf.for" in text
    assert_close(Exported(text, model)(*args), model(*args))


class Operators(nn.Module):
    """What the zoo lacks."""

    def __init__(self):
        super().__init__()
        self.grouped = nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2)
        self.depthwise = nn.Conv2d(4, 4, 2, dilation=2, groups=4)
        self.line = nn.Conv1d(4, 2, 3, groups=2)

    def forward(self, x, at, visible):
        rows = x[0, 0]
        return (
            self.grouped(x),
            self.depthwise(x),
            self.line(x[:, :, 0]),
            F.max_pool2d(x, 3, 2, ceil_mode=True),
            F.avg_pool3d(x[None], 2),
            rows.flip(1).cumsum(1),
            rows.round().sort(descending=True, stable=True).indices,
            rows.index_add(0, at.abs(), rows[:3]),
            rows.index_put((at,), rows[3:]),
            rows[at].half().float(),
            F.scaled_dot_product_attention(x, x, x, visible),
        )


@torch.no_grad()
def test_other_operators(tmp_path):
    model = Operators()
    visible = torch.ones(6, 6, dtype=torch.bool).tril(-1)
    args = torch.randn(1, 4, 6, 6), torch.tensor([2, -2, 0]), visible
    text = export(model, args)
    assert_close(Exported(text, model)(*args), model(*args))
    assert_close(compile_in_graft(text, tmp_path, model)(*args), model(*args))


def test_a_fallback_is_refused_at_its_line():
    def rare(x):
        return x.mode()[0]

    line = rare.__code__.co_firstlineno + 1
    with pytest.raises(graft.GraftError, match=rf"export.py:{line}:.*cannot export .*mode"):
        graft.trace(rare, (torch.ones(2),)).export("linalg")


def test_a_check_is_dropped_with_a_warning():
    def root(x):
        if x.min() < 0:
            raise ValueError("negative")
        return x.sqrt()

    with pytest.warns(UserWarning, match="does not make this check: .*negative"):
        export(root, (torch.ones(2),))


def test_unknown_format_and_state():
    graph = trace_small("mlp")
    with pytest.raises(graft.GraftError, match="the only format is 'linalg'"):
        graph.export("onnx")
    with pytest.raises(graft.GraftError, match="must be 'arguments' or 'globals'"):
        graph.export("linalg", state="files")
