"""A Program is called inside torch.compile."""

import pytest
import torch
from agreement import on
from stateful import IDS, compile_decoder
from torch._dynamo.testing import CompileCounterWithBackend
from torch.export import Dim
from torch.testing import assert_close

import graft


def converse(program, ids):
    """Only their order tells the calls apart, and nothing reads the second one's result."""
    positions = torch.arange(len(ids), device=ids.device)
    first = program["prompt"](ids, positions=positions) * 2
    program["step"](ids[:1], positions[:1])
    second = program["step"](ids[:1], positions[:1])
    program.reset()
    return first, second + program["step"](ids[:1], positions[:1])


@pytest.mark.parametrize("backend", ["eager", "aot_eager", "graft"])
def test_stateful_calls_keep_their_order_in_one_graph_for_all_clones(target, backend):
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(converse, backend=counter, fullgraph=True, dynamic=True)
    for ids in on(target, (IDS, torch.arange(5))):
        captured, plain = compile_decoder(target), compile_decoder(target)
        for _ in range(2):
            assert_close(compiled(captured, ids), converse(plain, ids))
        assert_close(captured.state_dict(), plain.state_dict())
    assert counter.frame_count == 1


def test_inductor_keeps_the_order_too():
    def alternate(program, ids, positions):
        first = program["prompt"](ids, positions)
        program.reset()
        return first, program["step"](ids[:1], positions[:1])

    captured, plain, example = (
        compile_decoder("cpu"),
        compile_decoder("cpu"),
        (IDS, torch.arange(3)),
    )
    compiled = torch.compile(alternate, backend="inductor", fullgraph=True)
    for _ in range(2):
        assert_close(compiled(captured, *example), alternate(plain, *example))
    assert_close(captured.state_dict(), plain.state_dict())


def test_nested_arguments_writes_views_sizes_and_variants(target):
    def model(batch, total, scale, mode, mask=None):
        x = batch["x"]
        total += x.sum()
        y = x * scale
        return {"y": y, "same": y, "view": x[:, 1], "few": y.squeeze(0), "n": x.shape[0] * 2}, mode

    shapes = ({"x": {0: Dim("rows", min=1, max=9)}}, None, None, None, None)
    example = {"x": torch.ones(4, 3)}, torch.zeros(()), 0.5, "plain", None
    program = graft.compile(model, example, dynamic_shapes=shapes, target=target)
    compiled = torch.compile(
        lambda *args: program(*args, mask=None), backend="aot_eager", fullgraph=True
    )
    totals = on(target, [torch.zeros(()), torch.zeros(())])
    for rows in 4, 6, 1:
        batch = on(target, {"x": torch.randn(rows, 3)})
        actual, mode = compiled(batch, totals[0], 0.5, "plain")
        assert_close(actual, model(batch, totals[1], 0.5, "plain")[0])
        assert mode == "plain" and actual["same"] is actual["y"]
        assert_close(*totals)
    with pytest.raises(graft.GraftError, match="traced with 'plain'"):
        compiled(batch, totals[0], 0.5, "other")
    with pytest.raises(Exception, match="not compiled for"):
        compiled(on(target, {"x": torch.ones(10, 3)}), totals[0], 0.5, "plain")


def test_a_size_that_depends_on_data():
    program = graft.compile(lambda x: x[x > 0] + 1, (torch.randn(8),))
    compiled = torch.compile(lambda x: program(x).sum(), backend="aot_eager", fullgraph=True)
    for x in torch.randn(3, 8):
        assert_close(compiled(x), (x[x > 0] + 1).sum())


def test_gradients_flow_around_a_program_and_not_through_it():
    program, x = graft.compile(torch.cos, (torch.ones(4),)), torch.randn(4, requires_grad=True)
    torch.compile(lambda x: (program(x) * x).sum(), backend="graft", fullgraph=True)(x).backward()
    assert_close(x.grad, x.detach().cos())


def test_a_call_that_cannot_be_captured_is_a_graph_break():
    program = graft.compile(lambda x, f: f(x), (torch.ones(4), torch.cos))
    x = torch.randn(4)
    compiled = torch.compile(lambda x: program(x + 1, torch.cos) * 2, backend="aot_eager")
    assert_close(compiled(x), (x + 1).cos() * 2)
