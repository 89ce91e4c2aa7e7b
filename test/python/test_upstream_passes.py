"""Upstream's clean-up passes may run after any of Graft's, and change no result."""

import copy
import random
import re

import pytest
import torch
import torch.nn.functional as F
import uncompiled
from agreement import assert_agrees
from stages import get_pipeline, run_tool
from torch import nn
from torch.export import Dim

import graft
from graft._compiler import _driver

CLEAN_UPS = ["canonicalize", "cse", "sccp", "remove-dead-values"]


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm, self.mix = nn.Embedding(11, 16), nn.LayerNorm(16), nn.Linear(16, 16)
        self.register_buffer("cache", torch.zeros(1, 9, 16))
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, ids):
        x = self.mix(self.norm(self.embed(ids)))[None]
        self.cache.index_copy_(1, torch.arange(ids.shape[0]), x)
        self.steps += 1
        return F.scaled_dot_product_attention(x, self.cache, self.cache) * 1 + self.steps * 0


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense, self.depthwise = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3, padding=1, groups=8)

    def forward(self, x):
        y = F.max_pool2d(self.depthwise(self.dense(x).relu()), 2).flatten(1)
        return y.mean(1), y.var(1), y.cumsum(1), y.sort().values, torch.full_like(y, 2).sum(0)


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        y = torch.cond(x.sum() > 0, lambda x: x.exp().sum(0), lambda x: x.amax(0), (x,))
        _, a, b = torch.while_loop(
            lambda i, a, b: i < 3,
            lambda i, a, b: (i + 1, a + b, a - b),
            (torch.tensor(0), y, y * 2),
        )
        self.total += a
        return b, torch.ones(4)


class Regions(nn.Module):
    """PyTorch runs the exponentials, and finds a size that nothing else uses."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.rand(4))

    def forward(self, x):
        y = uncompiled.exp(self.scale) * uncompiled.exp(x)
        return y + torch.ones_like(uncompiled.positives(x)).sum()


MODELS = {
    Decoder: lambda rows: torch.randint(11, (rows,)),
    Vision: lambda rows: torch.randn(rows, 3, 8, 8),
    Flow: lambda rows: torch.randn(rows, 4),
    Regions: lambda rows: torch.randn(rows, 4),
}


def split(pipeline):
    """Return each pass of a pipeline, inside the names of the ops that it is nested in."""
    passes, nests = [], []
    for name, opens, closes in re.findall(r"([\w.-]+(?:{[^}]*})?)(\(?)|(\))", pipeline):
        if opens:
            nests.append(name)
        elif closes:
            nests.pop()
        else:
            passes.append("".join(f"{each}(" for each in nests[1:]) + name + ")" * (len(nests) - 1))
    return passes


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", MODELS)
def test_clean_ups_after_every_pass(target, monkeypatch, kind, seed):
    rng = random.Random(seed)

    def compile_with_clean_ups(ir, options):
        passes = []
        for each in split(get_pipeline(options)):
            passes += [*rng.sample(CLEAN_UPS, rng.randint(1, 4) if seed else 4), each]
        pipeline = f"--pass-pipeline=builtin.module({','.join(passes + CLEAN_UPS)})"
        return run_tool("graft-compile", run_tool("graft-opt", ir, pipeline).decode(), "-o", "-")

    monkeypatch.setattr(_driver, "compile_ir", compile_with_clean_ups)
    model, make = kind().double(), MODELS[kind]

    def draw(rows):
        x = make(rows)
        return x.double() if x.is_floating_point() else x

    shapes = ({0: Dim("rows", min=2, max=8)},) if seed else None
    program = graft.compile(copy.deepcopy(model), (draw(5),), dynamic_shapes=shapes, target=target)
    for rows in (5, 3, 6) if seed else (5, 5, 5):
        assert_agrees(program, model, draw(rows))
