"""Complex numbers and Fourier transforms compile."""

import pytest
import torch
from agreement import assert_agrees, check, on, relative_error
from torch.export import Dim

import graft


def rotate(x, angles):
    turns = torch.polar(torch.ones_like(angles), angles)
    pairs = torch.view_as_complex(x.reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(pairs * turns[:, None]).flatten(-2)


def test_a_rotary_embedding_is_one_kernel(target):
    x, angles, steps = torch.randn(5, 3, 8), torch.randn(5, 4), {0: Dim("steps")}
    program = graft.compile(
        rotate, (x, angles), dynamic_shapes=(steps, steps), target=target, fallback=False
    )
    assert_agrees(program, rotate, torch.randn(9, 3, 8), torch.randn(9, 4))
    assert len(program.explain().launches) <= 2


def compute(z, w):
    arithmetic = z * w, z / w, z + 2, 1j * z - w, z * 0.5, z**2, z.reciprocal(), z + w.real
    functions = z.exp(), z.log(), z.sqrt(), z.abs(), z.angle(), z.conj() * w, z == w, z.imag * 1
    rows = torch.tensor([2, 0], device=z.device)
    moves = torch.cat([z, w.real])[1:], z[rows].T * 1, torch.where(z.real > 0, z, 1 - 2j)
    return *arithmetic, *functions, *moves, z.sum(0), z.mean(), z @ w.mH


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128], ids=str)
def test_complex_arguments_and_results(dtype, target):
    check(compute, torch.randn(3, 21, dtype=dtype), torch.randn(3, 21, dtype=dtype), target=target)


@pytest.mark.parametrize("length", [1, 7, 400, 1024, 1031, 6000])
def test_transforms_of_any_length(length, target):
    def transform(x):
        half = torch.fft.rfft(x)
        return half, torch.fft.ifft(x * (1 + 2j), norm="ortho"), torch.fft.irfft(half * 1j, length)

    x = torch.randn(2, length)
    program = graft.compile(transform, (x,), target=target, fallback=False)
    for ours, exact in zip(program(on(target, x)), transform(x.double()), strict=True):
        assert (ours.cpu() - exact).abs().max() <= 2e-6 * exact.abs().max()


def test_a_spectrogram_of_a_dynamic_length(target):
    def describe(audio):
        window = torch.hann_window(400, device=audio.device, dtype=audio.dtype)
        return torch.stft(audio, 400, 160, window=window, return_complex=True).abs() ** 2

    shapes = ({1: Dim.DYNAMIC},)
    program = graft.compile(
        describe, (torch.randn(2, 1600),), dynamic_shapes=shapes, target=target, fallback=False
    )
    for samples in 1600, 2345:
        audio = torch.randn(2, samples)
        assert relative_error(program(on(target, audio)), describe(audio.double())) < 2e-6


def test_a_dynamic_length_of_a_transform_is_left_to_pytorch():
    def transform(x):
        return torch.fft.fft(x).real * 2

    program = graft.compile(transform, (torch.randn(6),), dynamic_shapes=({0: Dim.DYNAMIC},))
    assert_agrees(program, transform, torch.randn(10))
    assert "not fixed" in str(program.explain())
