"""Runs a prompt and then single tokens through an attention block that a delegate has taken.

Build the delegate as CMakeLists.txt says, and name its folder in GRAFT_DELEGATE_PATH.
"""

from __future__ import annotations

import torch
from torch import nn
from torch.export import Dim

import graft

WIDTH, HEADS = 32, 4


class Attention(nn.Module):
    """Causal self-attention over a static cache."""

    keys: torch.Tensor
    values: torch.Tensor

    def __init__(self, slots: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        for name in "keys", "values":
            self.register_buffer(name, torch.zeros(1, HEADS, slots, WIDTH // HEADS))

    def forward(self, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        """Store the tokens at `positions`, and let each attend to all slots up to its own."""
        query, key, value = (
            layer(x).unflatten(2, (HEADS, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        self.keys.index_copy_(2, positions, key)
        self.values.index_copy_(2, positions, value)
        visible = torch.arange(self.keys.shape[2]) <= positions[:, None]
        mixed = nn.functional.scaled_dot_product_attention(query, self.keys, self.values, visible)
        result: torch.Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return result


class Block(nn.Module):
    """The norm and the residual connection stay with Graft."""

    def __init__(self, slots: int = 64) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = Attention(slots)

    def forward(self, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        """`x` is `[1, tokens, WIDTH]`."""
        mixed: torch.Tensor = self.attention(self.norm(x), positions)
        return x + mixed


def trace_entries(block: Block) -> dict[str, graft.Graph]:
    """Return an entry point for a prompt and one for a token, which share the cache."""
    tokens = Dim("tokens", min=2, max=block.attention.keys.shape[2])
    prompt = torch.zeros(1, 5, WIDTH), torch.arange(5)
    return {
        "prefill": graft.trace(block, prompt, dynamic_shapes=({1: tokens}, {0: tokens})),
        "decode": graft.trace(block, (torch.zeros(1, 1, WIDTH), torch.tensor([5]))),
    }


def main() -> None:
    """Print the placement, and how far each step is from eager PyTorch."""
    block = Block().requires_grad_(False)
    delegate = graft.NativeDelegate("attention", modules="attention")
    program = graft.compile(trace_entries(block), target="cpu", delegates=[delegate])
    print(program["decode"].explain())
    for entry, begin, end in ("prefill", 0, 7), ("decode", 7, 8), ("decode", 8, 9):
        arguments = torch.randn(1, end - begin, WIDTH), torch.arange(begin, end)
        error = (program[entry](*arguments) - block(*arguments)).abs().max()
        print(f"{entry} up to position {end}: error {error:.1e}")


if __name__ == "__main__":
    main()
