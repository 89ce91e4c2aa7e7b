"""The benchmarks take only peers that are at their best."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


def test_a_llama_cpp_is_built_once_for_each_processor(load, monkeypatch, tmp_path):
    module, builds = load("llama_build"), []

    def build(scratch):
        builds.append(scratch / "bin")
        builds[-1].mkdir()
        (builds[-1] / "libllama.so").touch()
        return builds[-1]

    monkeypatch.setattr(module, "_build", build)
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("LLAMA_LIB", raising=False)
    first = module.find_library()
    assert first.is_file() and module.find_library() == first and len(builds) == 1
    monkeypatch.setattr(module, "read_processor_flags", lambda: ["other"])
    assert module.find_library() != first
    monkeypatch.setenv("LLAMA_LIB", str(first))
    assert module.find_library() == first
    monkeypatch.setenv("LLAMA_LIB", str(tmp_path))
    with pytest.raises(SystemExit, match="which is no file"):
        module.find_library()


def test_a_llama_cpp_without_the_processors_vectors_is_refused(load):
    check = load("llama").check_extensions
    narrow = "CPU : SSE3 = 1 | AVX2 = 1 | FMA = 1 | AVX512 = 0 | OPENMP = 1 |"
    check(narrow, ["sse", "avx2", "fma"])
    with pytest.raises(SystemExit, match="without AVX512, so"):
        check(narrow, ["avx2", "fma", "avx512f"])
    with pytest.raises(SystemExit, match="without AVX2, FMA, so"):
        check("CPU : LLAMAFILE = 1 | OPENMP = 1 |", ["avx2", "fma"])
