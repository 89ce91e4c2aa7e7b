"""Weight-only int8, against the same rounding done in PyTorch."""

import copy

import pytest
import torch
from agreement import assert_agrees, on, relative_error
from delegation import Recording
from torch import nn
from torch.export import Dim
from zoo import ZOO

import graft

ALL = {"**": "int8"}


def round_rows(weight):
    scale = weight.float().abs().amax(1, keepdim=True) / 127
    return (weight.float() / scale.where(scale > 0, 1)).round() * scale


@torch.no_grad()
def rounded(model, *keys):
    """Return a copy in float32, with these weights as int8 holds them."""
    twin = copy.deepcopy(model).float()
    for key in keys:
        twin.get_parameter(key).copy_(round_rows(twin.get_parameter(key)))
    return twin


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(53, 24)
        self.layers = nn.Sequential(nn.Linear(24, 40), nn.GELU(), nn.Linear(40, 24))
        self.head = nn.Linear(24, 53, bias=False)
        self.head.weight = self.embed.weight

    def forward(self, ids):
        return self.head(self.layers(self.embed(ids)))


@pytest.mark.parametrize("length", [1, 2, 19])
def test_every_module(target, length):
    model, ids = Tied(), torch.randint(53, (1, length))
    model.layers[0].weight.data[3] = 0
    program = graft.compile(model, (ids,), target=target, quantize=ALL, fallback=False)
    twin = rounded(model, "embed.weight", "layers.0.weight", "layers.2.weight")
    assert_agrees(program, twin, ids)
    assert not torch.allclose(twin(ids), model(ids), atol=1e-3)
    assert set(program.state_dict()) == {"layers.0.bias", "layers.2.bias"}


def test_the_most_specific_selector_wins(target):
    model, ids = Tied(), torch.randint(53, (2, 5))
    schemes = {"layers[2]": None, "layers": "int8"}
    program = graft.compile(model, (ids,), target=target, quantize=schemes)
    assert_agrees(program, rounded(model, "layers.0.weight"), ids)
    assert set(model.state_dict()) - set(program.state_dict()) == {"layers.0.weight"}


def test_one_use_of_a_tied_weight(target):
    model, ids = Tied(), torch.randint(53, (2, 5))
    program = graft.compile(model, (ids,), target=target, quantize={"head": "int8"})
    head = round_rows(model.head.weight)
    assert_agrees(program, lambda ids: model.layers(model.embed(ids)) @ head.T, ids)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)


class Learner(nn.Module):
    def __init__(self):
        super().__init__()
        self.right = nn.Parameter(torch.randn(8, 20))
        self.register_buffer("memory", torch.randn(20, 20))

    def forward(self, x):
        y = x @ self.right @ self.memory
        self.memory.mul_(0.9)
        return y


def test_a_written_buffer_is_left(target):
    model, x = Learner(), torch.randn(3, 8)
    program = graft.compile(model, (x,), target=target, quantize=ALL)
    model.right.data = round_rows(model.right.T).T
    for _ in range(2):
        assert_agrees(program, model, x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rows", [1, 70])
def test_half_types(target, dtype, rows):
    model, x = nn.Linear(512, 96).to(dtype), 300 * torch.randn(rows, 512).to(dtype)
    program = graft.compile(model, (x,), target=target, quantize=ALL)
    exact = rounded(model, "weight")(x.float()).detach()
    assert relative_error(program(on(target, x)), exact) <= torch.finfo(dtype).eps


def test_weights_that_are_not_finite_show(target):
    model, x = nn.Linear(8, 4), torch.randn(2, 8)
    model.weight.data[1, 2], model.weight.data[3, 0] = torch.nan, torch.inf
    result = graft.compile(model, (x,), target=target, quantize=ALL)(on(target, x))
    assert torch.equal(result.isfinite().cpu(), model(x).isfinite())


def test_saving_loading_and_dynamic_sizes(target, tmp_path):
    model, other, ids = Tied(), Tied(), torch.randint(53, (1, 7))
    shapes = ({1: Dim("length")},)
    graft.compile(model, (ids,), dynamic_shapes=shapes, target=target, quantize=ALL).save(
        tmp_path / "m.graft"
    )
    program = graft.load(tmp_path / "m.graft", weights=model)
    program.load_weights(other)
    twin = rounded(other, "embed.weight", "layers.0.weight", "layers.2.weight")
    for length in 1, 7, 30:
        assert_agrees(program, twin, torch.randint(53, (1, length)))
    with pytest.raises(IndexError):
        program(on(target, torch.tensor([[53]])))
        program.check()


def test_a_decoder(target):
    model, args, kwargs = ZOO["smollm2-135m"](tiny=True)
    program = graft.compile(model, args, kwargs, target=target, quantize=ALL, fallback=False)
    matrices = [key for key, weight in model.named_parameters() if weight.ndim == 2]
    assert_agrees(program, rounded(model, *matrices), *args, **kwargs)


def test_under_torch_compile(target, default_device):
    model, ids = Tied(), torch.randint(53, (2, 5))
    options = {"target": target, "quantize": {"layers": "int8"}, "freeze": True}
    with torch.no_grad():
        actual = torch.compile(model, backend="graft", options=options)(ids)
        twin = rounded(model, "layers.0.weight", "layers.2.weight")
        torch.testing.assert_close(actual, twin(ids))


def test_selectors_need_match_in_only_one_entry_point(target):
    class Halves(Tied):
        def first(self, ids):
            return self.embed(ids)

        def second(self, x):
            return self.layers(x)

    model, ids, x = Halves(), torch.randint(53, (2, 5)), torch.randn(3, 24)
    graphs = {"first": graft.trace(model.first, (ids,)), "second": graft.trace(model.second, (x,))}
    npu = Recording("linear", modules="layers[2]")
    program = graft.compile(graphs, target=target, quantize={"layers[0]": "int8"}, delegates=[npu])
    twin = rounded(model, "layers.0.weight")
    assert_agrees(program["first"], twin.first, ids)
    assert_agrees(program["second"], twin.second, x)
    assert len(npu.regions) == 1 and "layers.0.weight" not in program.state_dict()


def test_a_native_delegate_keeps_the_rest():
    model, ids = Tied(), torch.randint(53, (2, 5))
    program = graft.compile(model, (ids,), quantize={"layers[0]": "int8"}, delegates=["onednn"])
    assert_agrees(program, rounded(model, "layers.0.weight"), ids)
    assert "its weight is quantized" in str(program.explain())
    assert "layers.0.weight" not in program.state_dict()


@pytest.mark.parametrize(
    ("schemes", "message"),
    [
        ({"layer": "int8"}, "matches no module; the nearest are layers"),
        ({"**": "int3"}, "must be one of .'int8', 'w8a8', 'int4', None"),
        ("int8", "must be a dict"),
    ],
)
def test_bad_schemes(schemes, message):
    with pytest.raises(graft.GraftError, match=message):
        graft.compile(Tied(), (torch.zeros(1, 2, dtype=torch.long),), quantize=schemes)


def test_torch_compile_must_freeze():
    with pytest.raises(Exception, match="'quantize' needs 'freeze'"):
        torch.compile(nn.Linear(2, 2), backend="graft", options={"quantize": ALL})(torch.ones(2))


def test_compare_names_the_first_module_that_is_rounded():
    model, ids = Tied(), torch.randint(53, (2, 5))
    assert graft.compare(model, (ids,), quantize={"layers[2]": "int8"}).module == "model.layers[2]"
