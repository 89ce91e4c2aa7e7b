"""Delegates that own a cache which entry points share: the example's, and one in Python."""

import copy
import ctypes
import mmap
import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from delegation import Recording, get_owned, get_places
from safetensors.torch import save_file

import graft
from graft import GraftError
from graft._support import _native_files

EXAMPLE = Path(__file__).parents[2] / "examples/attention_delegate/decode.py"
SLOTS = 4096
STEPS = [("prefill", 0, 7), ("decode", 7, 8), ("prefill", 8, 11), ("decode", 11, 12)]


@pytest.fixture(autouse=True)
def _find_test_delegates(monkeypatch):
    monkeypatch.setenv("GRAFT_DELEGATE_PATH", str(_native_files.find("test/delegates")))


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


@pytest.fixture(scope="module")
def traced(example):
    torch.manual_seed(0)
    block = example.Block(SLOTS).requires_grad_(False)
    return block, example.trace_entries(block)


@pytest.fixture
def block(traced):
    return copy.deepcopy(traced[0])


@pytest.fixture
def program(traced, _find_test_delegates):
    delegate = graft.NativeDelegate("attention", modules="attention")
    return graft.compile(traced[1], target="cpu", fallback=False, delegates=[delegate])


def make_arguments(begin, end):
    return torch.randn(1, end - begin, 32), torch.arange(begin, end)


def follow(program, block, steps=STEPS):
    for entry, begin, end in steps:
        arguments = make_arguments(begin, end)
        torch.testing.assert_close(program[entry](*arguments), block(*arguments))
    torch.testing.assert_close(program.state_dict(), block.state_dict())


def check_state(program, block):
    fresh = copy.deepcopy(block)
    follow(program, block)
    twin, twin_block, saved = program.clone(), copy.deepcopy(block), program.state_dict()
    saved_block = copy.deepcopy(block)
    for _ in range(2):
        follow(twin, twin_block, [("decode", 12, 13), ("prefill", 2, 4)])
        follow(program, block, [("decode", 12, 13)])
    program.reset()
    follow(program, fresh, [("decode", 5, 6)])
    program.load_weights(saved)
    follow(program, saved_block, [("decode", 12, 13), ("prefill", 13, 15)])


def test_the_example_takes_the_whole_block_with_its_cache(program, block):
    for entry in program:
        report = program[entry].explain()
        (region,) = report.placement["regions"]
        assert region["bytes_owned"] == sum(x.nbytes for x in block.attention.state_dict().values())
        assert set(get_places(program[entry])["graft"]) == {"layer_norm", "add"}
        assert not any(each.constant for each in report.inputs if each.written)
    check_state(program, block)


def test_a_filled_cache_is_saved_and_pickled(program, block, tmp_path):
    follow(program, block)
    program.save(tmp_path / "block.graft")
    program.save_weights(tmp_path / "block.safetensors")
    loaded = graft.load(tmp_path / "block.graft", weights=tmp_path / "block.safetensors")
    for other in loaded, pickle.loads(pickle.dumps(program)):
        follow(other, copy.deepcopy(block), [("decode", 12, 13)])


def test_graft_reads_and_writes_the_cache_in_another_entry_point(example):
    class Fading(example.Block):
        def fade(self):
            return self.attention.keys.mul_(0.5)[:, :, :16].sum(2)

    block = Fading().requires_grad_(False)
    entries = example.trace_entries(block) | {"fade": graft.trace(block.fade)}
    program = graft.compile(entries, target="cpu", delegates=["attention"])
    assert program["decode"].explain().placement["denied"] == []
    for _ in range(2):
        follow(program, block, STEPS[:2])
        torch.testing.assert_close(program["fade"](), block.fade())
        follow(program, block, STEPS[2:])


def count_touched_pages(tensor):
    """A page of a fresh mapping becomes resident once it is read or written."""
    pages = (ctypes.c_ubyte * (tensor.nbytes // mmap.PAGESIZE))()
    address, size = ctypes.c_void_p(tensor.data_ptr()), ctypes.c_size_t(tensor.nbytes)
    assert ctypes.CDLL(None).mincore(address, size, pages) == 0
    return sum(page & 1 for page in pages)


def test_no_call_copies_the_cache(program, example):
    caches = [program._state.tensors[f"model.attention.{name}"] for name in ("keys", "values")]
    for entry, begin, end in STEPS:
        program[entry](*make_arguments(begin, end))
    # Each head's filled slots lie in its first page. A copy reads or writes all pages.
    assert [count_touched_pages(each) for each in caches] == [example.HEADS] * 2
    caches[0].clone()
    assert count_touched_pages(caches[0]) == caches[0].nbytes // mmap.PAGESIZE


def test_graft_run_prefills_and_decodes(program, block, runner, tmp_path):
    program.save(tmp_path / "block.graft")
    save_file(block.state_dict(), tmp_path / "block.safetensors")
    words, expected = [tmp_path / "block.graft", "--weights", tmp_path / "block.safetensors"], {}
    for number, (entry, begin, end) in enumerate(STEPS):
        arguments = make_arguments(begin, end)
        expected[f"call{number}.result0" if number else "result0"] = block(*arguments)
        words += ["--then" if number else "--entry", entry]
        for position, argument in enumerate(arguments):
            np.save(tmp_path / f"{number}-{position}.npy", argument)
            words += ["--input", tmp_path / f"{number}-{position}.npy"]
    torch.testing.assert_close(runner.run(*words), expected)


def test_the_delegate_says_what_went_wrong(program, block):
    with pytest.raises(GraftError, match=f"position {SLOTS} is outside a cache of {SLOTS}"):
        program["prefill"](*make_arguments(SLOTS - 1, SLOTS + 1))
    follow(program, block)


def test_the_example_also_runs_on_a_cache_that_the_host_keeps(example):
    class Peeking(example.Block):
        def forward(self, x, positions):
            before = self.attention.keys.sum()
            return super().forward(x, positions) + before

    block = Peeking(8).requires_grad_(False)
    delegate = graft.NativeDelegate("attention", modules="attention")
    program = graft.compile(block, make_arguments(0, 2), target="cpu", delegates=[delegate])
    follow(program, block, [("forward", 0, 2), ("forward", 2, 4)])
    report = program.explain()
    assert "attention cannot own model.attention.keys: it is not the only user" in str(report)
    assert "it is not the only user" in report.to_html()


@pytest.mark.parametrize("target", ["cpu", "cuda-sim"])
def test_a_python_delegate_owns_a_shared_cache(traced, block, target):
    delegate = Recording("", modules="attention", handles_mutation=True)
    program = graft.compile(traced[1], target=target, fallback=False, delegates=[delegate])
    assert len({get_owned(x)["model.attention.keys"].data_ptr() for x in delegate.regions}) == 1
    assert len(delegate.regions) == 2
    assert program.explain().fallbacks == ()
    check_state(program, block)


@torch.library.custom_op("probe::shift", mutates_args=())
def shift(x: torch.Tensor, by: int, fails: str) -> torch.Tensor:
    return x + by


@shift.register_fake
def _(x, by, fails):
    return torch.empty_like(x)


def test_a_native_delegate_takes_a_custom_operator():
    def compile_shift(fails):
        return graft.compile(
            lambda x: shift(x, 2**53 + x.shape[0], fails),
            (torch.arange(3),),
            dynamic_shapes=({0: torch.export.Dim("count", max=100)},),
            target="cpu",
            delegates=["probe"],
        )

    program = compile_shift("nothing")
    assert program.explain().fallbacks == ()
    assert program(torch.arange(5)).tolist() == [2**53 + 5 + at for at in range(5)]
    with pytest.warns(UserWarning, match="failed to prepare a region: init was told to fail"):
        (fallback,) = compile_shift("init").explain().fallbacks
    assert fallback.operator == "probe.shift.default"
