"""The schemes w8a8 and int4, and the integer kernels that they reach."""

import pytest
import torch
from agreement import CONVOLUTIONS, on
from test_quantize import Tied
from torch import nn
from torch.export import Dim

import graft

# The expected norm of the error over that of the result, for normally distributed numbers, with
# half as much again. A step is about 3/127 or 2/8 of their deviation, and errs by step / 12**0.5.
LIMITS = {"w8a8": 0.014, "int4": 0.13}
schemes = pytest.mark.parametrize("scheme", LIMITS)


def quantize(model, *args, scheme, target, **options):
    return graft.compile(
        model, args, quantize={"**": scheme}, target=target, fallback=False, **options
    )


@torch.no_grad()
def measure(program, model, *args):
    actual = program(*on(program.explain().target, args)).cpu().double()
    expected = model(*args).double()
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())


@pytest.mark.parametrize(("m", "k", "n"), [(1, 576, 70), (3, 7, 5), (37, 100, 33), (20, 2080, 16)])
def test_int_mm_is_exact(target, m, k, n):
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(m, k), (k, n)])
    a[0], b[:, 0], b[:, 1] = -128, -128, 127
    program = graft.compile(lambda a, b: torch._int_mm(a, b), (a, b), target=target, fallback=False)
    assert torch.equal(program(*on(target, (a, b))).cpu(), a.int() @ b.int())


@pytest.mark.parametrize("arch", ["x86-64", "x86-64-v3"])
@schemes
def test_processors_without_a_byte_product(arch, scheme):
    model, x = nn.Linear(96, 40), torch.randn(9, 96)
    plain = quantize(model, x, scheme=scheme, target="cpu", arch=arch)
    torch.testing.assert_close(plain(x), quantize(model, x, scheme=scheme, target="cpu")(x))


@pytest.mark.parametrize(("m", "k", "n"), [(1, 576, 70), (4, 10, 200), (45, 200, 33)])
@schemes
def test_linear(target, scheme, m, k, n):
    model, x = nn.Linear(k, n), torch.randn(m, k)
    nn.init.normal_(model.weight)
    program = quantize(model, x, scheme=scheme, target=target)
    assert LIMITS[scheme] / 10 < measure(program, model, x) < LIMITS[scheme]
    assert set(program.state_dict()) == {"bias"}


@schemes
def test_the_targets_round_alike(gpu, scheme):
    model, x = nn.Linear(128, 50), torch.randn(20, 128)
    shapes = {"dynamic_shapes": ({0: Dim("rows")},)}
    programs = [quantize(model, x, scheme=scheme, target=t, **shapes) for t in ("cpu", gpu)]
    for rows in 1, 7, 70:
        x = torch.randn(rows, 128)
        assert measure(programs[1], programs[0], x) < LIMITS[scheme] / 10


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
@schemes
def test_other_types(target, scheme, dtype):
    model, x = nn.Linear(64, 96).to(dtype), 30 * torch.randn(2, 5, 64).to(dtype)
    program = quantize(model, x, scheme=scheme, target=target)
    assert program(on(target, x)).dtype == dtype
    assert measure(program, model, x) < LIMITS[scheme]


class Siblings(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(64, 20), nn.Linear(64, 33, bias=False), nn.Linear(64, 7)
        self.right = nn.Parameter(torch.randn(64, 9) / 14)

    def forward(self, x):
        return torch.cat([self.a(x), self.b(x).relu(), self.c(x), x @ self.right], -1)


@schemes
def test_layers_of_one_input_are_one_product(target, scheme, tmp_path):
    model, x = Siblings(), torch.randn(2, 6, 64)
    program = quantize(model, x, scheme=scheme, target=target)
    assert measure(program, model, x) < LIMITS[scheme]
    program.profile(on(target, x)).export_chrome_trace(tmp_path / "trace.json")
    assert (tmp_path / "trace.json").read_text().count('"matmul_') == 1
    assert set(program.state_dict()) == {"a.bias", "c.bias"}


@schemes
def test_a_tied_embedding(target, scheme):
    model, other, ids = Tied(), Tied(), torch.randint(53, (2, 9))
    program = quantize(model, ids, scheme=scheme, target=target)
    program.load_weights(other)
    # Four layers each add their error.
    assert measure(program, other, ids) < 2 * LIMITS[scheme]
    with pytest.raises(IndexError):
        program(on(target, torch.full((2, 9), 53)))
        program.check()


@schemes
def test_huge_features_that_meet_even_weights(scheme):
    """The head of GPT-2 is such a layer. Its logits matter only as they differ."""
    head, x = nn.Linear(64, 8192, bias=False), torch.randn(4, 64)
    nn.init.normal_(head.weight)
    head.weight.data[:, 5], x[:, 5] = 2 + torch.randn(8192) / 300, 300
    model = nn.Sequential(head, nn.LayerNorm(8192))
    assert measure(quantize(model, x, scheme=scheme, target="cpu"), model, x) < LIMITS[scheme]


@schemes
def test_zeros_and_numbers_that_are_not_finite(target, scheme):
    model, x = nn.Linear(64, 6), torch.randn(5, 64)
    weight = model.weight.data
    weight[0], weight[:, 9], weight[1, 2], weight[3, 40] = 0, 0, torch.nan, torch.inf
    x[0], x[1, 9], x[2, 50], x[3] = 0, torch.nan, -torch.inf, 1e-44
    actual = quantize(model, x, scheme=scheme, target=target)(on(target, x)).cpu()
    expected = model(x).detach()
    finite = expected.isfinite()
    assert torch.equal(actual.isfinite(), finite)
    assert (actual - expected)[finite].norm() < LIMITS[scheme] * expected[finite].norm()


@pytest.mark.parametrize("name", ["1d", "pointwise", "dilated", "3d"])
def test_convolutions(target, name):
    layer, shape = CONVOLUTIONS[name]()
    x = torch.randn(shape)
    program = quantize(layer, x, scheme="w8a8", target=target)
    assert 1e-4 < measure(program, layer, x) < LIMITS["w8a8"]
    assert "weight" not in program.state_dict()


def test_a_network_of_convolutions(target):
    model = nn.Sequential(
        *(nn.Conv2d(3, 64, 3, 2, 1), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 40, 3, 1, 1)),
        *(nn.Conv2d(40, 40, 3, groups=40), nn.MaxPool2d(2), nn.Conv2d(40, 8, 1)),
    ).eval()
    shapes = ({0: Dim.DYNAMIC},)
    x = torch.randn(2, 3, 14, 18)
    program = quantize(model, x, scheme="w8a8", target=target, dynamic_shapes=shapes)
    assert measure(program, model, torch.randn(3, 3, 14, 18)) < 2 * LIMITS["w8a8"]
    assert {key for key in program.state_dict() if "weight" in key} == {"1.weight", "4.weight"}


def test_schemes_side_by_side(target):
    model, ids = Tied(), torch.randint(53, (2, 5))
    chosen = {"embed": "int8", "layers[0]": "w8a8", "head": "int4"}
    program = graft.compile(model, (ids,), quantize=chosen, target=target)
    assert measure(program, model, ids) < LIMITS["int4"]
    assert "layers.2.weight" in program.state_dict()
