"""graft-run and graft-import, which take a model to a machine without Python."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import uncompiled
from agreement import relative_error
from torch import nn
from torch.export import Dim
from zoo import ZOO

import graft
from graft._support import _native_files


@pytest.fixture
def save(tmp_path):
    """Gives the words that name a compiled model and its weights."""

    def save(model, *args, weights=None, **options):
        graft.compile(model, args, **options).save(tmp_path / "my model ü.graft")
        words, weights = [tmp_path / "my model ü.graft"], weights or model
        if isinstance(weights, nn.Module):
            safetensors.torch.save_model(weights, tmp_path / "wéights 1.safetensors")
            words += ["--weights", tmp_path / "wéights 1.safetensors"]
        return words

    return save


def test_it_links_neither_llvm_nor_python_nor_libtorch():
    for file in "bin/graft-run", "lib/libGraftRuntime.so":
        linked = subprocess.check_output(["ldd", _native_files.find(file)], text=True)
        names = {
            line.split()[0].partition(".so")[0] for line in linked.splitlines() if "=>" in line
        }
        assert names <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++"}


@pytest.mark.parametrize("name", ["smollm2-135m", "resnet50"])
def test_reference_models(runner, target, name, tmp_path):
    model, args, kwargs = ZOO[name](tiny=True)
    if target == "cuda-sim" and args:
        args = (args[0][..., :32, :32],)
    graft.compile(model, args, kwargs, target=target, fallback=False).save(tmp_path / "m.graft")
    safetensors.torch.save_model(model, tmp_path / "m.safetensors")
    inputs = runner.save(*args, *kwargs.values())
    results = runner.run(tmp_path / "m.graft", "--weights", tmp_path, *inputs, "--time", "3")
    expected = model(*args, **kwargs)
    assert relative_error(results["result0"], getattr(expected, "logits", expected)) < 1e-5


@pytest.mark.parametrize(
    "store",
    [np.asarray, np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x.astype(">f4", "F")],
)
def test_orders_of_a_file(runner, save, store):
    model, x = nn.Conv2d(2, 3, 2), torch.randn(2, 2, 4, 5)
    words = save(model, x.contiguous(memory_format=torch.channels_last))
    torch.testing.assert_close(
        runner.run(*words, *runner.save(store(x.numpy())))["result0"], model(x)
    )


def test_bfloat16_travels_as_float32(runner, save):
    x = torch.tensor([1.001, -3.14159, torch.inf, torch.nan, 1e-40, 3.4e38])
    results = runner.run(*save(lambda x: -x, x.bfloat16()), *runner.save(x))
    expected = (-x.bfloat16()).float()
    torch.testing.assert_close(results["result0"], expected, rtol=0, atol=0, equal_nan=True)


def test_kinds_of_arguments_and_results(runner, save, target):
    def mix(x, count, mode, total):
        total.add_(x.sum(0))
        y = x * count
        return y, y[1:, ::2], x.T, x.shape[0] * 2, None, mode, x > 0, x[:0]

    x, total = torch.randn(3, 4), torch.ones(4)
    shapes = {"x": {0: Dim("rows", min=2)}, "count": Dim.DYNAMIC, "mode": None, "total": None}
    words = save(mix, x, 5, "fast", total.clone(), dynamic_shapes=shapes, target=target)
    x = torch.randn(6, 4)
    *_, last = flags = runner.save(x, np.int64(7), total)
    words += ["--input", f"total={last}", *flags[:-2]]
    printed = runner.start(*words).stdout
    assert "result3: int64 [] 12\nresult4: None\nresult5: fast\n" in printed
    expected = dict(enumerate(mix(x, 7, "fast", total)))
    expected = {f"result{at}": torch.as_tensor(expected[at]) for at in (0, 1, 2, 3, 6, 7)}
    torch.testing.assert_close(runner.run(*words), expected | {"written0": total})


def test_entry_points_and_variants(runner, tmp_path):
    def step(x):
        return x + 1 if x.shape[0] == 1 else x * 2

    graphs = {
        "first": graft.trace(torch.neg, (torch.ones(2),)),
        "step": graft.trace(step, (torch.ones(3),), dynamic_shapes=({0: Dim("n", min=1)},)),
    }
    graft.compile(graphs).save(path := tmp_path / "m.graft")
    for x in torch.tensor([4.0]), torch.arange(5.0):
        assert torch.equal(runner.run(path, "--entry", "step", *runner.save(x))["result0"], step(x))
    assert "no entry point 'x', only first, step" in runner.refuse(path, "--entry", "x")


def test_describing_and_timing(runner, save):
    words = save(nn.Linear(3, 2), torch.ones(4, 3), dynamic_shapes=({0: Dim("rows")},))
    described = runner.start(words[0], "--describe").stdout
    assert "  parameter weight: float32 [2, 3]\n" in described
    assert "  input input: float32 [s0, 3]\n" in described
    timed = runner.start(*words, *runner.save(torch.ones(1, 3)), "--time", "5", "--threads", "1")
    assert "5 calls: median " in timed.stdout


def test_a_result_follows_a_link_and_keeps_the_mode(runner, save, tmp_path):
    kept, link = tmp_path / ("x" * 250 + ".npy"), tmp_path / "out/result0.npy"
    kept.touch(0o600)
    link.parent.mkdir()
    link.symlink_to(kept)
    x = torch.randn(3)
    runner.start(*save(torch.neg, x), *runner.save(x), "--output", link.parent)
    assert link.is_symlink() and kept.stat().st_mode & 0o777 == 0o600
    assert np.load(kept).tolist() == (-x).tolist()


def test_delegates(runner, save):
    words = save(uncompiled.exp, torch.ones(3))
    assert "this program needs PyTorch" in runner.refuse(*words)
    assert "  needs PyTorch\n" in runner.start(*words, "--describe").stdout
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    results = runner.run(*save(model, x, delegates=["onednn"]), *runner.save(x))
    torch.testing.assert_close(results["result0"], model(x))


def test_wrong_inputs(runner, save, tmp_path):
    words = save(nn.Embedding(3, 2), torch.tensor([0, 1]))
    for array, message in [
        (np.zeros(2, np.int32), "input is int32, but must be int64"),
        (np.zeros(3, np.int64), "input has shape [3], but must have [2]"),
        (np.array([0, 3]), "index out of range"),
        (np.array(["a", "b"]), "its type '<U1' is not supported"),
        (np.zeros(2, [("a", "i8")]), "it holds records"),
    ]:
        assert message in runner.refuse(*words, *runner.save(array))
    assert "takes 1 inputs (input), but was given 0" in runner.refuse(*words)
    path = runner.save(np.zeros(2, np.int64))[1]
    assert "none of the inputs (input)" in runner.refuse(*words, "--input", f"ids={path}")
    assert "cannot write" in runner.refuse(*words, "--input", path, "--output", path)
    whole = path.read_bytes()
    for damaged, message in [
        (b"", "it is empty"),
        (b"1,2\n", "it is not a .npy file"),
        (whole[:20], "it is truncated: its header has 10 of 118 bytes"),
        (whole[:-1], "it is truncated: its data has 15 of 16 bytes"),
        (whole + b"!", "1 bytes after its data"),
        (whole.replace(b"(2,)", b"(-2)"), "no tensor can have the shape [-2]"),
        (whole[:6] + b"\2\0\xff\xff\xff\x7f", "but the limit is 65536"),
    ]:
        path.write_bytes(damaged)
        assert message in runner.refuse(*words, "--input", path)
    assert "No such file" in runner.refuse(*words, "--input", tmp_path / "none.npy")
    assert "takes a number from 1" in runner.refuse(*words, "--time", "x")


def test_damaged_programs(runner, save):
    (path,) = save(torch.neg, torch.ones(2))
    whole = path.read_bytes()
    for damaged, message in [
        (b"", "the file is empty"),
        (b"func.func", "this is not a .graft file"),
        (whole[:12], "the file is truncated"),
        (whole[:-5], "the file is truncated"),
        (whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "the file is corrupted"),
        (whole[:8] + b"\7" + whole[9:], "format version 7, but this runtime reads up to version 2"),
    ]:
        path.write_bytes(damaged)
        assert message in runner.refuse(path)
        with pytest.raises(graft.GraftError, match=message):
            graft.load(path)


def test_from_a_pt2_file(runner, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, x = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)).eval(), torch.randn(5, 3)
    exported = torch.export.export(model, (x,), dynamic_shapes=({0: Dim("rows")},))
    torch.export.save(exported, "m.pt2")
    for tool, *words in (
        ["graft-import", "m.pt2", "-o", "m.mlir", "--weights", "w.safetensors"],
        ["graft-opt", "m.mlir", "--emit-bytecode", "-o", "m.mlirbc"],
        ["graft-compile", "m.mlirbc", "--fallback=false", "-o", "m.graft"],
    ):
        subprocess.run([Path(sys.executable).with_name(tool), *words], check=True)
    results = runner.run("m.graft", "--weights", "w.safetensors", *runner.save(x[:2]))
    torch.testing.assert_close(results["result0"], model(x[:2]))


@pytest.mark.parametrize(
    ("contents", "message"), [(None, "No such file"), (b"", "is no .pt2 file")]
)
def test_a_bad_pt2_file(tmp_path, contents, message):
    if contents is not None:
        (tmp_path / "m.pt2").write_bytes(contents)
    command = [Path(sys.executable).with_name("graft-import"), tmp_path / "m.pt2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
