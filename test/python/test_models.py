"""Reference models compile whole and match eager."""

import copy
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from agreement import on, relative_error
from stages import run_tool
from torch.export import Dim
from torch.utils._pytree import tree_leaves, tree_map_only
from zoo import ZOO

import graft
from graft._support import _native_files

TOLERANCE = 1e-4


def assert_matches(actual, expected):
    assert type(actual) is type(expected)
    for name, tensor in expected.items():
        assert relative_error(actual[name], tensor) < TOLERANCE, name


def get_first(result):
    return tree_leaves(result)[0]


def convert(tree, dtype):
    return tree_map_only(torch.Tensor, lambda x: x.to(dtype) if x.is_floating_point() else x, tree)


def assert_assembles(graph, *others):
    """No kernel spills registers, by the report of ptxas."""
    wheels = _native_files.find("bin").parent / "cuda" / "bin"
    folders = [wheels, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")]
    ptxas = shutil.which("ptxas", path=os.pathsep.join(map(str, folders))) or "ptxas"
    for arch in "sm_80", "sm_90", *others:
        flags = ["--target=cuda", f"--arch={arch}", "--fallback=false", "--emit=ptx", "-o=-"]
        command = [_native_files.find("bin/graft-compile"), *flags]
        ptx = subprocess.check_output(command, input=str(graph), text=True)
        command = [ptxas, "-v", f"-arch={arch}", "-o", os.devnull, "-"]
        report = subprocess.check_output(command, input=ptx, text=True, stderr=subprocess.STDOUT)
        spills = re.findall(r"properties for (\S+)\n.* (\d+) bytes spill stores", report)
        assert len(spills) >= ptx.count(".entry") > 0
        assert [name for name, size in spills if size != "0"] == []


def assert_fills_the_gpu(graph):
    """Each product of more than 2^25 multiply-adds has at least 100 blocks."""
    flags = "--graft-prepare", "--graft-form-kernels=target=cuda arch=sm_90", "--graft-emit-gpu"
    emitted = run_tool("graft-opt", str(graph), *flags).decode()
    products = re.findall(
        r"emitter<(?:matmul|convolution)>.*tasks = <(\d+)>, work = <(\d+)>", emitted
    )
    assert min(int(blocks) for blocks, work in products if int(work) > 2**25) >= 100


@pytest.mark.parametrize("name", ZOO)
def test_full_size_model(name):
    model, args, kwargs = ZOO[name]()
    graph = graft.trace(model, args, kwargs)
    target = "cuda" if torch.cuda.is_available() else "cpu"
    actual = graft.compile(graph, target=target, fallback=False)(
        *on(target, args), **on(target, kwargs)
    )
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(model(*args, **kwargs)), strict=True):
        assert relative_error(ours, theirs) < TOLERANCE
    for each in graph, graft.trace(model.bfloat16(), *convert((args, kwargs), torch.bfloat16)):
        if name in ("resnet50", "bert-base"):
            assert_assembles(each, "sm_120")
            assert_fills_the_gpu(each)
        else:
            assert_assembles(each)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["float32", "bfloat16"])
@pytest.mark.parametrize("name", ZOO)
def test_tiny_model(name, dtype, target):
    """In bfloat16, eager's own distance from float32 is the measure of what rounding does."""
    model, *inputs = ZOO[name](tiny=True)
    exact = get_first(copy.deepcopy(model)(*inputs[0], **inputs[1]))
    args, kwargs = convert(inputs, dtype)
    graph = graft.trace(model.to(dtype), args, kwargs)
    actual = get_first(
        graft.compile(graph, target=target, fallback=False)(*on(target, args), **on(target, kwargs))
    )
    expected = get_first(model(*args, **kwargs))
    assert actual.dtype == dtype
    assert relative_error(actual, expected) < max(TOLERANCE, 2 * relative_error(expected, exact))
    if target == "cuda-sim":
        assert_assembles(graph)


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("gpt2", ["gelu_tanh", "{causal"]),
        ("smollm2-135m", ["rms_norm", "silu", "tensor<1x6x1x16xf32>, tensor<1x2x256x16xf32>"]),
        ("t5-small", ["rms_norm"]),
    ],
)
def test_spelled_out_ops_are_recognized(name, wanted):
    command = [_native_files.find("bin/graft-opt"), "--graft-prepare"]
    ir = subprocess.check_output(command, input=str(graft.trace(*ZOO[name](tiny=True))), text=True)
    assert [each for each in wanted if each not in ir] == []
    assert "rsqrt" not in ir


def sentences(batch, length):
    mask = torch.ones(batch, length, dtype=torch.long)
    mask[-1, length - length // 3 :] = 0
    return {"input_ids": torch.randint(30522, (batch, length)), "attention_mask": mask}


@pytest.fixture(scope="module")
def minilm():
    model = ZOO["minilm"]().model
    sizes = {0: Dim("batch", min=1, max=64), 1: Dim("length", min=2, max=512)}
    shapes = {"input_ids": sizes, "attention_mask": sizes}
    return model, graft.trace(model, (), sentences(2, 16), dynamic_shapes=shapes)


def test_minilm_at_many_sizes_from_one_compilation(minilm, target):
    model, graph = minilm
    program = graft.compile(graph, target=target, fallback=False)
    sizes = [(1, 128), (3, 7), (1, 2), (8, 65), (2, 301), (1, 512)]
    for batch, length in [(2, 7)] if target == "cuda-sim" else sizes:
        inputs = sentences(batch, length)
        assert_matches(program(**on(target, inputs)), model(**inputs))


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_minilm_assembles_for_a_gpu(minilm, arch, tmp_path):
    graft.compile(minilm[1], target="cuda", arch=arch, fallback=False).save(tmp_path / "m.graft")
    saved = (tmp_path / "m.graft").read_bytes()
    assert f".target {arch}".encode() in saved
    assert b"shfl.sync.bfly" in saved
    assert b"\x7fELF" in saved


@pytest.mark.parametrize("freeze", [False, True])
def test_bert_under_torch_compile(target, freeze):
    model, args, kwargs = ZOO["minilm"](tiny=True, batch=2, seq=24)
    expected = model(*args, **kwargs)
    options = {"target": target, "fallback": False, "freeze": freeze}
    model = model.cuda() if target == "cuda" else model
    compiled = torch.compile(model, backend="graft", options=options, fullgraph=True)
    assert_matches(compiled(*on(target, args), **on(target, kwargs)), expected)


def assert_decodes(target, **options):
    model, _, kwargs = ZOO["smollm2-135m"](**options)
    program = graft.compile(model, (), kwargs, target=target, fallback=False)
    for _ in range(32):
        expected = model(**kwargs)
        assert relative_error(program(**on(target, kwargs)), expected) < TOLERANCE
        kwargs = {"input_ids": expected.argmax(-1), "cache_position": kwargs["cache_position"] + 1}
    state = program.state_dict()
    caches = {name: buffer for name, buffer in model.named_buffers() if buffer.ndim == 4}
    assert caches
    for name, cache in caches.items():
        assert relative_error(state[name], cache) < TOLERANCE, name


@pytest.mark.parametrize("upstream_wrapper", [False, True])
def test_tiny_decoder_keeps_its_cache(target, upstream_wrapper):
    assert_decodes(target, tiny=True, upstream_wrapper=upstream_wrapper)


@pytest.mark.parametrize("upstream_wrapper", [False, True])
def test_smollm2_keeps_its_cache(upstream_wrapper):
    assert_decodes(
        "cuda" if torch.cuda.is_available() else "cpu", upstream_wrapper=upstream_wrapper
    )


@pytest.mark.parametrize("name", ZOO)
def test_with_every_size_and_float_dynamic(name):
    model, args, kwargs = ZOO[name](tiny=True)
    compiled = torch.compile(model, backend="graft", dynamic=True, options={"fallback": False})
    with torch.no_grad():
        actual, expected = (tree_leaves(run(*args, **kwargs))[0] for run in (compiled, model))
    assert relative_error(actual, expected) < TOLERANCE
