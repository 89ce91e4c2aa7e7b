"""A program owns its weights and state, and writes in place."""

import copy
import gc
import weakref

import pytest
import safetensors.torch
import torch
from agreement import assert_agrees, check
from torch import nn

import graft
from graft import GraftError

pytestmark = pytest.mark.usefixtures("default_device")


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(4, 4)
        self.head = nn.Linear(4, 4, bias=False)
        self.head.weight = self.embed.weight
        self.unused = nn.Parameter(torch.randn(2))
        self.register_buffer("step", torch.tensor(0.5))
        self.register_buffer("total", torch.randn(4))
        self.register_buffer("recent", torch.randn(3, 4), persistent=False)
        self.offsets = [torch.randn(4)]

    def forward(self, x):
        self.total.mul_(0.9).add_(self.step)
        self.recent[1] = self.head(self.embed(x)) + self.recent[1]
        return self.recent.sum(0) + self.total + self.offsets[0]


def test_state_advances_apart_from_the_model(target):
    model, x = Counter(), torch.randn(4)
    twin, before = copy.deepcopy(model), copy.deepcopy(model.state_dict())
    program = graft.compile(model, (x,), target=target, fallback=False)
    for _ in range(3):
        assert_agrees(program, twin, x)
    torch.testing.assert_close(model.state_dict(), before)
    model.embed.weight.data.zero_()
    assert_agrees(program, twin, x)
    torch.testing.assert_close(program.state_dict(), twin.state_dict() | {"recent": twin.recent})


def test_three_facts_about_each_input(target):
    report = graft.compile(Counter(), (torch.randn(4),), target=target).explain()
    facts = {each.path: (each.static, each.constant, each.written) for each in report.inputs}
    assert facts["model.head.weight"] == facts["model.step"] == (True, True, False)
    assert facts["model.total"] == facts["model.recent"] == (True, False, True)
    assert facts["x"] == (False, False, False)
    assert "written in place: 2\n  model.total\n  model.recent" in str(report)


@pytest.mark.parametrize("form", ["module", "dict", "file"])
def test_save_and_load(target, form, tmp_path):
    model, x = Counter(), torch.randn(4)
    graft.compile(model, (x,), target=target).save(tmp_path / "a b.graft")
    safetensors.torch.save_model(model, tmp_path / "w.safetensors")
    weights = {"module": model, "dict": model.state_dict(), "file": tmp_path / "w.safetensors"}
    program = graft.load(tmp_path / "a b.graft", weights=weights[form])
    for _ in range(2):
        assert_agrees(program, model, x)


def test_load_weights_repacks_and_restores_state(target):
    model, other, x = Counter(), Counter(), torch.randn(4)
    program = graft.compile(model, (x,), target=target)
    start = program.state_dict()
    first = program(x)
    program.load_weights(other)
    other.recent, other.offsets = program.state_dict()["recent"], model.offsets
    assert_agrees(program, other, x)
    program.load_weights(start)
    assert torch.equal(program(x), first)


def test_failed_load_reports_everything_and_changes_nothing(target, tmp_path):
    model, x = Counter(), torch.randn(4)
    program = graft.compile(model, (x,), target=target)
    weights = Counter().state_dict()
    weights["embed.bais"], weights["total"] = weights.pop("embed.bias"), torch.ones(5)
    message = r"'embed.bias' is missing \(the nearest is 'embed.bais'\)\n.*'total' has shape \[5\]"
    with pytest.raises(GraftError, match=message):
        program.load_weights(weights)
    assert_agrees(program, model, x)
    program.save(tmp_path / "m.graft")
    with pytest.raises(GraftError, match="have no value"):
        graft.load(tmp_path / "m.graft")(x)


def test_results_are_no_views_of_the_state(target):
    class Expose(Counter):
        def forward(self):
            self.total += 1
            return self.total, self.step

    program = graft.compile(Expose(), target=target, fallback=False)
    total, step = program()
    kept = total.clone()
    step.zero_()
    assert program()[1] == 0.5
    assert torch.equal(total, kept)


def test_arguments_are_written_in_place(target):
    def swap_and_bump(a, b, c):
        held = a.clone()
        a.copy_(b)
        b.copy_(held)
        return c.add_(a.T)

    def make():
        torch.manual_seed(1)
        return torch.randn(3, 3), torch.randn(3, 3).T, torch.randn(7, 7)[1::2, 1:4]

    program = graft.compile(swap_and_bump, make(), target=target, fallback=False)
    actual, expected = make(), make()
    assert program(*actual) is actual[2]
    swap_and_bump(*expected)
    torch.testing.assert_close(actual, expected)
    with pytest.raises(GraftError, match="a and b share memory"):
        program(actual[0], actual[0], actual[2])


def test_buffers_that_share_written_memory_are_refused(target):
    class Halves(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("whole", torch.zeros(4))
            self.register_buffer("front", self.whole[:2])

        def forward(self, x):
            self.whole += x
            return self.front * 2

    with pytest.raises(GraftError):
        graft.compile(Halves(), (torch.ones(4),), target=target)


def test_batch_norm_statistics_are_state(target):
    model, x = nn.BatchNorm1d(3), torch.randn(5, 3)
    program = graft.compile(model, (x,), target=target)
    for _ in range(2):
        assert_agrees(program, model, x)
    torch.testing.assert_close(program.state_dict(), model.state_dict())


def test_any_strides_in_and_traced_strides_out(target):
    def mix(image, scale):
        return (
            image * scale,
            image.transpose(0, 1) + 1,
            image.sum(1, keepdim=True).expand(2, 5, 4, 6),
        )

    image = torch.randn(2, 3, 4, 6).to(memory_format=torch.channels_last)
    program = check(mix, image, torch.tensor(2.0), target=target)
    traced = [result.stride() for result in mix(image, 2)]
    pool = torch.randn(400)
    for other in (
        image,
        image.contiguous(),
        pool[1:289:2].view(2, 3, 4, 6),
        pool[:6].expand_as(image),
    ):
        assert_agrees(program, mix, other, pool[7])
        assert [result.stride() for result in program(other, pool[7])] == traced


def test_a_dropped_program_frees_its_state(target):
    program = graft.compile(Counter(), (torch.randn(4),), target=target)
    program(torch.randn(4))
    weight = weakref.ref(next(iter(program._state.tensors.values())))
    del program
    gc.collect()
    assert weight() is None
