"""Fewer launches, and launches that overlap."""

import copy

import pytest
import torch
import torch.nn.functional as F
from agreement import on
from exact import assert_near_exact, check, compile_whole, random
from simulator import counting
from torch import nn
from torch.export import Dim

import graft


def rotate_halves(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def rotate_neighbours(x, cos, sin):
    return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin


def rotate_a_part(x, cos, sin):
    return torch.cat([rotate_halves(x[..., :16], cos[:16], sin[:16]), x[..., 16:]], -1)


class Layer(nn.Module):
    """One token through a decoder's layer, with `shared` heads of keys."""

    def __init__(self, rotate, shared, width=192, head=32):
        super().__init__()
        self.rotate, self.head = rotate, head
        self.first, self.second = nn.RMSNorm(width), nn.RMSNorm(width)
        self.query, self.out, self.gate, self.up, self.down = (
            nn.Linear(width, width) for _ in range(5)
        )
        self.key, self.value = (nn.Linear(width, shared * head) for _ in range(2))
        self.register_buffer("keys", random(1, shared, 16, head))
        self.register_buffer("values", random(1, shared, 16, head))

    def forward(self, x, cos, sin, slot):
        normal = self.first(x)
        query, key, value = (
            each(normal).view(1, 1, -1, self.head).transpose(1, 2)
            for each in (self.query, self.key, self.value)
        )
        self.keys.index_copy_(2, slot, self.rotate(key, cos, sin))
        self.values.index_copy_(2, slot, value)
        query = self.rotate(query, cos, sin)
        mixed = F.scaled_dot_product_attention(query, self.keys, self.values, enable_gqa=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normal = self.second(x)
        return x + self.down(F.silu(self.gate(normal)) * self.up(normal))


@torch.no_grad()
@pytest.mark.parametrize(
    ("rotate", "shared"),
    [(rotate_halves, 2), (rotate_halves, 6), (rotate_neighbours, 2), (rotate_a_part, 3)],
)
def test_a_decoder_layer_is_five_launches(rotate, shared, gpu):
    model = Layer(rotate, shared)
    inputs = random(1, 1, 192), random(32), random(32), torch.tensor([3])
    program = graft.compile(copy.deepcopy(model), inputs, target=gpu, fallback=False)
    assert len(program.explain().launches) == 5
    for slot in 3, 0, 15:
        inputs = *inputs[:3], torch.tensor([slot])
        torch.testing.assert_close(program(*on(gpu, inputs)), model(*inputs), check_device=False)
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)
    rounded = graft.compile(model, inputs, target=gpu, quantize={"**": "int8"})
    assert len(rounded.explain().launches) == 5

    with pytest.raises(IndexError, match="index out of range"):
        program(*on(gpu, (*inputs[:3], torch.tensor([16]))))
        program.check()
    torch.testing.assert_close(program.state_dict(), model.state_dict(), check_device=False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "read",
    [
        lambda y: y.flip(0),
        lambda y: y.roll(1),
        lambda y: y + y.view(-1, 4).flip(1).flatten(),
        lambda y: y.view(4, -1).T.contiguous(),
    ],
    ids=["flip", "roll", "pairs", "transpose"],
)
def test_any_reader_of_a_matrix_times_a_vector(read, dtype, gpu):
    inputs = random(96, 3000, dtype=dtype), random(3000, dtype=dtype)
    check(lambda matrix, x: read(matrix @ x), *inputs, gpu=gpu, roundings=2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_readers_that_share_out_one_product_each_take_their_rows(dtype, gpu):
    def layer(x, joined, gated, cos, sin):
        query, key = F.linear(x, joined).view(6, 32).split([4, 2])
        gate, up = F.linear(x, gated).chunk(2, -1)
        return rotate_halves(query, cos, sin), rotate_neighbours(key, cos, sin), F.silu(gate) * up

    shapes = (1, 512), (192, 512), (400, 512), (32,), (32,)
    launches = check(layer, *(random(*x, dtype=dtype) for x in shapes), gpu=gpu, roundings=3)
    assert len(launches) == 1 and "loop" not in launches[0]


def test_rows_are_added_into_their_places_as_they_are_reduced(gpu):
    def total(into, places, x):
        return into.index_add(0, places, x.sum(1))

    launches = check(total, random(7), torch.randint(7, (600,)), random(600, 70), gpu=gpu)
    assert len(launches) == 2


def small_steps(x, places):
    running = x.exp().cumsum(0)
    marked = running.index_fill(0, places, 0).flip(0)
    return marked - marked.amax(), (running * marked).sum()


def test_small_kernels_that_need_each_other_are_one_launch(gpu):
    assert len(check(small_steps, random(1500), torch.tensor([3, 9]), gpu=gpu, roundings=64)) == 1


@pytest.mark.parametrize(("most", "is_chained"), [(300, True), (None, False)])
def test_a_chain_follows_the_range_of_a_size(most, is_chained, gpu):
    shapes = {0: Dim("length", min=4, max=most)}, None
    places = torch.tensor([0, 3])
    program = compile_whole(small_steps, (random(9), places), gpu, dynamic_shapes=shapes)
    assert (len(program.explain().launches) == 1) == is_chained
    for length in 4, 300:
        assert_near_exact(program, small_steps, (random(length), places), gpu)


@pytest.mark.parametrize(
    ("arch", "setting", "overlapping"), [("sm_90", "1", 3), ("sm_90", "0", 0), ("sm_80", "1", 0)]
)
def test_each_launch_but_the_first_overlaps_in_graphs_too(arch, setting, overlapping, monkeypatch):
    def products(x):
        return x @ x @ x @ x @ x

    monkeypatch.setenv("GRAFT_CUDA_OVERLAP", setting)
    x = random(8, 8)
    program = compile_whole(products, [x], "cuda-sim", arch=arch)
    for graphs in 0, 1, 1:
        with counting() as counts:
            assert_near_exact(program, products, [x], "cuda-sim")
        assert (counts.graph_launches, counts.overlapping_launches) == (graphs, overlapping)


@torch.no_grad()
def test_weights_that_change_between_calls_are_read_anew(gpu):
    """They are fetched ahead of the wait, though the work before the call has written them."""
    model = nn.Sequential(*(nn.Linear(256, 256) for _ in range(4)))
    model, x = model.to("cuda" if gpu == "cuda" else "cpu"), on(gpu, random(1, 256))
    compiled = torch.compile(model, backend="graft", options={"target": gpu})
    for _ in range(4):
        for each in model.parameters():
            each.mul_(-1.1)
        torch.testing.assert_close(compiled(x), model(x))
