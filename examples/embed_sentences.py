"""Embeds sentences with all-MiniLM-L6-v2, compiled whole, and compares with eager PyTorch.

Usage: embed_sentences.py [--out FOLDER]
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import huggingface_hub
import torch
import transformers
from torch import nn
from torch.export import Dim

import graft

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A compiler turns a model into fast machine code.",
    "Neural networks can be compiled to efficient kernels.",
    "The soup needs a little more salt.",
    "Season the broth before you serve it.",
]


class Embedder(nn.Module):
    """A BERT whose token states are averaged into one unit vector for each sentence."""

    def __init__(self, bert: nn.Module) -> None:
        super().__init__()
        self.bert = bert

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states = self.bert(input_ids, attention_mask=attention_mask).last_hidden_state
        total = (states * attention_mask[..., None]).sum(1)
        return total * total.square().sum(1, keepdim=True).rsqrt()


def is_online() -> bool:
    """Ask the hub once, since transformers would retry for a minute."""
    try:
        huggingface_hub.get_hf_file_metadata(
            huggingface_hub.hf_hub_url(MODEL, "config.json"), timeout=30
        )
    except Exception:
        return False
    return True


def load() -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    """Return the model, the sentences' tokens and their mask."""
    offline = not is_online()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, local_files_only=offline)
        bert = transformers.AutoModel.from_pretrained(MODEL, local_files_only=offline)
    except OSError:
        print(f"{MODEL} cannot be downloaded, so this uses seeded random weights.")
        print("The similarities mean nothing, but the error and the latencies do.\n")
        torch.manual_seed(0)
        config = transformers.BertConfig(
            num_hidden_layers=6, hidden_size=384, num_attention_heads=12, intermediate_size=1536
        )
        letters = [torch.tensor(list(sentence.encode())) for sentence in SENTENCES]
        tokens = nn.utils.rnn.pad_sequence(letters, batch_first=True)
        return transformers.BertModel(config), tokens, (tokens != 0).long()
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt")
    return bert, batch["input_ids"], batch["attention_mask"]


def measure(run: Callable[[], torch.Tensor]) -> float:
    """Return the median milliseconds of a call, with its result read back."""
    times = []
    for _ in range(30):
        start = time.perf_counter()
        run().cpu()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[5:])


def write_files(graph: graft.Graph, folder: Path) -> None:
    """Write the imported IR, and compile it for two GPUs, which needs neither of them."""
    folder.mkdir(parents=True, exist_ok=True)
    ir = folder / "minilm.mlir"
    ir.write_text(str(graph))
    print(f"IR: {ir}")
    compiler = Path(sys.executable).with_name("graft-compile")
    for arch in ("sm_80", "sm_90"):
        cubin = folder / f"minilm.{arch}.cubin"
        options = ["--target=cuda", f"--arch={arch}", "--fallback=false", "--emit=object"]
        command = compiler if compiler.exists() else compiler.name
        subprocess.run([command, ir, *options, "-o", cubin], check=True)
        print(f"{arch} cubin: {cubin}")


@torch.no_grad()
def main() -> None:
    """Run the demonstration."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), help="where to write files")
    folder = parser.parse_args().out
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    bert, tokens, mask = load()
    model, inputs = Embedder(bert).eval().to(device), (tokens.to(device), mask.to(device))
    sizes = {0: Dim("batch", min=1, max=1024), 1: Dim("length", min=2, max=512)}
    graph = graft.trace(model, inputs, dynamic_shapes=(sizes, sizes))
    program = graft.compile(graph, fallback=False)

    actual, expected = program(*inputs), model(*inputs)
    print("Cosine similarities:")
    for row, sentence in zip((actual @ actual.T).tolist(), SENTENCES, strict=True):
        print("  " + " ".join(f"{value:5.2f}" for value in row) + f"  {sentence}")
    error = (actual - expected).abs().max() / expected.abs().max()
    print(f"\nError against eager, over the largest value: {error:.1e}")
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
    print(f"Latency on {where}, for {len(tokens)} sentences of {tokens.shape[1]} tokens:")
    print(f"  Graft {measure(lambda: program(*inputs)):7.2f} ms")
    print(f"  eager {measure(lambda: model(*inputs)):7.2f} ms\n")
    write_files(graph, folder)


if __name__ == "__main__":
    main()
