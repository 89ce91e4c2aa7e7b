"""Runs linalg on tensors in IREE and in Graft."""

import functools
import re
import shutil
import subprocess

import iree.compiler
import iree.runtime
import numpy as np
import torch
from iree.compiler import ir
from stages import run_tool
from torch.utils._pytree import tree_leaves

import graft

UPSTREAM = {"builtin", "func", "linalg", "tensor", "arith", "math", "scf"}
# The last three only save time: `mlir-opt` verifies the text.
IREE_FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
    "--mlir-disable-threading",
    "--verify=false",
]


def get_dialects(text):
    """Return the dialects of the ops, once MLIR's own tool has taken the text."""
    tool = shutil.which("mlir-opt-22") or "mlir-opt"
    generic = subprocess.check_output([tool, "--mlir-print-op-generic"], input=text, text=True)
    return {part.partition(".")[0] for part in re.findall(r'"([\w.]+)"\(', generic)}


@functools.cache
def compile_in_iree(text):
    return iree.compiler.compile_str(text, extra_args=IREE_FLAGS)


class Exported:
    """An exported function in IREE, which feeds what a call writes to the next."""

    def __init__(self, text, model):
        self.module = iree.runtime.load_vm_flatbuffer(compile_in_iree(text), driver="local-sync")
        held = dict(model.named_parameters()) | dict(model.named_buffers())
        self.state, self.paths, self.writes = {}, [], []
        with ir.Context():
            module = ir.Module.parse(text)
            *globals_, function = module.body
            for each in function.attributes["arg_attrs"]:
                self.paths.append(each["source.paths"][0].value)
                if "source.keys" in each:
                    self.state[self.paths[-1]] = _find(held, each)
            for each in globals_:
                setter = f"global${each.attributes['sym_name'].value}$set"
                self.module[setter](_find(held, each.attributes))
            if "res_attrs" in function.attributes:
                self.writes = [
                    each["source.writes"].value if "source.writes" in each else None
                    for each in function.attributes["res_attrs"]
                ]

    def __call__(self, *args, **kwargs):
        given = iter(tree_leaves((args, kwargs)))
        inputs = [self.state[x] if x in self.state else next(given).numpy() for x in self.paths]
        results = [np.array(x.to_host()) for x in tree_leaves(self.module.forward(*inputs))]
        writes = self.writes or [None] * len(results)
        self.state |= {path: x for path, x in zip(writes, results, strict=True) if path}
        return [torch.from_numpy(x) for path, x in zip(writes, results, strict=True) if not path]


def _find(held, attributes):
    key = next(each.value for each in attributes["source.keys"] if each.value in held)
    return held[key].detach().numpy().copy()


def compile_in_graft(text, folder, weights=None, target="cpu"):
    file = folder / "imported.graft"
    run_tool("graft-compile", text, f"--target={target}", "--fallback=false", f"-o={file}")
    return graft.load(file, weights=weights)
