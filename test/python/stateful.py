"""A small model with a cache, compiled once for the tests that share it."""

import functools

import torch
from agreement import on
from torch import nn

import graft

IDS = torch.tensor([3, 1, 4])


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(32, 16)
        self.mix = nn.Linear(16, 64)
        self.head = nn.Linear(64, 32)
        self.register_buffer("cache", torch.zeros(4099, 64), persistent=False)
        self.register_buffer("offset", torch.arange(64.0) / 64)

    def forward(self, ids, positions):
        self.cache[positions] += self.mix(self.embed(ids))
        self.offset.mul_(0.5).add_(self.cache[:8].sum(0))
        return self.head(self.cache[positions] + self.offset)


@functools.cache
def _compile(target, quantized):
    model = make_decoder()
    length = {0: torch.export.Dim("length", min=2, max=8)}
    graphs = {
        "prompt": graft.trace(model, (IDS, torch.arange(3)), dynamic_shapes=(length, length)),
        "step": graft.trace(model, (IDS[:1], torch.arange(1))),
    }
    options = {"quantize": {"head": "int8"}} if quantized else {}
    return graft.compile(graphs, target=target, fallback=False, **options)


def make_decoder():
    """Return the model that `compile_decoder` compiles."""
    with torch.random.fork_rng():
        torch.manual_seed(1)
        return Decoder().requires_grad_(False)


def compile_decoder(target, *, quantized=False):
    """Return a program that has not been called."""
    return _compile(target, quantized).clone()


def decode(runnable, ids=IDS):
    """Return the results of a prompt and two steps, from a program or from the model."""
    is_program = isinstance(runnable, graft.Program)
    target = runnable.explain().target if is_program else "cpu"
    prompt, step = (runnable["prompt"], runnable["step"]) if is_program else (runnable, runnable)
    results = [prompt(*on(target, (ids, torch.arange(len(ids)))))]
    results += [step(*on(target, (ids[:1], torch.tensor([at])))) for at in (len(ids), 4098)]
    return [each.cpu() for each in results]
