"""Python delegates: claims, ownership, failure, saving and reports."""

import copy
import html.parser
import random

import pytest
import torch
from agreement import assert_agrees, check
from delegation import Recording, get_owned, get_places
from torch import nn

import graft
from graft import GraftError

pytestmark = pytest.mark.usefixtures("default_device")


def perceptron():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Sigmoid(), nn.Linear(4, 2))


def get_reasons(program, path):
    (module,) = (each for each in program.explain().placement["modules"] if each["path"] == path)
    return module["ops"][0]["declined"]


def test_region_is_a_graph_module_with_its_constants(target):
    model, delegate = perceptron(), Recording("linear", "tanh")
    program = check(model, torch.randn(3, 4), target=target, delegates=[delegate])
    first, second = delegate.regions
    calls = [node for node in first.graph.nodes if node.op == "call_function"]
    assert [node.target.__name__ for node in calls] == [
        "linear.default",
        "tanh.default",
        "linear.default",
    ]
    assert calls[0].meta["val"].shape == (3, 4)
    torch.testing.assert_close(
        get_owned(second), {"model[4].weight": model[4].weight, "model[4].bias": model[4].bias}
    )
    assert program.explain().placement["regions"][1] == {
        "delegate": "npu",
        "ops": 1,
        "bytes_owned": 40,
        "bytes_in": 48,
        "bytes_out": 24,
    }
    assert "sigmoid -> graft; not npu: not on the list" in str(program.explain())


def test_priority_modules_and_minimum_size(target):
    delegates = [
        Recording("linear", name="one", modules="2"),
        Recording("linear", "tanh", name="two", min_region_size=2),
        Recording("sigmoid", "tanh", name="three"),
    ]
    program = check(perceptron(), torch.randn(3, 4), target=target, delegates=delegates)
    regions = program.explain().placement["regions"]
    assert [(each["delegate"], each["ops"]) for each in regions] == [
        ("two", 2),
        ("one", 1),
        ("three", 1),
    ]
    assert get_reasons(program, "model[4]") == {
        "one": "it is outside the delegate's modules",
        "two": "its region has 1 of the 2 ops asked for",
        "three": "not on the list",
    }


def test_a_shared_constant_is_stored_once(target):
    class Shared(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(4, 4))

        def forward(self, x):
            return ((x @ self.weight).tanh() + self.weight) @ self.weight

    delegate = Recording("mm")
    program = check(Shared(), torch.randn(4, 4), target=target, delegates=[delegate])
    addresses = {get_owned(region)["model.weight"].data_ptr() for region in delegate.regions}
    assert (len(delegate.regions), addresses) == (
        2,
        {next(iter(program._state.tensors.values())).data_ptr()},
    )
    assert program.explain().placement["bytes_owned"] == {"npu": 64}


class Stateful(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step_function = step
        self.register_buffer("n", torch.randn(3))
        self.register_buffer("step", torch.randn(3))
        self.tied = nn.Module()
        self.tied.register_buffer("n", self.n)
        self.norm = nn.BatchNorm1d(3, affine=False)

    def forward(self, x):
        return self.step_function(self, x) + x


STEPS = {
    "chain of writes": (lambda m, x: m.n.mul_(0.9).add_(x[0]), set()),
    "batch norm": (lambda m, x: m.norm(x), set()),
    "operand of a write": (lambda m, x: m.n.add_(m.step), {"model.step"}),
    "through a view": (lambda m, x: m.n[1:].view(2, 1).add_(1).sum() * m.n, set()),
    "through a tie": (lambda m, x: m.n * 2 + m.tied.n.add_(1), set()),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_written_buffer_is_never_owned_as_a_constant(target, name):
    step, constants = STEPS[name]
    model, delegate = Stateful(step), Recording("")
    program = graft.compile(model, (torch.randn(4, 3),), target=target, delegates=[delegate])
    for _ in range(3):
        assert_agrees(program, model, torch.randn(4, 3))
    torch.testing.assert_close(program.state_dict(), model.state_dict())
    assert {path for region in delegate.regions for path in get_owned(region)} == constants


@pytest.mark.parametrize(
    ("words", "taken"), [(("mul", "add", "slice"), True), (("mul", "add"), False)]
)
def test_a_delegate_that_mutates_takes_a_buffer_that_only_it_uses(target, words, taken):
    class Model(Stateful):
        def forward(self, x):
            old = self.n[1:].clone()
            return old, self.n.mul_(0.9).add_(x[0]).tanh()

    model, delegate = Model(None), Recording(*words, "select", handles_mutation=True)
    x = torch.randn(4, 3)
    program = graft.compile(model, (x,), target=target, delegates=[delegate])
    program.profile(x)
    for _ in range(3):
        assert_agrees(program, model, x)
    torch.testing.assert_close(program.state_dict(), model.state_dict())
    assert ("model.n" in get_owned(delegate.regions[0])) == taken


def test_load_weights_prepares_again(target):
    class Repacking(Recording):
        def prepare(self, region):
            return super().prepare(copy.deepcopy(region))

    delegate, other, x = Repacking("linear", "tanh", "sigmoid"), perceptron(), torch.randn(3, 4)
    program = check(perceptron(), x, target=target, delegates=[delegate])
    program(x)
    assert len(delegate.regions) == 1
    program.load_weights(other)
    assert_agrees(program, other, x)


class Picky(Recording):
    def prepare(self, region):
        if "model[2].weight" in get_owned(region):
            raise ValueError("too wide")
        return super().prepare(region)


def test_a_region_that_fails_to_prepare_is_compiled(target):
    with pytest.warns(
        UserWarning, match="'npu' failed to prepare a region: too wide; Graft compiles"
    ):
        program = check(perceptron(), torch.randn(3, 4), target=target, delegates=[Picky("linear")])
    places = get_places(program)
    assert (places["npu"]["aten.linear.default"], places["graft"]["linear"]) == (2, 1)
    assert get_reasons(program, "model[2]") == {"npu": "the delegate failed to prepare its region"}


@pytest.mark.parametrize("freeze", [False, True])
@torch.no_grad()
def test_under_torch_compile_ownership_needs_freeze(target, freeze):
    model, delegate, x = perceptron(), Recording("addmm", "aten.t."), torch.randn(3, 4)
    options = {"target": target, "freeze": freeze, "delegates": [delegate]}
    compiled = torch.compile(model, backend="graft", options=options)
    for _ in range(2):
        torch.testing.assert_close(compiled(x), model(x))
        model[0].weight.neg_()
    assert any(map(get_owned, delegate.regions)) == freeze


@torch.no_grad()
def test_under_torch_compile_a_failed_region_is_compiled(target):
    class Broken(Recording):
        def prepare(self, region):
            raise ValueError("no driver")

    model, x = perceptron(), torch.randn(3, 4)
    options = {"target": target, "fallback": False, "delegates": [Broken("addmm")]}
    with pytest.warns(UserWarning, match="no driver"):
        torch.testing.assert_close(
            torch.compile(model, backend="graft", options=options)(x), model(x)
        )


def test_a_saved_program_finds_its_delegates_by_name(target, tmp_path):
    class Everything(Recording):
        def __init__(self):
            super().__init__("", name="Everything")

    model, x, path = perceptron(), torch.randn(3, 4), tmp_path / "m.graft"
    graft.compile(model, (x,), target=target, delegates=["Everything"]).save(path)
    assert_agrees(graft.load(path, weights=model), model, x)
    graft.compile(model, (x,), target=target, delegates=[Recording("tanh", name="gone")]).save(path)
    with pytest.raises(GraftError, match="there is no delegate 'gone'"):
        graft.load(path, weights=model)
    given = Recording(name="gone")
    assert_agrees(graft.load(path, weights=model, delegates=[given]), model, x)
    assert len(given.regions) == 1


@pytest.mark.parametrize(
    ("delegates", "message"),
    [
        (Recording(), "must be a list"),
        ([3], "3 is no graft.Delegate"),
        ([Recording(), Recording()], "the delegate name 'npu' is taken"),
        ([Recording(name="pytorch")], "cannot be named 'pytorch'"),
        ([Recording(modules="lyers")], 'selector "lyers" matches no module'),
        ([Recording(min_region_size=0)], "at least 1"),
        ([Recording(claim=lambda node: None)], "must claim with True or a reason, not None"),
        ([Recording(claim=lambda node: 1 / 0)], "failed to judge aten.linear.*ZeroDivisionError"),
        ([Recording("tanh", prepare=lambda region: torch.tanh)], "must give a tuple of 1 results"),
        ([Recording("tanh", prepare=lambda region: lambda x: (x[0],))], r"has shape \[4\]"),
    ],
)
def test_a_faulty_delegate_gets_a_clear_error(target, delegates, message):
    with pytest.raises(GraftError, match=message):
        check(perceptron(), torch.randn(3, 4), target=target, delegates=delegates)


def test_the_page_keeps_names_as_text(target):
    name = "<script>alert(1)</script>&"
    model = nn.Sequential(nn.ModuleDict({name: nn.Linear(2, 2)}))
    model[0].forward = lambda x: model[0][name](x).tanh()
    delegate = Recording("linear", name=name, claim=lambda node: "linear" in node.name or name)
    page = check(model, torch.randn(2), target=target, delegates=[delegate]).explain().to_html()

    tags, texts, parser = set(), [], html.parser.HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(page)
    assert "details" in tags
    assert not tags & {"script", "link", "img"}
    assert {f"['{name}']", f"{name} 0", f"not {name}: {name}"} <= set(texts)


class RandomProgram(nn.Module):
    def __init__(self, seed):
        super().__init__()
        self.seed = seed
        self.weight = nn.Parameter(torch.randn(4, 4) / 2)
        for name in "abc":
            self.register_buffer(name, torch.randn(4, 4))

    def forward(self, x):
        rng = random.Random(self.seed)
        state = [self.a, self.b, x]
        values = [*state, self.c, self.weight]
        steps = [
            lambda p, q: p + q.T,
            lambda p, q: (p @ q).tanh(),
            lambda p, q: p.sin() * q[1],
            lambda p, q: p.sort(0).values - q,
            lambda p, q: torch.rand_like(p) + q.cos(),
            lambda p, q: rng.choice(state).mul_(0.5).add_(p.tanh()),
            lambda p, q: rng.choice(state)[1:3].copy_(p[:2] / 2).repeat(2, 1),
        ]
        for _ in range(16):
            values.append(rng.choice(steps)(rng.choice(values), rng.choice(values[-3:])))
        return [value * 1 for value in values[-4:]]


@pytest.mark.parametrize("seed", range(10))
def test_random_claims_on_random_programs_with_writes(target, seed):
    rng = random.Random(seed)
    delegates = [
        Recording(
            name=f"d{number}",
            claim=lambda node, share=share: rng.random() < share,
            min_region_size=rng.choice([1, 1, 3]),
            handles_mutation=rng.random() < 0.5,
        )
        for number, share in enumerate(rng.choices([0.3, 0.6, 0.95], k=1 + seed % 3))
    ]
    model, x = RandomProgram(seed).requires_grad_(False), torch.randn(4, 4)
    program, twin = graft.compile(model, (x,), target=target, delegates=delegates), x.clone()
    for call in range(2):
        torch.manual_seed(call)
        actual = program(x), x, program.state_dict()
        torch.manual_seed(call)
        torch.testing.assert_close(actual, (model(twin), twin, model.state_dict()))
    sizes = {each.name: each.min_region_size for each in delegates}
    assert all(
        each["ops"] >= sizes.get(each["delegate"], 1)
        for each in program.explain().placement["regions"]
    )
