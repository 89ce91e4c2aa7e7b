"""Times `graft-partition` on random graphs, and FX's partitioner on the smallest of them."""

import random
import re
import statistics
import subprocess
import time

import torch
from torch import fx
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support

from graft._support import _native_files

SUPPORTED_SHARE = 0.8
# How far back an op finds its second operand.
REACH = 20


def make_graph(count):
    """Return each op's two operands, and whether the delegate takes it. Value 0 is the input."""
    rng = random.Random(0)
    return [
        (last, rng.randint(max(0, last - REACH), last), rng.random() < SUPPORTED_SHARE)
        for last in range(count)
    ]


def time_graft(graph):
    claim = '{graft.claim = "npu"}'
    body = "\n".join(
        f"%v{at + 1} = graft.binary add %v{lhs}, %v{rhs} {claim if taken else ''} : !t"
        for at, (lhs, rhs, taken) in enumerate(graph)
    )
    head = "!t = tensor<4xf32>\nfunc.func @f(%v0: !t) -> !t"
    ir = f"{head} {{\n{body}\nreturn %v{len(graph)} : !t\n}}"
    flags = ["--graft-partition", "--mlir-timing", "--mlir-output-format=json"]
    command = [_native_files.find("bin/graft-opt"), *flags, "--mlir-disable-threading"]
    done = subprocess.run(command, input=ir, capture_output=True, text=True, check=True)
    seconds = re.search(r'"duration": *([\d.]+)[^\n]*"Partition"', done.stderr)[1]
    return float(seconds), done.stdout.count("graft.delegate")


def time_fx(graph):
    traced = fx.Graph()
    nodes, supported = [traced.placeholder("x")], set()
    for lhs, rhs, taken in graph:
        nodes.append(traced.call_function(torch.add, (nodes[lhs], nodes[rhs])))
        supported.update(nodes[-1:] if taken else ())
    traced.output(nodes[-1])
    module = fx.GraphModule(torch.nn.Module(), traced)
    support = create_op_support(lambda _, node: node in supported)
    start = time.perf_counter()
    partitioner = CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)
    regions = partitioner.propose_partitions()
    return time.perf_counter() - start, len(regions)


def main():
    graphs = {count: make_graph(count) for count in (2_000, 10_000, 100_000)}
    # The sizes take turns, so that a drift of the machine's speed reaches all alike.
    rounds = [{count: time_graft(graph) for count, graph in graphs.items()} for _ in range(11)]
    rows = [
        ("graft", count, *statistics.median_low(each[count] for each in rounds)) for count in graphs
    ]
    rows.append(("fx", 2_000, *time_fx(graphs[2_000])))
    print(f"{'':6} {'ops':>8} {'seconds':>9} {'regions':>8}")
    for name, count, seconds, regions in rows:
        print(f"{name:6} {count:8} {seconds:9.4f} {regions:8}")
    growth = statistics.median(each[100_000][0] / each[10_000][0] for each in rounds)
    print(f"ten times the ops take {growth:.1f} times as long")


if __name__ == "__main__":
    main()
