"""Trains a small Llama to count, on several processes.

    torchrun --standalone --nproc-per-node 2 train_distributed.py [--shard]

Each process has a copy of the weights (DDP), or with --shard a part of them (FSDP2).
"""

from __future__ import annotations

import argparse
import os

import torch
import torch.distributed as dist
import transformers
from torch.distributed.fsdp import fully_shard

WORDS, STEPS = 256, 60


def main() -> None:
    """Print the mean loss of the processes every ten steps."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shard", action="store_true")
    shards = parser.parse_args().shard

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group(dist.get_default_backend_for_device(device))

    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=128,
        intermediate_size=384,
        num_hidden_layers=2,
        num_attention_heads=4,
        use_cache=False,
    )
    model = transformers.LlamaForCausalLM(config).to(device)
    if shards:
        # FSDP gathers a layer's weights in hooks around it, so each layer is a graph.
        for layer in model.model.layers:
            layer.compile(backend="graft", options={"fallback": False})
            fully_shard(layer)
        fully_shard(model)
    else:
        model = torch.nn.parallel.DistributedDataParallel(model)
        model.compile(backend="graft", options={"fallback": False})
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    @torch.compile(backend="graft", options={"fallback": False})
    def update() -> None:
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    torch.manual_seed(dist.get_rank())
    for step in range(1, STEPS + 1):
        tokens = ((torch.randint(WORDS, (8, 1)) + torch.arange(32)) % WORDS).to(device)
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        update()
        if step % 10 == 0:
            total = loss.detach().clone()
            dist.all_reduce(total)
            if dist.get_rank() == 0:
                print(f"step {step}: loss {total / dist.get_world_size():.3f}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
