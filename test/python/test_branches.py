"""A plain `if` on a tensor's value is captured with both arms."""

import copy
import random
import re

import pytest
import torch
from agreement import assert_agrees, on
from torch import nn
from torch.export import Dim

import graft

SIGNS = [
    torch.tensor([a, b, c, 0.5]) for a in (-3.0, 2.0) for b in (-1.0, 4.0) for c in (-2.0, 0.25)
]


def check_paths(model, inputs, target, **options):
    """Compare a series of calls, their exceptions and the state that they leave."""
    graph = graft.trace(model, (inputs[0],), dynamic_shapes=options.pop("dynamic_shapes", None))
    program = graft.compile(graph, target=target, **({"fallback": False} | options))
    for x in inputs:
        try:
            expected = model(x.clone())
        except (AssertionError, ValueError) as error:
            with pytest.raises(type(error)) as caught:
                program(on(target, x.clone()))
            assert isinstance(caught.value, graft.GraftError)
        else:
            torch.testing.assert_close(program(on(target, x.clone())), expected, check_device=False)
        if isinstance(model, nn.Module):
            torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)
    return str(graph), program


class EarlyExit(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(nn.Linear(8, 8) for _ in range(3))
        self.heads = nn.ModuleList(nn.Linear(8, 4) for _ in range(3))

    def forward(self, x):
        for depth, (block, head) in enumerate(zip(self.blocks, self.heads, strict=True)):
            x = x + block(x).relu()
            scores = head(x).softmax(-1)
            if depth < 2 and scores.max() > 0.55:
                return scores, depth
        return scores, 2


class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate, self.head = nn.Linear(8, 2), nn.Linear(8, 3)
        self.experts = nn.ModuleList(nn.Sequential(nn.Linear(8, 8), nn.GELU()) for _ in range(2))
        self.register_buffer("counts", torch.zeros(2))

    def forward(self, x):
        scores = self.gate(x).mean(0)
        if scores[0] > scores[1]:
            self.counts[0] += 1
            y = self.experts[0](x)
        else:
            self.counts[1] += 1
            y = self.experts[1](x)
        return self.head(x + y)


class FixedPoint(nn.Module):
    def __init__(self):
        super().__init__()
        self.step = nn.Linear(8, 8, bias=False)

    def forward(self, x):
        z, rounds = torch.zeros_like(x), 0
        while rounds < 5:
            z, last, rounds = torch.tanh(self.step(z) * 0.5 + x), z, rounds + 1
            if (z - last).abs().max() < 1e-2:
                break
        return z * 2, rounds


def test_an_early_exit(target):
    model, inputs = EarlyExit(), [torch.randn(1, 8) * scale for scale in [0.3, 1, 2, 4] * 8]
    assert {model(x)[1] for x in inputs} == {0, 1, 2}
    ir, _ = check_paths(model, inputs, target)
    assert ir.count("aten.linear") == 6


def test_a_router_with_a_dynamic_batch(target):
    model, inputs = Router(), [torch.randn(rows, 8) for rows in [3, 1, 2, 9] * 3]
    ir, _ = check_paths(model, inputs, target, dynamic_shapes=({0: Dim("rows")},))
    assert model.counts.all()
    assert (ir.count("aten.linear"), ir.count("graft.if")) == (4, 1)


def test_a_fixed_point_loop(target):
    model = FixedPoint()
    inputs = [torch.randn(2, 8) * 0.002 * 2**power for power in range(10)]
    assert {model(x)[1] for x in inputs} == {1, 2, 3, 4, 5}
    ir, _ = check_paths(model, inputs, target)
    assert ir.count("aten.linear") == 5


def chain(x):
    y = x.exp()
    if x[0] > 0:
        y = y + 1
    elif x[1] > 0:
        y = y / 3
    elif x[2] > 0:
        return -x
    return y.sin()


def logic(x):
    y = x.exp()
    if (x[0] > 0 and x[1] > 0) or not x[2] > 0:
        y = y - x
    return y.sin()


def sequence(x):
    y = x.exp()
    for position in range(3):
        y = y.cos() * position if x[position] + y.mean() / 100 > 0 else y - 1
    return y.sin()


def one_test_twice(x):
    y, positive = x.exp(), x[0] > 0
    y = y + 1 if positive else y - 1
    return (y * 2 if positive else y / 2).sin()


def items(x):
    y = x.exp()
    if x[0].item() * 2 > x[1].item() + 1 or (x[2] > 0).item():
        y = y + 1
    return y.sin()


def closeness(x):
    y = x.exp()
    if torch.allclose(x[:1], x[3:] * 4) or torch.equal(x[1], x[3] * 8):
        y = y + 1
    return y.sin()


def literals(x):
    y = x.exp() * torch.tensor([1.0, 2, 3, 4])
    y = y + torch.tensor([5.0, 6, 7, 8]) if x[0] else y - torch.tensor([9.0, 1, 1, 1])
    return (y * torch.tensor([0.0, 1, 0, 1]) if x[1] > 0 else y).sin()


def raising(x):
    y = x.exp()
    assert x[2] < 1
    if x[0] > 0:
        y = y + 1
    elif x[1] > 0:
        if x[2] > 0:
            raise ValueError(f"{x[2]:.2f} is too large")
        raise AssertionError
    return y.sin()


def changed_afterwards(x):
    y, flag = x.exp(), x[:1] > 0
    if flag:
        flag.logical_not_()
        y = y + 1
    if flag:
        y = y * 100
    return y.sin()


@pytest.mark.parametrize(
    "function",
    [logic, sequence, one_test_twice, items, closeness, literals, raising, changed_afterwards],
)
def test_common_code_appears_once(function, target):
    ir, _ = check_paths(function, SIGNS, target)
    assert (ir.count("aten.exp"), ir.count("aten.sin")) == (1, 1)


def test_elif_with_an_early_return(target):
    ir, _ = check_paths(chain, SIGNS, target)
    assert ir.count("aten.exp") == 1


def test_branches_in_sequence_do_not_nest():
    assert str(graft.trace(sequence, (SIGNS[0],))).count("graft.if") == 3


def test_an_arm_that_is_not_taken_does_not_run(target):
    def look_up(index):
        table = torch.arange(4.0, device=index.device)
        return table[index] if index.max() < 4 else -table[:2]

    check_paths(look_up, [torch.tensor([1, 3]), torch.tensor([1, 9])], target)


def test_a_check_names_its_line_and_keeps_its_message():
    program = graft.compile(raising, (SIGNS[0],))
    with pytest.raises(ValueError, match=r"test_branches.py:\d+: <tensor> is too large"):
        program(SIGNS[3])
    with pytest.raises(AssertionError):
        program(torch.ones(4))


class Cache(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("slots", torch.zeros(64, 4))
        self.register_buffer("used", torch.zeros(1, dtype=torch.long))
        self.register_buffer("last", torch.zeros(4))

    def forward(self, x):
        if x[0] > 0:
            self.slots[self.used] = x
            self.used += 1
        elif x[1] > 0:
            self.last = self.last + x
        return self.slots.sum(0) + self.last


def test_writes_in_an_arm_stay_in_place(target):
    _, program = check_paths(Cache(), SIGNS * 2, target)
    slots = next(each for each in program.explain().inputs if each.key == "slots")
    assert slots.written
    assert sum(name.startswith("scatter") for name in program.explain().launches) == 1


class Guarded(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        total = self.total + x
        assert x[0] > 0
        self.calls += 1
        if x[1] < 0:
            raise ValueError("negative")
        self.total.copy_(total)
        return total * self.calls


def test_a_raise_keeps_the_writes_before_it_and_no_others(target):
    check_paths(Guarded(), SIGNS * 2, target)


def test_a_write_to_an_argument_in_an_arm(target):
    def clip(x):
        if x.max() > 3:
            x.clamp_(max=3)
        return x.sum()

    program = graft.compile(clip, (SIGNS[0],), target=target, fallback=False)
    for x in SIGNS:
        ours, theirs = on(target, x.clone()), x.clone()
        torch.testing.assert_close(
            (program(ours), ours), (clip(theirs), theirs), check_device=False
        )


def test_random_numbers_are_drawn_as_in_eager():
    def noisy(x):
        y = x + torch.rand(4)
        if x[0] > 0:
            torch.rand(2)
            y = y * torch.rand(4)
        if x[1] > 0:
            y = y - torch.randn(4)
        return y.sin() + torch.rand(4)

    program = graft.compile(noisy, (SIGNS[0],))
    for x in SIGNS:
        outcomes = []
        for run in noisy, program:
            torch.manual_seed(1)
            outcomes.append((run(x), torch.rand(1)))
        torch.testing.assert_close(*outcomes)


def test_sizes_that_depend_on_data_in_both_arms(target):
    def pick(x):
        kept = x[x > 0]
        if kept.shape[0] > 2:
            return x[x > 1].sum() + kept.mean()
        return x[x < 0].sum() * kept.sum()

    check_paths(pick, SIGNS, target, fallback=True)


def test_a_saved_program_keeps_its_branches(tmp_path):
    model = EarlyExit()
    graft.compile(model, (torch.randn(1, 8),)).save(tmp_path / "m.graft")
    loaded = graft.load(tmp_path / "m.graft", weights=model)
    for scale in [0.3, 1, 2, 4] * 4:
        assert_agrees(loaded, model, torch.randn(1, 8) * scale)
    assert "heads[2]" in str(loaded.profile(torch.zeros(1, 8)))


def write_random_block(rng, depth):
    lines = []
    for _ in range(rng.randint(1, 3)):
        a, b, c = (rng.choice(["u", "v", "self.b"]) for _ in range(3))
        kind = rng.random()
        if kind < 0.35 and depth < 2:
            lines.append(f"if x[{rng.randrange(3)}] + {a}[3].cos() / 9 > 0:")
            lines += ["    " + line for line in write_random_block(rng, depth + 1)]
            if rng.random() < 0.5:
                lines += ["else:", *("    " + line for line in write_random_block(rng, depth + 1))]
        elif kind < 0.5:
            lines.append(f"self.b[{rng.randrange(4)}] = {b}.sum().sin()")
        elif kind < 0.6:
            lines.append(f"self.b.copy_({b}.flip(0) / 2)")
        elif kind < 0.7:
            lines.append("u, v = v, u")
        else:
            lines.append(f"{rng.choice('uv')} = ({b} {rng.choice('+-*')} {c}.flip(0)).tanh()")
    ending = rng.choice(["return u - v, v * 1", "raise ValueError", *[None] * 6]) if depth else None
    return lines + ([ending] if ending else [])


@pytest.mark.parametrize("seed", range(12))
def test_random_branching_programs(seed):
    rng = random.Random(seed)
    while True:
        lines = write_random_block(rng, 0) + write_random_block(rng, 0)
        text = "\n    ".join(
            ["def forward(self, x):", "u, v = x + 1, x * 2", *lines, "return u + self.b, v * 1"]
        )
        if 2 <= len(re.findall("if ", text)) <= 3 and text.count("raise") < 2:
            break
    members = {}
    exec(text, members)
    model = type("Random", (nn.Module,), {"forward": members["forward"]})()
    model.register_buffer("b", torch.randn(4))
    check_paths(copy.deepcopy(model), rng.sample(SIGNS, 8), "cpu")


def test_branches_are_seen_inside_a_compile_context():
    """From PyTorch 2.16 at the latest, export opens one itself."""

    def choose(x):
        return x + 1 if x.sum() > 0 else x - 1

    with torch._guards.compile_context(torch._guards.CompileContext(None)):
        graph = graft.trace(choose, (torch.ones(2),))
    program = graft.compile(graph)
    assert [program(torch.full((2,), each)).tolist() for each in (3.0, -3.0)] == [[4, 4], [-4, -4]]
