"""Measures what a reference model costs to compile and to hold."""

import gc
import multiprocessing
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
import safetensors.torch
import torch

import graft
from graft._support import _native_files


def time_compiler(graph, artifact):
    """Return the least seconds of a few from imported IR to an artifact, with no cache."""
    command = [_native_files.find("bin/graft-compile"), "--fallback=false", "-o", artifact]
    times, text = [], str(graph).encode()
    for _ in range(2):
        start = time.perf_counter()
        subprocess.run(command, input=text, env=os.environ | {"GRAFT_CACHE_MB": "0"}, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def measure_growth(folder):
    """Return the bytes by which loading a program, and calling it, grow this process."""
    import transformers.modeling_outputs  # noqa: F401

    args, kwargs = torch.load(folder / "inputs.pt")
    before = psutil.Process().memory_info().rss
    program = graft.load(folder / "model.graft", weights=folder / "model.safetensors")
    for _ in range(3):
        program(*args, **kwargs)
    gc.collect()
    return psutil.Process().memory_info().rss - before


@torch.no_grad()
def measure(case):
    model, args, kwargs = case.build()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seconds = time_compiler(graft.trace(model, args, kwargs), folder / "model.graft")
        safetensors.torch.save_model(model, folder / "model.safetensors")
        torch.save((args, kwargs), folder / "inputs.pt")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            growth = pool.submit(measure_growth, folder).result()
    state = sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))
    return {"compile_s": seconds, "state_mb": state / 1e6, "resident_mb": growth / 1e6}


def measure_scaling():
    """Return the seconds to compile a decoder, by its number of layers."""
    import transformers

    seconds = {}
    for layers in 10, 100:
        sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4}
        config = transformers.LlamaConfig(num_hidden_layers=layers, use_cache=False, **sizes)
        model = transformers.LlamaModel(config).eval()
        graph = graft.trace(model, (torch.zeros(1, 16, dtype=torch.long),))
        seconds[f"{layers} layers"] = time_compiler(graph, os.devnull)
    return seconds
