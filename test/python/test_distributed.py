"""Two ranks of `torch.distributed`, over gloo on loopback."""

import os
import time
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
import uncompiled
from agreement import compile_graphs
from torch import nn
from torch.distributed import _functional_collectives as collectives
from torch.distributed import pipelining
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import graft

RANKS, STEPS, WORDS, WIDTH, HEAD = 2, 30, 32, 16, 4
PATIENCE = 120


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.second_norm = nn.LayerNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3))
        self.out = nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        rows = self.norm(x)
        parts = (each(rows) for each in (self.query, self.key, self.value))
        heads = (each.unflatten(-1, (-1, HEAD)).transpose(1, 2) for each in parts)
        attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x))))


class Chain(nn.Sequential):
    """Dynamo would not start a graph in PyTorch's own class."""

    def forward(self, x):
        for layer in self:
            x = layer(x)
        return x


def make_model():
    torch.manual_seed(0)
    return Chain(nn.Embedding(WORDS, WIDTH), Block(), Block(), nn.Linear(WIDTH, WORDS))


def get_loss(logits, tokens):
    return F.cross_entropy(logits.flatten(0, 1), ((3 * tokens + 1) % WORDS).flatten())


def descend(model, rank=None):
    """Return a function that takes the gradients for a batch, or for one rank's share of it."""

    def run(tokens):
        tokens = tokens if rank is None else tokens.chunk(RANKS)[rank]
        loss = get_loss(model(tokens), tokens)
        loss.backward()
        return loss.detach()

    return run


def train(model, differentiate, compile_step=compile_graphs):
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=0.01), []
    step = compile_step(optimizer.step)
    for tokens in torch.randint(WORDS, (STEPS, 4, 6), generator=torch.Generator().manual_seed(1)):
        optimizer.zero_grad()
        losses.append(differentiate(tokens))
        step()
    return torch.stack(losses)


def train_eagerly():
    model = make_model()
    losses = train(model, descend(model), lambda step: step)
    assert losses[-1] < losses[0] / 4
    return losses


def test_one_process():
    model = make_model()
    losses = train(model, descend(compile_graphs(model)))
    torch.testing.assert_close(losses, train_eagerly(), rtol=1e-4, atol=0)


def replicate(rank, mesh):
    """Small buckets make dynamo split the graph, so that one is sent while another is computed."""

    def send(state, bucket):
        with torch.profiler.record_function("send"):
            return allreduce_hook(state, bucket)

    dist._DEFAULT_FIRST_BUCKET_BYTES = 1 << 13
    model = nn.parallel.DistributedDataParallel(make_model(), bucket_cap_mb=0.016)
    model.register_comm_hook(None, send)
    differentiate = descend(compile_graphs(model), rank)
    losses = train(model, differentiate)
    with torch.profiler.profile() as profile:
        differentiate(torch.zeros(4, 6, dtype=torch.long))
    events = sorted(profile.events(), key=lambda each: each.time_range.start)
    names = [each.name for each in events]
    assert "graft::backward" in names[names.index("send") :]
    return losses


def shard(rank, mesh):
    model = make_model()
    for block in model[1:3]:
        block.compile(backend="graft", options={"fallback": False}, fullgraph=True)
        fully_shard(block, mesh=mesh)
    return train(fully_shard(model, mesh=mesh), descend(model, rank))


def split_tensors(rank, mesh):
    plan = {f"*.{name}": ColwiseParallel() for name in ("query", "key", "value", "up")}
    plan |= {f"*.{name}": RowwiseParallel() for name in ("out", "down")}
    model = parallelize_module(make_model(), mesh, plan)
    return train(model, descend(compile_graphs(model)))


def pipeline(rank, mesh):
    def run(tokens):
        losses = []
        if rank:
            schedule.step(target=tokens, losses=losses)
        else:
            schedule.step(tokens)
        # Only the last stage knows the loss, and the ranks' are averaged.
        return RANKS * torch.stack(losses).detach().mean() if rank else torch.zeros(())

    part = make_model()[2 * rank : 2 * rank + 2]
    stage = pipelining.PipelineStage(compile_graphs(part), rank, RANKS, torch.device("cpu"))
    schedule = pipelining.Schedule1F1B(stage, n_microbatches=2, loss_fn=get_loss)
    return train(part, run)


def keep_collectives_in_order(rank):
    """Left free, the second would move ahead of the first on the rank where that must wait."""

    def exchange(x):
        first = uncompiled.exp(x * 0).exp().log() if rank else x * 0 + 1
        first = collectives.all_reduce(first, "sum", dist.group.WORLD)
        second = collectives.all_reduce(x, "sum", dist.group.WORLD)
        dist.all_reduce(x)
        return first + 1, second * 2, x + 0

    results = torch.compile(exchange, backend="graft", fullgraph=True)(torch.full((3,), 10.0))
    torch.testing.assert_close([each[0].item() for each in results], [3.0, 40.0, 20.0])


@torch.library.custom_op("graft_test::announce", mutates_args=())
def announce(x: torch.Tensor, name: str) -> torch.Tensor:
    Path(name).touch()
    return x.clone()


announce.register_fake(lambda x, name: torch.empty_like(x))


def overlap_a_collective(rank, folder):
    """The second rank joins in only once the first has done the work that follows."""

    def exchange(x, name):
        gathered = collectives.all_gather_tensor(x * (rank + 1), 0, dist.group.WORLD)
        return gathered + announce((x @ x).sin() * 0, name).sum()

    deadline = time.monotonic() + PATIENCE
    while rank and not (folder / "busy0").exists():
        assert time.monotonic() < deadline, "the first rank waits where it starts the collective"
        time.sleep(0.01)
    compiled = torch.compile(exchange, backend="graft", fullgraph=True)
    actual = compiled(torch.eye(4), str(folder / f"busy{rank}"))
    assert actual.equal(torch.cat([torch.eye(4), 2 * torch.eye(4)]))


def lose_a_rank(rank):
    add_up = compile_graphs(lambda x: collectives.all_reduce(x + 1, "sum", dist.group.WORLD) * 2)
    assert add_up(torch.zeros(2)).tolist() == [4, 4]
    dist.barrier()
    if rank:
        os._exit(0)
    with pytest.raises(RuntimeError, match=r"(?i)connection (closed|reset)|broken pipe"):
        add_up(torch.zeros(2))


def serve(rank, folder, expected):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo", f"file://{folder}/store", timedelta(seconds=PATIENCE), RANKS, rank
    )
    mesh = dist.device_mesh.init_device_mesh("cpu", (RANKS,))
    for scheme in replicate, shard, split_tensors, pipeline:
        torch.compiler.reset()
        with graft.record() as reports:
            losses = scheme(rank, mesh)
        dist.all_reduce(losses)
        torch.testing.assert_close(losses / RANKS, expected, rtol=1e-4, atol=0)
        assert sum("attention" in " ".join(each.launches) for each in reports) >= 2, scheme
    keep_collectives_in_order(rank)
    overlap_a_collective(rank, folder)
    lose_a_rank(rank)
    (folder / "done").touch()


def test_two_ranks(tmp_path):
    torch.multiprocessing.spawn(serve, (tmp_path, train_eagerly()), nprocs=RANKS)
    assert (tmp_path / "done").exists()
