"""Clones of a saved language model add only their own state and scratch memory."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import torch

import graft


def get_resident_bytes():
    """Count what the process has allocated, and not the pages of libraries that it has run."""
    return 1024 * int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def continue_from(program, token):
    tokens = [token]
    for slot in range(8):
        best, _ = program["decode"](torch.tensor([tokens[-1:]]), torch.tensor(slot))
        tokens.append(int(best))
    return tokens


def run_clones(folder):
    """Return the tokens of one program and of four clones, and the bytes that the clones add."""
    program = graft.load(folder / "model.graft", weights=folder / "weights.safetensors")
    starts, expected = range(500, 504), []
    for token in starts:
        expected.append(continue_from(program, token))
        program.reset()
    before = get_resident_bytes()
    clones = [program.clone() for _ in starts]
    with ThreadPoolExecutor(len(clones)) as pool:
        actual = list(pool.map(continue_from, clones, starts))
    return expected, actual, get_resident_bytes() - before


def test_four_clones_in_four_threads(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    generator = graft.Generator.from_pretrained(name, quantize={"**": "int8"}, fallback=False)
    generator.save_pretrained(tmp_path)
    # This process is still freeing what it traced with.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        expected, actual, added = fresh.submit(run_clones, tmp_path).result()
    weights = (tmp_path / "weights.safetensors").stat().st_size
    print(f"four clones add {added / 1e6:.1f} MB to weights of {weights / 1e6:.0f} MB")
    assert actual == expected and added < 0.1 * weights
