"""What was stored with each version of the formats still opens. Never rewrite those files."""

import platform
import subprocess
from pathlib import Path

import pytest
import safetensors.torch
import torch
from agreement import assert_agrees
from sample import Cached, Sample, Scaled, deep, make_decoder, make_layers

import graft
from graft._support import _native_files

FOLDERS = sorted(Path(__file__).parents[1].glob("versions/v*"), key=lambda x: int(x.name[1:]))


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def folder(request):
    return request.param


def check(path, folder, *, can_run=True):
    model, program = Sample(), graft.load(path, weights=folder)
    safetensors.torch.load_model(model, folder / "weights.safetensors")
    for ids in ([1, 0, 2], [5, 4, 3, 2, 1]) if can_run else ():
        batch = {"ids": torch.tensor(ids)}
        with torch.no_grad():
            expected = model(batch)
        device = "cuda" if program.explain().target == "cuda" else "cpu"
        actual = program({"ids": batch["ids"].to(device)}, "plain")
        assert actual.pop("mode") == expected.pop("mode")
        torch.testing.assert_close(actual, expected, check_device=False)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)
    return model, program


def test_an_artifact_for_the_cpu(folder):
    is_x86 = platform.machine() == "x86_64"
    model, program = check(folder / "cpu.graft", folder, can_run=is_x86)
    if not is_x86:
        with pytest.raises(graft.GraftError, match="another kind of processor"):
            program["special"](torch.ones(4))
        return
    assert_agrees(program["special"], model.special, torch.rand(4))
    with pytest.raises(AssertionError, match="six is reserved"):
        program({"ids": torch.tensor([1, 6, 1])}, "plain")


def test_an_artifact_for_cuda(folder):
    _, program = check(folder / "cuda.graft", folder, can_run=torch.cuda.is_available())
    if not torch.cuda.is_available():
        with pytest.raises(graft.GraftError, match=r"CUDA driver|GPU"):
            program["special"](torch.ones(4))


@pytest.mark.parametrize("delegate", ["onednn", "cublaslt"])
def test_packed_quantized_and_delegated_layers(folder, delegate):
    model, x = make_layers().requires_grad_(False), torch.randn(5, 8)
    # These weights are multiples of their row's scale, so int8 holds them exactly.
    model[0].weight.copy_(torch.randint(-127, 128, (128, 8)) / 128)[:, 0] = 127 / 128
    program = graft.load(folder / f"{delegate}.graft", weights=model)
    assert [each["delegate"] for each in program.explain().placement["regions"]] == [delegate]
    if platform.machine() != "x86_64":
        with pytest.raises(graft.GraftError, match="another kind of processor"):
            program(x)
        return
    assert_agrees(program, model, x)
    kept = {key: tensor for key, tensor in model.state_dict().items() if key != "0.weight"}
    torch.testing.assert_close(program.state_dict(), kept, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["imported.mlir", "imported.mlirbc"])
def test_imported_ir(folder, name, target, tmp_path):
    words = [folder / name, f"--target={target}", "--fallback=false", "-o", tmp_path / "m.graft"]
    subprocess.run([_native_files.find("bin/graft-compile"), *words], check=True)
    check(tmp_path / "m.graft", folder)


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
def test_other_keys_and_8_bit_floats(folder):
    model = Scaled()
    weights = model.state_dict()
    weights["LayerNorm.beta"] = weights.pop("LayerNorm.bias").normal_()
    program = graft.load(folder / "scaled.graft", weights=weights)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), rtol=0, atol=0)
    if platform.machine() == "x86_64":
        assert_agrees(program, model, torch.randn(4))


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
def test_saved_weights_and_filled_buffers(folder):
    model = Cached()
    program = graft.load(folder / "saved/cached.graft", weights=folder / "saved")
    assert torch.equal(program.state_dict()["layer.bias"].cpu(), model.layer.bias)
    if platform.machine() == "x86_64":
        assert_agrees(program["many"], model, torch.randint(9, (4, 8)).float())
        assert_agrees(program["few"], model, torch.randint(9, (2, 8)).float())


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
def test_split_chained_and_overlapping_launches(folder):
    program = graft.load(folder / "deep.graft")
    assert len(program.explain().launches) == 2
    if platform.machine() == "x86_64":
        inputs = torch.randint(3, (8, 4096)).float(), torch.randint(3, (4096, 8)).float()
        assert_agrees(program, deep, *inputs)


@pytest.mark.parametrize("folder", FOLDERS[1:], ids=lambda path: path.name)
def test_a_saved_generator(folder):
    generator, ids = (
        graft.Generator.from_pretrained(folder / "generator"),
        torch.tensor([[3, 9, 4]]),
    )
    assert generator.max_length == 16
    if platform.machine() == "x86_64":
        options = {"max_new_tokens": 9, "repetition_penalty": 3.0}
        assert torch.equal(
            generator.generate(ids, **options), make_decoder().generate(ids, **options)
        )
