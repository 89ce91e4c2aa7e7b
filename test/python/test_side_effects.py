"""A program repeats what a model does to its state and arguments, or refuses to compile it."""

import pytest
import torch
from agreement import assert_agrees, check
from torch import nn

import graft
from graft import GraftError

pytestmark = pytest.mark.usefixtures("default_device")


class Holder(nn.Module):
    """Runs a function of itself, one level down, where export sees the least."""

    def __init__(self, step):
        super().__init__()
        self.step = step
        self.inner = nn.Module()
        for name in "ab":
            self.inner.register_buffer(name, torch.randn(3))
        self.inner.register_buffer("c", torch.randn(3))
        self.register_buffer("also_c", self.inner.c)
        self.plain, self.count = torch.randn(3), 0

    def forward(self, x):
        return self.step(self, x)


def accumulate(model, x):
    old = model.inner.a
    model.inner.a = old + x
    return old, model.inner.a * 2


def swap(model, x):
    model.inner.a, model.inner.b = model.inner.b, model.inner.a * 2
    return model.inner.a + x


def write_tied(model, x):
    model.inner.c.add_(x)
    return model.also_c * 2


@pytest.mark.parametrize("step", [accumulate, swap, write_tied])
def test_buffers_advance(target, step):
    model, x = Holder(step), torch.randn(3)
    program = graft.compile(model, (x,), target=target, fallback=False)
    for _ in range(3):
        assert_agrees(program, model, x)
    torch.testing.assert_close(program.state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda m, x: setattr(m, "plain", m.plain + x[0]), "replaces model.plain"),
        (lambda m, x: setattr(m.inner, "a", m.inner.a.repeat(2)), "another shape"),
        (lambda m, x: setattr(m, "also_c", x[0]), "unties model.also_c"),
        (lambda m, x: x.append(x[0] + 1), "changes a list or dict among its arguments"),
    ],
)
def test_other_changes_are_refused(step, message):
    with pytest.raises(GraftError, match=message):
        graft.compile(Holder(step), ([torch.ones(3)],))


def test_a_changed_number_is_warned_of():
    with pytest.warns(UserWarning, match="changes model.count"):
        graft.trace(Holder(lambda m, x: setattr(m, "count", 1) or x + 1), (torch.ones(3),))


def test_an_object_is_guarded_by_its_attributes():
    class Settings:
        pass

    settings, x = Settings(), torch.ones(2)
    settings.scale = 2
    program = graft.compile(lambda x, settings: x * settings.scale, (x, settings))
    settings.scale = 3
    with pytest.raises(GraftError, match=r"'scale': 3.*traced with.*'scale': 2"):
        program(x, settings)


def test_a_copy_of_a_strided_argument_is_written_and_not_the_argument(target):
    x = torch.zeros(3, 6)[:, :3]
    check(lambda x: x.contiguous().add_(1), x, target=target)
    assert not x.any()


def test_a_written_argument_and_its_view_are_results(target):
    def put(rows, where, new):
        rows.index_copy_(0, where, new)
        return rows[1], rows

    args = torch.zeros(8, 3), torch.tensor([1, 4]), torch.ones(2, 3)
    row, rows = graft.compile(put, args, target=target, fallback=False)(*args)
    assert rows is args[0]
    assert (row.data_ptr(), row.tolist()) == (rows[1].data_ptr(), [1, 1, 1])
