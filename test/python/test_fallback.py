"""What Graft cannot compile runs in PyTorch, between compiled kernels."""

import pytest
import torch
import torch.nn.functional as F
import uncompiled
from agreement import assert_agrees, check
from torch import nn

import graft

pytestmark = pytest.mark.usefixtures("default_device")


class Exponential(nn.Module):
    def forward(self, x):
        return x.matrix_exp()


def test_report_says_what_fell_back_and_why(target, tmp_path):
    model, x = nn.Sequential(Exponential(), nn.ReLU()), torch.rand(1, 5, 5)
    program = check(model, x, target=target, fallback=True)
    (fallback,) = program.explain().fallbacks
    assert fallback.operator == uncompiled.OPERATOR
    assert fallback.where.endswith("in model[0]")
    assert len(program.explain().launches) == 1
    program.save(tmp_path / "m.graft")
    assert_agrees(graft.load(tmp_path / "m.graft", weights=model), model, x)


def test_sizes_that_depend_on_data(target):
    def pick(x):
        kept = uncompiled.positives(x) * 2
        return kept, kept.sum() + x, torch.nonzero(x < 0) + 1, torch.ones(kept.shape[0] + 1)

    program = check(pick, torch.randn(9), target=target, fallback=True)
    for x in torch.randn(9), -torch.ones(9), torch.ones(9):
        assert_agrees(program, pick, x)


def test_python_values_pass_between_regions(target):
    def scale(x, count):
        n = count.item()
        return (x * 2).sort().values * n, n

    check(scale, torch.randn(5), torch.tensor(3), target=target, fallback=True)


def test_random_numbers_follow_the_generator(target):
    def noisy(x):
        torch.rand(3)
        first = torch.rand_like(x) + x
        return torch.randn(4) * first.sum(), F.dropout(first, 0.5)

    x = torch.ones(6)
    program = graft.compile(noisy, (x,), target=target)
    torch.manual_seed(7)
    actual = program(x)
    torch.manual_seed(7)
    torch.testing.assert_close(actual, noisy(x))


def test_complex_numbers_pass_between_kernels_and_regions(target):
    def convert(z, pixels):
        return (
            (z * z).acosh().real * 2,
            torch.view_as_real(z.conj() + 1),
            (pixels + 200).float() / 255,
        )

    z, pixels = torch.randn(3, dtype=torch.complex64), torch.tensor([1, 99], dtype=torch.uint8)
    program = check(convert, z, pixels, target=target, fallback=True)
    assert_agrees(program, convert, z.conj(), pixels)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.complex64, torch.complex128])
def test_rarer_types_are_written_in_place(target, dtype):
    def double(x):
        x.add_(x)

    x = torch.arange(37).to(dtype)
    graft.compile(double, (x,), target=target)(x)
    assert torch.equal(x, (torch.arange(37) * 2).to(dtype))


def test_storage_is_addressed_as_traced(target):
    def window(x):
        return (x.T * 2)[1:].as_strided((2, 3), (1, 4), 2) + 1

    check(window, torch.randn(3, 4), target=target, fallback=True)


def test_an_operator_raises_its_own_error(target):
    program = graft.compile(torch.linalg.cholesky, (torch.eye(2),), target=target)
    with pytest.raises(torch.linalg.LinAlgError):
        program(-torch.eye(2))
    assert torch.equal(program(torch.eye(2)), torch.eye(2))


def test_a_cond_whose_arms_differ_in_size_runs_in_pytorch(target):
    def choose(x):
        return torch.cond(x.sum() > 0, lambda y: y[:2].sin(), torch.cos, (x * 2,)) + 1

    program = graft.compile(choose, (torch.ones(3),), target=target)
    assert "cond" in program.explain().fallbacks[0].operator
    for x in torch.ones(3), -torch.ones(3):
        assert_agrees(program, choose, x)


@torch.library.custom_op("graft_test::read_memory", mutates_args=())
def read_memory(x: torch.Tensor) -> torch.Tensor:
    """As a kernel would that takes only an address."""
    return x.as_strided([x.numel()], [1]).clone()


read_memory.register_fake(lambda x: x.new_empty(x.numel()))


def test_a_custom_operator_gets_the_traced_layout():
    def model(turned, gaps):
        given = turned, turned.contiguous(), gaps.contiguous(), (gaps + 1).T
        return [read_memory(each) for each in given]

    inputs = torch.randn(3, 4).T, torch.randn(3, 4)[:, ::2]
    torch.testing.assert_close(torch.compile(model, backend="graft")(*inputs), model(*inputs))
