"""Weights are saved in the form that kernels read, and a program file holds little else."""

import ctypes
from pathlib import Path

import pytest
import safetensors.torch
import torch
from agreement import on
from stateful import IDS, Decoder, compile_decoder, decode
from torch import nn
from torch.testing import assert_close

import graft
from graft._runtime import _c_api


@pytest.fixture
def saved(target, tmp_path):
    """A program with int8 in its head, and the two files that it has written."""
    program = compile_decoder(target, quantized=True)
    program.save(tmp_path / "m.graft")
    program.save_weights(tmp_path / "m.safetensors")
    return program, tmp_path / "m.graft", tmp_path / "m.safetensors"


def find_mapping(path):
    lines = Path("/proc/self/maps").read_text().splitlines()
    (line,) = (each for each in lines if each.endswith(str(path)))
    return range(*(int(end, 16) for end in line.split()[0].split("-")))


def test_saved_weights_give_the_same_results_and_state_dict(saved):
    program, code, weights = saved
    stored = safetensors.torch.load_file(weights)
    assert "head.weight" not in stored and "cache" not in stored
    assert torch.int8 in {each.dtype for each in stored.values()}
    expected = decode(program)
    for given in weights, weights.parent, stored:
        loaded = graft.load(code, weights=given)
        if given is stored:
            for each in stored.values():
                each.zero_()
        assert_close(decode(loaded), expected, rtol=0, atol=0)
        assert_close(loaded.state_dict(), program.state_dict(), rtol=0, atol=0)


def test_saved_weights_stay_in_the_file_s_pages(tmp_path):
    program = compile_decoder("cpu", quantized=True).clone()
    program.save_weights(tmp_path / "w")
    program.load_weights(tmp_path / "w")
    pages, state = find_mapping(tmp_path / "w"), program._state
    packed = state.entries["step"].signature.arguments
    instance = state.prepare("step")[0]
    panels = [instance.get_constant(x.packed["step"]) for x in packed if x.packed]
    assert panels and all(x.data_ptr() in pages and x.data_ptr() % 64 == 0 for x in panels)
    assert state.tensors["model.mix.bias"].data_ptr() in pages
    expected = decode(program)
    program.reset()
    program.save_weights(tmp_path / "w")
    assert_close(decode(program), expected, rtol=0, atol=0)


def test_a_checkpoint_replaces_saved_weights(saved):
    _, code, weights = saved
    other, loaded = Decoder(), graft.load(code, weights=weights)
    loaded.load_weights(other)
    assert_close(decode(loaded), decode(graft.load(code, weights=other)), rtol=0, atol=0)


def test_graft_run_takes_saved_weights(saved, runner, target):
    program, code, weights = saved
    flags = runner.save(IDS.numpy(), torch.arange(3).numpy())
    results = runner.run(code, "--weights", weights, *flags)
    expected = program(*on(target, (IDS, torch.arange(3))))
    assert_close(results["result0"], expected, check_device=False)


def test_other_or_damaged_weights_are_refused(saved, runner, target, tmp_path):
    program, code, weights = saved
    compile_decoder(target).save_weights(tmp_path / "other")
    stored = safetensors.torch.load_file(weights)
    key = max((key for key in stored if key.startswith("graft:")), key=lambda x: stored[x].numel())
    safetensors.torch.save_file(stored | {key: stored[key].flatten()[1:]}, tmp_path / "short")
    safetensors.torch.save_file({k: x for k, x in stored.items() if k != key}, tmp_path / "less")
    flags = runner.save(IDS.numpy(), torch.arange(3).numpy())
    expected = decode(program.clone())
    for name, message in ("other", "by another program"), ("short", "must be"), ("less", key):
        with pytest.raises(graft.GraftError, match=message):
            program.load_weights(tmp_path / name)
        assert message in runner.refuse(code, "--weights", tmp_path / name, *flags)
    assert_close(decode(program), expected, rtol=0, atol=0)


def test_a_failed_save_leaves_the_old_file(saved):
    _, code, weights = saved
    before = weights.read_bytes()
    with pytest.raises(graft.GraftError, match="no value"):
        graft.load(code).save_weights(weights)
    assert weights.read_bytes() == before and len(list(weights.parent.iterdir())) == 2


def test_a_program_for_another_machine_saves_a_plain_checkpoint(tmp_path):
    model = nn.Linear(8, 8)
    program = graft.compile(model, (torch.ones(2, 8),), target="cuda", delegates=[])
    program.save_weights(tmp_path / "w")
    program.load_weights(tmp_path / "w")
    assert_close(program.state_dict(), model.state_dict(), check_device=False)


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("noise", torch.randn(1 << 16), persistent=False)
        self.register_buffer("zeros", torch.zeros(1 << 20), persistent=False)
        self.register_buffer("halves", torch.full((1 << 18,), -0.5), persistent=False)

    def forward(self, at):
        self.zeros[at] += 1
        return self.noise[at] + self.zeros[at] + self.halves[at]


def test_embedded_tensors_are_stored_once_and_fills_as_one_value(tmp_path):
    model, at = Tables(), torch.tensor([5, 60000])
    graft.compile({name: graft.trace(model, (at,)) for name in "abc"}).save(tmp_path / "m.graft")
    assert (tmp_path / "m.graft").stat().st_size < 1.5 * model.noise.nbytes
    program = graft.load(tmp_path / "m.graft")
    executable, size = program["c"]._entry.executable, ctypes.c_size_t()
    get_value = _c_api.library().graftProgramGetInitialValue
    get_value.restype = ctypes.c_void_p
    for each in executable.signature.arguments[:3]:
        address = get_value(executable.handle, ctypes.c_size_t(each.input), ctypes.byref(size))
        whole = model.get_buffer(each.keys[0]).numpy().tobytes()
        assert ctypes.string_at(address, size.value) == whole
    for name in "abc":
        assert_close(program[name](at), model(at))
