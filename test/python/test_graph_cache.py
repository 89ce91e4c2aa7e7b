"""The disk cache of what `torch.compile` does after dynamo."""

import copy
import os
import subprocess
import sys

import pytest
import torch
import transformers as hf
from torch import nn
from torch._dynamo.utils import counters
from torch.nn import functional

import graft
from graft._compiler import _compilation
from graft._support import _cache
from graft._support._errors import PrepareError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, _no_cache):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    return tmp_path / "graphs"


def restart(model, dynamic=None, **options):
    """Compile as a new process would."""
    torch.compiler.reset()
    counters.clear()
    return torch.compile(model, backend="graft", dynamic=dynamic, options=options)


def count_traces():
    return counters["aot_autograd"]["total"]


def hits(model, *args, **options):
    """Check results and writes against eager's, and tell whether AOTAutograd was spared."""
    twins = copy.deepcopy(args)
    torch.testing.assert_close((restart(model, **options)(*args), args), (model(*twins), twins))
    assert counters["stats"]["unique_graphs"]
    return not count_traces()


def define(expression, file="model.py"):
    return eval(compile(f"lambda x: {expression}", file, "eval"))


def test_another_process_hits():
    code = (
        "import torch; from torch._dynamo.utils import counters\n"
        "model = torch.nn.Linear(4, 3).requires_grad_(False)\n"
        "compiled, x = torch.compile(model, backend='graft'), torch.randn(5, 4)\n"
        "torch._dynamo.mark_dynamic(x, 0)\n"
        "torch.testing.assert_close(compiled(x), model(x))\n"
        "print(counters['aot_autograd']['total'])"
    )
    seeds = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    traces = [int(subprocess.check_output([sys.executable, "-c", code], env=x)) for x in seeds]
    assert traces == [1, 0]


def test_generate_gives_eagers_tokens_from_the_cache():
    sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "vocab_size": 64, "initializer_range": 1.0}
    config = hf.GPT2Config(**sizes, bos_token_id=0, eos_token_id=None)
    for is_cold in True, False:
        model, ids = hf.GPT2LMHeadModel(config).eval(), torch.randint(64, (1, 4))
        expected = model.generate(ids, max_new_tokens=6, do_sample=False)
        model.forward = restart(model.forward)
        assert torch.equal(model.generate(ids, max_new_tokens=6, do_sample=False), expected)
        assert count_traces() == is_cold * counters["stats"]["unique_graphs"]
        assert counters["stats"]["unique_graphs"] > 1


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.randn(2))

    def forward(self, x):
        self.total.add_(x[0] * torch.tensor([2.0, 3.0]))
        return x[1], self.total.mode()[0]


@pytest.mark.parametrize("freeze", [False, True])
def test_a_hit_writes_aliases_and_reports(freeze):
    for traces in 1, 0:
        model, x = Total(), torch.randn(2, 2)
        twin, version = copy.deepcopy(model), model.total._version
        with graft.record() as reports:
            results = restart(model, freeze=freeze)(x)
        torch.testing.assert_close((results, model.total), (twin(x), twin.total))
        assert results[0]._base is x and model.total._version > version
        assert [each.operator for each in reports[0].fallbacks] == ["aten.mode.default"]
        assert count_traces() == traces


def test_other_code_misses():
    x = torch.arange(4)
    assert not hits(define("x + 1"), x)
    for other in "x + 2", "x + 1.0", "x - 1", "(\n x + 1)":
        assert not hits(define(other), x)
    assert not hits(define("x + 1", "other.py"), x)
    assert hits(define("x + 1"), x + 5)


def test_other_inputs_and_options_miss():
    model, x = define("x + x"), torch.randn(2, 3)
    assert not hits(model, x)
    for other in torch.randn(2, 4), x.double(), torch.randn(3, 2).t(), torch.randn(3, 3)[1:]:
        assert not hits(model, other)
    assert not hits(model, x, dynamic=True)
    assert not hits(model, x, fallback=False)
    assert hits(model, x)


def test_other_settings_miss():
    model, x = define("(x @ x) * torch.ones(2)"), torch.eye(2)
    assert not hits(model, x)
    for setting in (
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH),
        lambda: torch._functorch.config.patch(view_replay_for_aliased_outputs=False),
        lambda: torch.compiler.config.patch(cache_key_tag="other"),
    ):
        with setting():
            assert not hits(model, x)
    assert hits(model, x)


def add_then_scale(x, y):
    x.add_(1)
    return y * 2


def test_arguments_that_overlap_miss():
    assert not hits(add_then_scale, torch.ones(4), torch.ones(4))
    for _ in range(2):
        base = torch.ones(4)
        assert restart(add_then_scale)(base[:], base[:]).tolist() == [4] * 4
        assert count_traces()
    compiled = restart(add_then_scale)
    assert compiled(torch.ones(4), torch.ones(4)).tolist() == [2] * 4
    assert not count_traces()
    assert compiled(base[:], base[:]).tolist() == [6] * 4


def test_a_guard_that_tracing_adds_is_restored(monkeypatch):
    """Here a decomposition branches on a size, which dynamo does not see."""
    table = torch._decomp.core_aten_decompositions
    branching = {torch.ops.aten.sinc.default: lambda x: x + 1 if x.shape[0] % 2 else x + 2}
    monkeypatch.setattr(torch._decomp, "core_aten_decompositions", lambda: {**table(), **branching})

    def run(*sizes):
        compiled = restart(define("torch.sinc(x)"), dynamic=True)
        assert [compiled(torch.zeros(n))[0] for n in sizes] == [2 - n % 2 for n in sizes]
        return count_traces()

    assert [run(4), run(6, 5), run(7, 4, 9), run(100)] == [1, 1, 0, 1]


def test_what_has_no_safe_key_is_not_cached(folder):
    class Nothing(graft.Delegate):
        def claim(self, node):
            return "it takes nothing"

    @torch.compiler.allow_in_graph
    def hidden(x):
        return x + 1

    x = torch.ones(2)
    assert not hits(lambda x: hidden(x), x)
    assert not hits(lambda x: x + 1, x, delegates=[Nothing])
    assert not hits(lambda x, scale: x * scale, x, 0.5, dynamic=True)
    assert not hits(lambda x: torch.as_strided_(x, (2, 2), (1, 2)) + 1, torch.randn(2, 2))
    assert not hits(functional.relu, torch.ones(2, requires_grad=True))
    assert not list(folder.iterdir())


def test_a_damaged_entry_is_made_again(folder):
    model, x = define("x + 1"), torch.ones(2)
    assert not hits(model, x)
    (path,) = folder.iterdir()
    for damage in lambda x: b"", lambda x: x[:-9], lambda x: x.replace(b"aten.add", b"aten.sub"):
        path.write_bytes(damage(path.read_bytes()))
        assert not hits(model, x)
    assert hits(model, x)


@torch.no_grad()
def test_a_delegate_that_fails_after_a_hit_is_replaced(monkeypatch):
    model, x, options = nn.Linear(4, 3), torch.ones(2, 4), {"freeze": True, "delegates": ["onednn"]}
    assert not hits(model, x, **options)
    prepare = _compilation.Compilation.prepare

    def refuse(instantiate, executable):
        for number, step in enumerate(executable.signature.steps):
            if step.get("delegate") == "onednn":
                raise PrepareError("no room", "forward", number)
        return instantiate(executable)

    monkeypatch.setattr(
        _compilation.Compilation, "prepare", lambda self, f: prepare(self, lambda x: refuse(f, x))
    )
    with pytest.warns(UserWarning, match="no room; Graft compiles the region instead"):
        assert hits(model, x, **options)


def test_the_folder_is_private_and_bounded(folder, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE_MB", "1")
    old, new = (_cache.Entry(_cache.find_folder("graphs"), key) for key in ("old", "new"))
    old.write(bytes(600_000))
    os.utime(next(folder.iterdir()), (1, 1))
    new.write(bytes(600_000))
    assert (old.read(), new.read()) == (None, bytes(600_000))
    folder.chmod(0o777)
    assert _cache.find_folder("graphs") is None
    monkeypatch.setenv("GRAFT_CACHE_MB", "0")
    assert _cache.find_folder("other") is None
