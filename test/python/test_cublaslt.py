"""Large linear layers go to cuBLASLt, and to generated kernels without it."""

import re
import subprocess
from pathlib import Path

import pytest
import torch
from agreement import check, on, relative_error
from simulator import counting
from torch import nn
from torch.export import Dim

import graft
from graft._runtime import _delegates


def trace_large(model, example, **options):
    """The example's size decides what is large, and later calls can be quick."""
    return graft.trace(model, (example,), dynamic_shapes=({0: Dim("rows", min=0)},), **options)


def get_regions(program):
    steps = program._entry.executable.signature.steps
    return [step["delegate"] for step in steps if "delegate" in step]


def make_model(dtype):
    layers = [nn.Linear(128, 256), nn.GELU("tanh"), nn.Linear(256, 136, bias=False), nn.ReLU()]
    layers += [nn.Linear(136, 256), nn.Softmax(-1), nn.Linear(256, 8), nn.LayerNorm(8)]
    return nn.Sequential(*layers).to(dtype).requires_grad_(False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
def test_large_layers_and_their_epilogues(dtype, gpu, tmp_path):
    model = make_model(dtype)
    graph = trace_large(model, torch.empty(1 << 14, 3, 128, dtype=dtype))
    graft.compile(graph, target=gpu, fallback=False).save(tmp_path / "m.graft")
    program = graft.load(tmp_path / "m.graft", weights=model)
    assert get_regions(program) == ["cublaslt"] * 2
    assert program(on(gpu, torch.empty(0, 3, 128, dtype=dtype))).shape == (0, 3, 8)
    with counting() as counts:
        for x in torch.randn(3, 11, 3, 128).to(dtype):
            error = relative_error(program(on(gpu, x)), model(x))
            assert error < max(1e-5, 4 * torch.finfo(dtype).eps)
    if gpu == "cuda-sim":
        assert (counts.library_calls, counts.graph_launches) == (3 * 3, 2)


@pytest.mark.parametrize("bias", [False, True])
def test_training_uses_it_both_ways(bias, gpu):
    def differentiate(run, layer, x):
        y = run(x.requires_grad_())
        return y.detach(), *torch.autograd.grad(y.square().sum(), [x, layer.weight])

    model, x = nn.Linear(512, 1024, bias=bias), torch.randn(512, 512)
    expected = differentiate(model, model, x)
    model = model.cuda() if gpu == "cuda" else model
    compiled = torch.compile(model, backend="graft", options={"target": gpu})
    with counting() as counts:
        actual = differentiate(compiled, model, on(gpu, x.detach()))
    assert max(map(relative_error, actual, expected)) < 1e-5
    assert counts.library_calls == (3 if gpu == "cuda-sim" else 0)


def test_tensors_with_other_strides_stay_with_graft():
    layer = nn.Linear(512, 1024).requires_grad_(False)
    for model, x in [
        (layer, torch.empty(512, 512).T),
        (lambda x: layer(x).T.contiguous().T, torch.empty(512, 512)),
    ]:
        program = graft.compile(model, (x,), target="cuda-sim")
        assert not get_regions(program)
        assert "may not be row-major" in str(program.explain())


def test_generated_kernels_serve_without_it(monkeypatch):
    model, x = make_model(torch.float32), torch.randn(5, 128)
    graph = trace_large(model, torch.empty(1 << 14, 128))
    programs = [graft.compile(graph, target="cuda-sim", delegates=[])]
    monkeypatch.setattr(_delegates, "_find_library", lambda name: None)
    programs.append(graft.compile(graph, target="cuda-sim"))
    for program in programs:
        assert not get_regions(program)
        torch.testing.assert_close(program(x), model(x))


def test_sizes_for_which_the_library_may_offer_no_algorithm(gpu):
    model, x = nn.Linear(257, 129).requires_grad_(False), torch.randn(5, 257)
    program = graft.compile(trace_large(model, torch.empty(1 << 15, 257)), target=gpu)
    assert get_regions(program) == ["cublaslt"]
    assert relative_error(program(on(gpu, x)), model(x)) <= 1e-5


def make_small_layer():
    return nn.Sequential(nn.Linear(8, 8), nn.GELU("tanh")).requires_grad_(False), torch.randn(2, 8)


def test_tuning_places_a_layer_by_its_times(gpu):
    model, x = make_small_layer()
    program = check(model, x, target=gpu, tune=600)
    lost = re.findall(r"-> graft; not cublaslt: it took .* us, and Graft's", str(program.explain()))
    assert (get_regions(program), len(lost)) in [(["cublaslt"], 0), ([], 2)]
    assert "cublaslt" not in str(check(model, x, target=gpu, tune=0.1, delegates=[]).explain())


def alter_delegate(folder, change):
    """Return the delegate, with a statement of C applied to its table for the runtime."""
    source = f"""
        #include <dlfcn.h>
        #include "graft-c/DelegateCompiler.h"
        #define REAL(name) ((__typeof__(&name))dlsym(dlopen(LIBRARY, RTLD_NOW), #name))()
        const GraftDelegateCompiler *graftGetDelegateCompiler(void) {{
          return REAL(graftGetDelegateCompiler);
        }}
        static int refuse(void *user, int32_t device) {{ return 0; }}
        static GraftStatus fail(void *user, void *region, const GraftRegionCall *call) {{
          return GRAFT_ERROR_DELEGATE;
        }}
        const GraftDelegate *graftGetDelegate(void) {{
          static GraftDelegate table;
          table = *REAL(graftGetDelegate);
          {change};
          return &table;
        }}
    """
    include, library = Path(__file__).parents[2] / "include", folder / "altered.so"
    flags = [f"-I{include}", f'-DLIBRARY="{_delegates._find_library("cublaslt")}"', "-o", library]
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-ldl", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return graft.NativeDelegate("cublaslt", library)


@pytest.mark.parametrize(
    ("change", "warning", "reason"),
    [
        ("table.execute = fail", "could not be timed, so Graft compiles", "could not be timed"),
        ("table.available = refuse", "cannot run here, so the size", "is small enough"),
    ],
)
def test_tuning_with_a_library_that_does_not_work(change, warning, reason, tmp_path):
    delegates = [alter_delegate(tmp_path, change)]
    with pytest.warns(UserWarning, match=warning):
        program = check(*make_small_layer(), target="cuda-sim", tune=600, delegates=delegates)
    assert f"linear -> graft; not cublaslt: it {reason}" in str(program.explain())
