"""CUDA graphs repeat a call's launches, and never its mistakes of address."""

import contextlib
import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import uncompiled
from agreement import on
from simulator import counting
from torch import nn
from torch.export import Dim
from zoo import ZOO

import graft

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def chain(x, weight, length=6):
    """It takes one launch for each link."""
    for _ in range(length):
        x = (x @ weight).tanh()
    return x


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8, 8) / 2, requires_grad=False)
        self.register_buffer("total", torch.zeros(8))

    def forward(self, x):
        y = chain(x + self.total, self.weight)
        self.total += y.sum(0)
        return y


def assert_follows(run, model, inputs, gpu):
    """Results are compared only at the end, when a later call could have overwritten them."""
    actual = [run(on(gpu, x.clone())) for x in inputs]
    torch.testing.assert_close(actual, [model(x.clone()) for x in inputs], check_device=False)


@contextlib.contextmanager
def expecting(gpu, **wanted):
    with counting() as counts:
        yield
    if gpu == "cuda-sim":
        assert {name: getattr(counts, name) for name in wanted} == wanted


def test_the_second_call_records_and_each_write_happens_once(gpu):
    model, inputs = Stateful(), torch.randn(6, 4, 8)
    program = graft.compile(model, (inputs[0],), target=gpu, fallback=False)
    with expecting(gpu, recordings=1, graph_launches=2):
        assert_follows(program, model, inputs[:3], gpu)
    # Only the argument and the result are copied.
    with expecting(gpu, recordings=0, direct_launches=0, waits=0, copied_bytes=3 * 2 * 4 * 8 * 4):
        assert_follows(program, model, inputs[3:], gpu)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)


def test_a_written_argument_is_staged_both_ways(gpu):
    def update(x):
        x[1] = chain(x, x)[0]
        return x.sum()

    program = graft.compile(update, (torch.ones(4, 4),), target=gpu, fallback=False)
    with expecting(gpu, graph_launches=3):
        for x in torch.randn(4, 4, 4):
            given = on(gpu, x.clone())
            torch.testing.assert_close((program(given), given), (update(x), x), check_device=False)


def test_recordings_are_kept_by_shape_and_bounded(gpu):
    model = Stateful()
    shapes = ({0: Dim("rows", min=2)},)
    program = graft.compile(model, (torch.ones(4, 8),), dynamic_shapes=shapes, target=gpu)

    def call(*sizes):
        assert_follows(program, model, [torch.randn(rows, 8) / rows for rows in sizes], gpu)

    with expecting(gpu, recordings=2, graph_launches=4):
        call(30, 3, 30, 3, 30, 3)
    with expecting(gpu, recordings=0, graph_launches=0):
        call(*range(4, 20), 3)
    # A larger call moves the arena, which the older recording must not go on using.
    with expecting(gpu, recordings=2, graph_launches=2):
        call(3, 100, 3)


def test_an_address_that_moves_is_recorded_again_until_it_moves_too_often(gpu):
    model, x = Stateful(), torch.randn(4, 8)
    ours = copy.deepcopy(model).cuda() if gpu == "cuda" else copy.deepcopy(model)
    compiled = torch.compile(ours, backend="graft", options={"target": gpu}, fullgraph=True)
    kept = []

    def replace_weight():
        kept.append(ours.weight.data)
        model.weight.data = torch.randn(8, 8) / 2
        ours.weight.data = on(gpu, model.weight.data.clone())

    assert_follows(compiled, model, [x] * 3, gpu)
    with expecting(gpu, recordings=1, graph_launches=2, copied_bytes=2 * 2 * x.nbytes):
        replace_weight()
        assert_follows(compiled, model, [x] * 2, gpu)
    for _ in range(3):
        replace_weight()
        assert_follows(compiled, model, [x], gpu)
    with expecting(gpu, recordings=0, graph_launches=3):
        for _ in range(3):
            replace_weight()
            assert_follows(compiled, model, [x], gpu)


def test_regions_and_branches_split_the_recording(gpu):
    def model(x):
        y = uncompiled.exp(-chain(x, x).abs())
        y = chain(y, x)
        y = torch.cond(x[0, 0] > 0, lambda y: chain(y, x), lambda y: chain(-y, x), [y])
        return chain(y, x), y

    inputs = torch.randn(8, 4, 4) / 2
    inputs[:, 0, 0] = torch.tensor([1, -1] * 4)
    program = graft.compile(model, (inputs[0],), target=gpu)
    assert_follows(program, model, inputs[:4], gpu)
    with expecting(gpu, recordings=0, graph_launches=4 * 4, direct_launches=0):
        assert_follows(program, model, inputs[4:], gpu)


def test_a_bad_index_in_a_graph_is_reported_and_forgotten(gpu):
    table = torch.randn(4, 4)

    def model(ids):
        return chain(table[ids], table)

    good = [torch.tensor([0, 3])] * 3
    program = graft.compile(model, (good[0],), target=gpu, fallback=False)
    assert_follows(program, model, good, gpu)
    with pytest.raises(IndexError, match="index out of range"):
        program(on(gpu, torch.tensor([0, 4])))
        program.check()
    assert_follows(program, model, good, gpu)


def test_a_decode_step_is_one_graph_and_copies_no_state():
    model, _, kwargs = ZOO["smollm2-135m"]()
    model = model.bfloat16()
    program = graft.compile(model, (), kwargs, target="cuda-sim", fallback=False)
    program(**kwargs)
    with counting() as counts:
        logits = program(**kwargs)
    assert (counts.graph_launches, counts.direct_launches) == (1, 0)
    assert sum(each.launches for each in counts.kernels) <= 7 * len(model.cache_layers)
    assert counts.copied_bytes == logits.nbytes + sum(each.nbytes for each in kwargs.values())
    state = sum(each.nbytes for each in (*model.parameters(), *model.buffers()))
    assert sum(each.bytes for each in counts.kernels) < 1.01 * state


@needs_gpu
def test_streams_and_a_callers_own_graph_on_hardware():
    model, x = Stateful(), torch.randn(4, 8)
    program, given = graft.compile(model, (x,), target="cuda"), x.cuda()
    before = torch.cuda.memory_allocated()
    assert_follows(program, model, [x] * 3, "cuda")
    assert torch.cuda.memory_allocated() > before
    with torch.cuda.stream(torch.cuda.Stream()):
        assert_follows(program, model, [x] * 3, "cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = program(given)
    for _ in range(2):
        graph.replay()
        torch.testing.assert_close(result.cpu(), model(x))


@needs_gpu
def test_streams_in_turn_on_hardware():
    model, x = Stateful(), torch.randn(2, 8)
    program, streams = (
        graft.compile(model, (x,), target="cuda"),
        [torch.cuda.Stream() for _ in "ab"],
    )
    on_gpu, results = x.cuda(), []
    torch.cuda.synchronize()
    for call in range(8):
        with torch.cuda.stream(streams[call % 2]):
            # The next call would overtake this one, if it did not follow it.
            torch.cuda._sleep(5_000_000 * (call % 2 == 0))
            results.append(program(on_gpu))
    torch.cuda.synchronize()
    torch.testing.assert_close(results, [model(x) for _ in results], check_device=False)


@needs_gpu
def test_calls_beside_another_threads_capture_on_hardware():
    model, x = Stateful(), torch.randn(2, 8)
    program, on_gpu = graft.compile(model, (x,), target="cuda"), x.cuda()
    streams, graph = [torch.cuda.Stream() for _ in "ab"], torch.cuda.CUDAGraph()

    def serve():
        for stream in streams * 2:
            with torch.cuda.stream(stream):
                results.append(program(on_gpu))
        program.check()

    results = []
    serve()
    with torch.cuda.graph(graph), ThreadPoolExecutor(1) as pool:
        doubled = on_gpu * 2
        pool.submit(serve).result()
    graph.replay()
    torch.cuda.synchronize()
    expected = [model(x) for _ in results]
    torch.testing.assert_close([doubled, *results], [x * 2, *expected], check_device=False)
