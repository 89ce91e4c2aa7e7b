"""Bad calls, options and files get an error that names the cause."""

import inspect
import re
import subprocess

import pytest
import torch
from torch import nn
from torch.export import Dim

import graft
from graft import GraftError
from graft._support import _native_files


class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 2)

    def forward(self, x, y, mode):
        return self.project(x + y) * (2 if mode == "double" else 1)


@pytest.fixture(scope="module")
def program():
    rows = {0: Dim("rows", min=1, max=8)}
    example = torch.ones(3, 4), torch.ones(3, 4), "double"
    return graft.compile(Scale(), example, dynamic_shapes=(rows, rows, None))


X = torch.ones(3, 4)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((X, X), r"takes the arguments \(x, y, mode\), but was given \(x, y\)"),
        ((X, X, "double", 1), r"but was given \(x, y, mode, arg3\)"),
        (([X], X, "double"), "x is of type list, but must be a tensor"),
        ((X, None, "double"), "y is of type NoneType"),
        ((X.double(), X, "double"), "x is float64, but must be float32"),
        ((X.to(torch.float8_e5m2), X, "double"), "x is float8_e5m2, but must be float32"),
        ((torch.empty(X.shape, dtype=torch.bits8), X, "double"), "x is of an unsupported type"),
        ((X[0], X, "double"), "x has 1 dimensions, but must have 2"),
        ((torch.ones(3, 5), X, "double"), r"x has shape \[3, 5\], but must have \[3, 4\]"),
        ((X, X[:2], "double"), r"y has shape \[2, 4\], but must have \[3, 4\]"),
        ((torch.ones(9, 4), X, "double"), "x has size 9 in dimension 0.* at most 8"),
        ((X[:0], X[:0], "double"), "x has size 0 in dimension 0.* at least 1"),
        ((X.to("meta"), X, "double"), "x is on the device 'meta'"),
        ((X.to_sparse(), X, "double"), "x is sparse"),
        ((X, X, "half"), "mode is 'half', but the program was traced with 'double'"),
        ((X, X, X), "mode is tensor"),
    ],
)
def test_wrong_call_leaves_the_program_usable(program, args, message):
    expected = program(X, X, "double")
    with pytest.raises(GraftError, match=message):
        program(*args)
    assert torch.equal(program(X, mode="double", y=X), expected)


def test_argument_given_twice(program):
    with pytest.raises(GraftError, match="'x' is given both by position and by name"):
        program(X, X, "double", x=X)


def test_branch_on_a_size_is_guarded():
    def halve_if_long(x):
        return x / 2 if x.shape[0] % 3 == 0 else x + 1

    program = graft.compile(halve_if_long, (torch.ones(6),), dynamic_shapes=({0: Dim.DYNAMIC},))
    assert torch.equal(program(torch.ones(9)), torch.full((9,), 0.5))
    with pytest.raises(GraftError, match=r"assuming that Mod\(x.shape\[0\], 3\) == 0"):
        program(torch.ones(7))


def test_no_fallback_names_operator_module_and_line():
    class Rare(nn.Module):
        def forward(self, x):
            return x.mode()[0]

    line = inspect.getsourcelines(Rare.forward)[1] + 1
    model = nn.ModuleDict({"layers": nn.Sequential(nn.ReLU(), Rare())})
    model.forward = lambda x: model["layers"](x)
    message = rf"test_errors.py:{line}.*in model\['layers'\]\[1\]: cannot compile 'aten.mode"
    with pytest.raises(GraftError, match=message):
        graft.compile(model, (X,), fallback=False)
    with pytest.raises(Exception, match=rf"test_errors.py:{line}.*\[1\].*aten.mode"):
        torch.compile(model["layers"], backend="graft", options={"fallback": False})(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fallbak": False}, "no option 'fallbak'; did you mean 'fallback'"),
        ({"target": "tpu"}, "'target' is 'tpu'"),
        ({"fallback": "no"}, "must be a bool"),
        ({"freeze": True}, "for torch.compile only"),
        ({"delegates": ["npu"]}, "no delegate 'npu'"),
        ({"quantize": {"**": "int3"}}, "must be one of .'int8', 'w8a8', 'int4', None"),
        ({"arch": "sm_90"}, "'sm_90' is no .* processor"),
        ({"target": "cuda", "arch": "sm_12"}, "'sm_12' is no supported GPU"),
        ({"dynamic_shapes": {"z": None}}, r"must follow the arguments \(input\)"),
    ],
)
def test_wrong_option(options, message):
    with pytest.raises(GraftError, match=message):
        graft.compile(nn.ReLU(), (X,), **options)


def test_wrong_model_or_example():
    with pytest.raises(GraftError, match="cannot trace a str"):
        graft.compile("model.pt", (X,))
    with pytest.raises(GraftError, match="args must be a tuple"):
        graft.compile(nn.ReLU(), X)
    with pytest.raises(GraftError, match="cannot trace the model"):
        graft.compile(nn.Linear(5, 5), (X,))


def test_what_cannot_be_traced(program):
    for model, name in (nn.ReLU, "type"), (program, "Program"):
        with pytest.raises(GraftError, match=f"cannot trace a {name}: pass a module"):
            graft.compile(model, (X,))


def test_state_dicts_of_the_wrong_form(program):
    weights = Scale().state_dict()
    for given, message in [
        ({"epoch": 3, "model": weights}, "'model' is a dict; if that is the state dict"),
        ({key: each.numpy() for key, each in weights.items()}, "is of type ndarray"),
        ({key: each.to_sparse() for key, each in weights.items()}, "must be a dense tensor"),
    ]:
        with pytest.raises(GraftError, match=message):
            program.load_weights(given)


@pytest.mark.parametrize("text", ["junk", "{}", "[]"])
def test_a_foreign_description_of_the_call(text, tmp_path):
    ir = re.sub(r"(graft.frontend = )#frontend", rf'\1"{text}"', str(graft.trace(torch.neg, (X,))))
    command = [_native_files.find("bin/graft-compile"), "-", "-o", tmp_path / "m.graft"]
    subprocess.run(command, input=ir, text=True, check=True)
    with pytest.raises(GraftError, match=r"is not what graft\.trace writes"):
        graft.load(tmp_path / "m.graft")


def test_cuda_program_says_what_is_missing():
    program = graft.compile(nn.Linear(4, 2), (X,), target="cuda")
    has_gpu = torch.cuda.is_available()
    with pytest.raises(GraftError, match="must be on cuda:0" if has_gpu else "NVIDIA GPU"):
        program(X)


def test_index_out_of_range_names_the_module(target, default_device):
    program = graft.compile(nn.Sequential(nn.Embedding(5, 3)), (torch.tensor([1]),), target=target)
    with pytest.raises(IndexError, match=r"in model\[0\]: index out of range"):
        program(torch.tensor([5]))
        program.check()
    assert program(torch.tensor([4])).shape == (1, 3)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: data[:-9], "truncated"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "corrupted"),
        (lambda data: data[:8] + b"\x63" + data[9:], "format version 99"),
    ],
)
def test_damaged_file(program, tmp_path, damage, message):
    path = tmp_path / "m.graft"
    program.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(GraftError, match=message):
        graft.load(path)


def test_missing_file_or_folder(program, tmp_path):
    with pytest.raises(GraftError, match="No such file"):
        graft.load(tmp_path / "absent.graft")
    with pytest.raises(GraftError, match="cannot write"):
        program.save(tmp_path / "absent" / "m.graft")


@pytest.mark.parametrize(
    ("function", "index"),
    [(lambda x, i: x[i][:1] * 2, 4), (lambda x, i: x.index_add(0, i, x[:2]), -1)],
)
def test_every_index_that_eager_checks_is_checked(function, index):
    program = graft.compile(function, (torch.ones(4), torch.tensor([0, 1])))
    with pytest.raises((IndexError, RuntimeError), match="out of"):
        program(torch.ones(4), torch.tensor([0, index]))
