"""What cannot be captured soundly is refused, with its line and the way out."""

import pytest
import torch
from torch import nn

import graft

X = torch.ones(6)
LOG = []
CALLS = 0


def refusal(model, *args, **options):
    with pytest.raises(graft.GraftError, match=r"test_branch_refusals.py:\d+") as caught:
        graft.trace(model, (X, *args), **options)
    return str(caught.value)


def five_branches(x):
    y = x + 1 if x[0] > 0 else x
    y = y + 2 if x[1] > 0 else y
    y = y + 3 if x[2] > 0 else y
    y = y + 4 if x[3] > 0 else y
    return y + 5 if x[4] > 0 else y


def test_a_loop_over_a_size_that_depends_on_data(capfd):
    def add_up(x):
        return sum(x[at] for at in range(x.nonzero().shape[0]))

    assert "depends on a tensor's value" in refusal(add_up)
    assert capfd.readouterr().err == ""


def test_too_many_paths():
    message = refusal(five_branches)
    assert "more than 16 paths" in message
    assert "torch.cond" in message


@pytest.mark.parametrize("number", [int, float])
def test_a_value_made_a_python_number(number):
    def branch(x):
        return x if number(x[0]) > 0 else -x

    assert f"{number.__name__}() needs a tensor's value" in refusal(branch)


def test_the_budget_is_exact():
    def two_branches(x):
        return (x + 1 if x[0] > 0 else x) * (2 if x[1] > 0 else 3)

    assert "more than 3 paths" in refusal(two_branches, max_paths=3)
    assert graft.compile(two_branches, (X,), max_paths=4)(-X).tolist() == [-3] * 6
    with pytest.raises(graft.GraftError, match="positive int"):
        graft.trace(two_branches, (X,), max_paths=0)


def test_a_bounded_loop_is_not_called_unbounded():
    def five(x):
        for at in range(5):
            if x[at] > 0:
                x = x - 1
        return x

    message = refusal(five)
    assert "more than 16 paths" in message and "torch.cond" in message and "bound" not in message


def test_an_unbounded_loop_even_if_the_model_catches_exceptions():
    def halve(x):
        try:
            while x.sum() > 1:
                x = x / 2
        except Exception:
            return -x
        return x

    assert "torch.while_loop" in refusal(halve)


@pytest.mark.parametrize(
    "other",
    [lambda x: (x, x), lambda x: None, lambda x: x[:2], lambda x: x.double(), lambda x: {"x": x}],
    ids=["tuple", "none", "shape", "dtype", "dict"],
)
def test_results_of_different_structure(other):
    assert "different structure" in refusal(lambda x: x + 1 if x.sum() > 0 else other(x))


def test_an_arm_that_cannot_be_traced():
    assert "is False" in refusal(lambda x: x if x.sum() > 0 else x @ x[:2])


def test_every_path_raises():
    def fail(x):
        raise ValueError("a" if x.sum() > 0 else "b")

    assert "every path" in refusal(fail)


class Settings:
    level = 0


class Stateful(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.count, self.history, self.settings = 0, {"all": [[]]}, Settings()
        self.inner, self.change = nn.Identity(), change

    def forward(self, x, extra):
        if x.sum() < 0:
            self.change(self, x, extra)
        return x + self.count


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda self, x, extra: setattr(self, "count", 1), "model.count"),
        (lambda self, x, extra: setattr(self, "last", x), "model.last"),
        (lambda self, x, extra: self.inner.eval(), "model.inner.training"),
        (lambda self, x, extra: self.history["all"][0].append(1), "model.history['all'][0]"),
        (lambda self, x, extra: setattr(self.settings, "level", 1), "model.settings.level"),
        (lambda self, x, extra: extra["seen"].add(1), "extra['seen']"),
        (lambda self, x, extra: extra.pop("seen"), "extra"),
    ],
)
def test_an_arm_that_changes_the_module_or_an_argument(change, name):
    model, extra = Stateful(change), {"seen": set()}
    assert f"Python state {name}," in refusal(model, extra)
    assert (model.count, model.history, model.settings.level) == (0, {"all": [[]]}, 0)
    assert (model.inner.training, hasattr(model, "last"), extra) == (True, False, {"seen": set()})


def test_an_arm_that_changes_a_global():
    def log(x):
        if x.sum() < 0:
            LOG.append(1)
        return x * 2

    def count(x):
        global CALLS
        if x.sum() < 0:
            CALLS += 1
        return x * 2

    assert "Python state LOG" in refusal(log)
    assert "Python state CALLS" in refusal(count)
    assert (LOG, CALLS) == ([], 0)


def test_an_arm_that_changes_its_closure():
    seen, calls = [], 0

    def log(x):
        if x.sum() < 0:
            seen.append(1)
        return x * 2

    def count(x):
        nonlocal calls
        if x.sum() < 0:
            calls += 1
        return x * 2

    assert "Python state seen" in refusal(log)
    assert "Python state calls" in refusal(count)
    assert (seen, calls) == ([], 0)


def test_what_the_call_itself_made_may_change():
    def collect(x):
        parts = [x]

        def consider(y):
            if y.sum() < 0:
                parts.append(y * 2)

        consider(x)
        return sum(parts) + 0

    program = graft.compile(collect, (X,), fallback=False)
    assert (program(X)[0], program(-X)[0]) == (1, -3)


def test_a_model_that_differs_from_trace_to_trace():
    numbers = iter(range(9))
    assert "one trace to the next" in refusal(lambda x: x * 2 if x[next(numbers)] > 0 else -x)
