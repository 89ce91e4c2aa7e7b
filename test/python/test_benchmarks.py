"""The benchmarks take only peers that are at their best."""

import runpy
from pathlib import Path

import pytest


def test_a_llama_cpp_without_the_processors_vectors_is_refused():
    check = runpy.run_path(Path(__file__).parents[2] / "benchmarks/llama.py")["check_extensions"]
    narrow = "CPU : SSE3 = 1 | AVX2 = 1 | FMA = 1 | AVX512 = 0 | OPENMP = 1 |"
    check(narrow, ["sse", "avx2", "fma"])
    with pytest.raises(SystemExit, match="without AVX512, so"):
        check(narrow, ["avx2", "fma", "avx512f"])
    with pytest.raises(SystemExit, match="without AVX2, FMA, so"):
        check("CPU : LLAMAFILE = 1 | OPENMP = 1 |", ["avx2", "fma"])
