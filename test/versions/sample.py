"""The models whose files are frozen beside this one. Run it to add those of a new version."""

import re
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import torch
import transformers
from torch import nn
from torch.export import Dim

import graft
from graft._support import _syntax


class Sample(nn.Module):
    """Uses each kind of origin, step and attribute that an imported program can have."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(7, 4)
        self.layers = nn.ModuleDict({"a b": nn.Linear(4, 4)})
        self.head = nn.Linear(4, 7, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("total", torch.zeros(4))
        self.register_buffer("scale", torch.tensor([1.0, 2, 3, 4]), persistent=False)

    def forward(self, batch, mode="plain"):
        x = self.layers["a b"](self.embed(batch["ids"])) * self.scale
        assert (batch["ids"] != 6).all(), "six is reserved"
        if batch["ids"].sum() > 5:
            x = torch.nn.functional.gelu(x)
        self.total.add_(x.sum(0))
        _, x = torch.while_loop(
            lambda n, x: n < 2, lambda n, x: (n + 1, x.tanh()), (torch.tensor(0), x)
        )
        return {"logits": self.head(x), "view": batch["ids"][1:], "mode": mode}

    def special(self, x):
        return torch.lgamma(x) + self.total


def make_layers():
    """Return a layer to quantize, one to delegate and one to pack."""
    return nn.Sequential(nn.Linear(8, 128), nn.Linear(128, 256), nn.GELU("tanh"), nn.Linear(256, 8))


class Scaled(nn.Module):
    """Has what version 2 added: an 8-bit float, and a tensor with another key."""

    def __init__(self):
        super().__init__()
        self.LayerNorm = nn.LayerNorm(4)
        self.register_buffer("scale", torch.tensor([0.5, 1, 2, 4]).to(torch.float8_e4m3fn))

    def forward(self, x):
        return self.LayerNorm(x) * self.scale.float()


class Cached(nn.Module):
    """Has a weight that is quantized and packed, and buffers that are filled with one value."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 32).requires_grad_(False)
        # Multiples of each row's scale, which int8 holds exactly.
        self.layer.weight.copy_(torch.arange(256).view(32, 8) * 37 % 255 - 127)[:, 0] = 127
        self.layer.bias.copy_(torch.arange(32))
        self.register_buffer("cache", torch.zeros(1024, 32), persistent=False)
        self.register_buffer("scale", torch.full((32,), 0.5), persistent=False)

    def forward(self, x):
        return self.cache[: len(x)].add_(self.layer(x) * self.scale).clone()


def write_saved(folder):
    model = Cached()
    graphs = {"many": graft.trace(model, (torch.ones(4, 8),))}
    graphs["few"] = graft.trace(model, (torch.ones(2, 8),))
    program = graft.compile(graphs, arch="x86-64-v3", quantize={"**": "int8"})
    folder.mkdir()
    program.save(folder / "cached.graft")
    program.save_weights(folder / "cached.safetensors")


def deep(x, weight):
    """Its launches overlap. Blocks share the sums of the first, and the others are a chain."""
    return (x @ weight).cumsum(0).cumsum(1)


def write_deep(path):
    inputs = torch.ones(8, 4096), torch.ones(4096, 8)
    graft.compile(deep, inputs, target="cuda-sim", arch="sm_90").save(path)


def make_decoder():
    config = transformers.GPT2Config(
        vocab_size=31, n_embd=8, n_layer=1, n_head=2, bos_token_id=None, eos_token_id=None
    )
    model = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    for weight in model.parameters():
        steps = torch.arange(weight.numel()) ** 2 % 23 - 11
        weight.copy_(steps.view(weight.shape) / 16)
    return model


def write_generator(folder):
    generator = graft.Generator.from_pretrained(make_decoder(), max_length=16, arch="x86-64-v3")
    generator.save_pretrained(folder)


def write_layers(folder):
    # So many rows make the layer large enough for cuBLASLt.
    graph = graft.trace(make_layers(), (torch.ones(1 << 16, 8),), dynamic_shapes=({0: Dim("n")},))
    for target, arch, name in ("cpu", "x86-64-v3", "onednn"), ("cuda-sim", None, "cublaslt"):
        delegates = [graft.NativeDelegate(name, modules="[1:3]")]
        options = {"target": target, "arch": arch, "quantize": {"0": "int8"}}
        graft.compile(graph, delegates=delegates, **options).save(folder / f"{name}.graft")


def write_sample(folder):
    model, example = Sample(), ({"ids": torch.tensor([1, 2, 3])}, "plain")
    shapes = ({"ids": {0: Dim("length", min=3, max=64)}}, None)
    graphs = {
        "forward": graft.trace(model, example, dynamic_shapes=shapes),
        "special": graft.trace(model.special, (torch.ones(4),)),
    }
    safetensors.torch.save_model(model, folder / "weights.safetensors")
    graft.compile(graphs, arch="x86-64-v3").save(folder / "cpu.graft")
    graft.compile(graphs, target="cuda", arch="sm_80", delegates=[]).save(folder / "cuda.graft")
    (folder / "imported.mlir").write_text(str(graphs["forward"]))
    tool = Path(sys.executable).with_name("graft-opt")
    words = ["--emit-bytecode", "-o", folder / "imported.mlirbc"]
    subprocess.run([tool, *words], input=str(graphs["forward"]), text=True, check=True)


if __name__ == "__main__":
    # Source lines are stored, and should not say where this checkout lies.
    quote = _syntax.string
    _syntax.string = lambda text: quote(re.sub(r"^/.*/(?=\w+\.py$)", "", text))
    Path(sys.argv[1]).mkdir()
    write_sample(Path(sys.argv[1]))
    write_layers(Path(sys.argv[1]))
    write_saved(Path(sys.argv[1], "saved"))
    write_generator(Path(sys.argv[1], "generator"))
    write_deep(Path(sys.argv[1], "deep.graft"))
    scaled = graft.compile(Scaled(), (torch.ones(4),), arch="x86-64-v3")
    scaled.save(Path(sys.argv[1], "scaled.graft"))
