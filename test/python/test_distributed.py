"""Two ranks of `torch.distributed`, over gloo on loopback."""

import copy
import os

import torch
import torch.distributed as dist
import uncompiled
from torch import nn
from torch.distributed import _functional_collectives as collectives
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

RANKS = 2


def make_mlp(width=64):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, width), nn.GELU(), nn.Linear(width, 8))


def train_in_parallel(rank):
    """Small buckets make dynamo split the graph, so that gradients are sent early."""
    model = nn.Sequential(make_mlp(1 << 15), make_mlp(1 << 15))
    parallel = nn.parallel.DistributedDataParallel(copy.deepcopy(model), bucket_cap_mb=1)
    compiled = torch.compile(parallel, backend="graft", options={"fallback": False})
    optimizers = [torch.optim.SGD(each.parameters(), lr=0.001) for each in (parallel, model)]
    for x in torch.randn(5, RANKS, 4, 8):
        for run, batch, optimizer in zip((compiled, model), (x[rank], x), optimizers, strict=True):
            optimizer.zero_grad()
            (run(batch) - batch).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(parallel.module.state_dict(), model.state_dict())


def split_an_mlp(rank):
    model, x = make_mlp(), torch.randn(4, 8)
    mesh = dist.device_mesh.init_device_mesh("cpu", (RANKS,))
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    sharded = parallelize_module(copy.deepcopy(model), mesh, plan)
    actual, expected = torch.compile(sharded, backend="graft", fullgraph=True)(x), model(x)
    torch.testing.assert_close(actual, expected)
    for each in actual, expected:
        each.square().sum().backward()
    for ours, theirs in zip(sharded.parameters(), model.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.full_tensor(), theirs.grad)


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


def serve(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=RANKS)
    for scenario in train_in_parallel, split_an_mlp, keep_collectives_in_order:
        scenario(rank)
    dist.destroy_process_group()
    (store.parent / f"done{rank}").touch()


def test_two_ranks(tmp_path):
    torch.multiprocessing.spawn(serve, (tmp_path / "store",), nprocs=RANKS)
    assert len(list(tmp_path.glob("done*"))) == RANKS
