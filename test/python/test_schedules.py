"""Any schedule is either refused with a reason or gives the right result."""

import random
import re

import pytest
import torch
import torch.nn.functional as F
from agreement import on, relative_error
from stages import run_tool
from torch.export import Dim

import graft
from graft._compiler import _driver


def attend_in_window(query, key):
    ahead = torch.arange(100, 102)[:, None] - torch.arange(150)
    key = key.expand(query.shape[0], -1, -1, -1)
    mask = (ahead >= 0) & (ahead < 70)
    return F.scaled_dot_product_attention(query, key, key, mask, enable_gqa=True)


def multiply_signs(x, w):
    return torch._int_mm(x.sign().to(torch.int8), w.sign().to(torch.int8))


# Each gives a function and the shapes of its inputs, of which the first size may be dynamic.
KERNELS = {
    "loop": (lambda x: (x.sin() + 1, x * 2), [(5, 40)]),
    "transpose": (lambda x: x.T.contiguous() + 1, [(45, 37)]),
    "short rows": (lambda x: torch.stack([x, -x, x * x], -1), [(5, 40)]),
    "resampling": (lambda x: x[..., torch.arange(30) * 2 // 3], [(5, 20)]),
    "scatter": (
        lambda x: x.new_zeros(3, 40).index_add(0, torch.arange(x.shape[0]) % 3, x),
        [(7, 40)],
    ),
    "rows": (lambda x: (x.softmax(1), x.amax(1)), [(7, 200)]),
    "columns": (lambda x: x.sum(0), [(70, 24)]),
    "scan": (lambda x: (x.cumsum(0), x.cumsum(1)), [(9, 50)]),
    "sort": (lambda x: x.sort(1).values, [(3, 70)]),
    "matmul": (lambda x, w: (x @ w).relu(), [(37, 96), (96, 50)]),
    "linear": (F.linear, [(70, 64), (40, 64)]),
    "convolution": (lambda x, w: F.conv1d(x, w, padding=1, groups=2), [(2, 8, 19), (12, 4, 3)]),
    "depthwise": (lambda x, w: F.conv1d(x, w, padding=1, groups=8), [(2, 8, 19), (8, 1, 3)]),
    "attention": (F.scaled_dot_product_attention, [(2, 37, 24), (2, 90, 24), (2, 90, 24)]),
    "decode": (F.scaled_dot_product_attention, [(2, 2, 24), (2, 90, 24), (2, 90, 24)]),
    "window": (attend_in_window, [(2, 6, 2, 24), (2, 150, 24)]),
    "bytes": (multiply_signs, [(37, 96), (96, 50)]),
}
# What else may run the same kernel.
ALTERNATIVES = {
    "cpu": [
        "cpu_serial",
        "cpu_attention<queries = 16, keys = 32, rows = 4, width = 8>",
        "cpu_decode_attention<queries = 4, width = 8>",
        "cpu_loop<width = 8, block = 0, reduction_width = 8>",
        "cpu_matmul<rows = 3, columns = 8, width = 4, block = 2, unroll = 2, gather = false>",
    ],
    "cuda": [
        "gpu_loop<threads = 64, width = 1>",
        "gpu_integer_dots<threads = 64, team = 4, rows = 3>",
        "gpu_columns<across = 8, split = 4, width = 1>",
        "gpu_decode_attention<threads = 64, keys = 2, width = 2>",
        "gpu_decode_attention<threads = 32, keys = 1, width = 4, parts = 3>",
        "gpu_flash_attention<queries = 16, keys = 16, split_k = 1, tensor_cores = false, "
        "parts = 3>",
        "gpu_matmul<rows = 32, columns = 16, depth = 16, warp_rows = 32, warp_columns = 16, "
        "split_k = 1, stages = 3, tensor_cores = false, parts = 4>",
        "gpu_flash_attention<queries = 32, keys = 32, split_k = 2, tensor_cores = false>",
        "gpu_matmul<rows = 32, columns = 32, depth = 16, warp_rows = 32, warp_columns = 16, "
        "split_k = 1, stages = 2, tensor_cores = false>",
    ],
}


def change(rng, schedule, target):
    def vary(match):
        if rng.random() < 0.6:
            return match[0]
        if not match[0].isdigit():
            return rng.choice(["true", "false"])
        number = int(match[0])
        return str(rng.choice([number // 4, number // 2, number + 1, 2 * number, 4 * number, 16]))

    if rng.random() < 0.4:
        schedule = "#schedule." + rng.choice(ALTERNATIVES[target.removesuffix("-sim")])
    return re.sub(r"\d+|true|false", vary, schedule)


def edit(rng, scheduled, target):
    """Return the IR with other schedules that the compiler accepts."""
    # Edits of all the small kernels around a key range would seldom be legal at once.
    kinds = r"\w+_attention" if "_attention<" in scheduled else r"\w+"
    for _ in range(200):
        edited = re.sub(
            rf"#schedule\.{kinds}(<.*?>)?", lambda match: change(rng, match[0], target), scheduled
        )
        try:
            run_tool("graft-opt", edited, f"--graft-emit-{'cpu' if target == 'cpu' else 'gpu'}")
        except RuntimeError as error:
            assert re.match(r"status 1: .*error: .*(must|schedule|at most)", str(error))
        else:
            if edited != scheduled:
                return edited
    raise AssertionError("no edit was legal")


@pytest.mark.parametrize("name", KERNELS)
def test_edited_schedules(target, monkeypatch, name):
    rng = random.Random(name)
    # The simulator has the shared memory of this one.
    arch = "sm_86" if target == "cuda-sim" else None

    def compile_edited(ir, options):
        flags = f"--graft-form-kernels=target={target} arch={arch or options.arch or ''}"
        scheduled = run_tool("graft-opt", ir, "--graft-prepare", flags, "--graft-choose-schedules")
        return run_tool("graft-compile", edit(rng, scheduled.decode(), target), "-o", "-")

    monkeypatch.setattr(_driver, "compile_ir", compile_edited)
    function, shapes = KERNELS[name]
    for dtype, dynamic in (torch.float32, False), (torch.float32, True), (torch.bfloat16, False):
        inputs = tuple(torch.randn(shape).to(dtype) for shape in shapes)
        sizes = ({0: Dim.AUTO}, *[None] * (len(inputs) - 1)) if dynamic else None
        program = graft.compile(
            lambda *xs: function(*xs), inputs, dynamic_shapes=sizes, target=target
        )
        actual, expected = program(*on(target, inputs)), function(*(x.double() for x in inputs))
        for pair in zip(*map(torch.utils._pytree.tree_leaves, (actual, expected)), strict=True):
            assert relative_error(*pair) < 2 * torch.finfo(dtype).eps + 1e-6
