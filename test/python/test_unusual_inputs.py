"""What Graft cannot compile still runs, or is refused by name."""

import pytest
import torch
import torch.nn.functional as F
import uncompiled
from agreement import assert_agrees, check, on
from delegation import Recording
from safetensors.torch import save_file
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.export import Dim
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.testing._internal.two_tensor import TwoTensor

import graft

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_flex_attention_with_a_mask_and_a_bias():
    (q, k, v), bias = torch.randn(3, 1, 2, 10, 16), torch.randn(10)
    blocks = create_block_mask(lambda b, h, i, j: i >= j, 1, 1, 10, 10, device="cpu")

    def attend(q, k, v):
        return flex_attention(q * 2, k, v, lambda x, b, h, i, j: x + bias[j], blocks)

    mask = bias + torch.full((10, 10), -torch.inf).triu(1)
    actual = torch.compile(attend, backend="graft", fullgraph=True)(q, k, v)
    torch.testing.assert_close(actual, F.scaled_dot_product_attention(q * 2, k, v, mask))


class Narrow(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.register_buffer("weight", torch.rand(4, 4).to(dtype))
        self.register_buffer("last", torch.ones(2, 4).to(dtype))

    def forward(self, x):
        y = (x + self.last.float()) @ self.weight.float()
        self.last.copy_(y.sigmoid())
        return y


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_state_of_8_bit_floats(dtype, target, tmp_path):
    model, x = Narrow(dtype), torch.randn(2, 4)
    graft.compile(model, (x,), target=target).save(tmp_path / "m.graft")
    save_file(model.state_dict(), tmp_path / "m.safetensors")
    program = graft.load(tmp_path / "m.graft", weights=tmp_path / "m.safetensors")
    for _ in range(2):
        assert_agrees(program, model, x)
    with pytest.raises(graft.GraftError, match="'weight' is float32, but must be float8_e"):
        program.load_weights(Narrow(torch.float32))


def test_sparse_state():
    class Neighbours(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("edges", torch.randn(4, 4).relu().to_sparse())

        def forward(self, x):
            return torch.mm(self.edges, x.sin()) + 1

    check(Neighbours(), torch.randn(4, 3), target="cpu", fallback=True)


UNUSED_SELECTIONS = {
    "unused": lambda x: torch.ones_like(x[x > 0]),
    "used inside a region": lambda x: (torch.zeros_like(y := uncompiled.positives(x)), y.mode()[0]),
    "unused, of a region": lambda x: torch.ones_like(uncompiled.positives(x)),
    "positions": lambda x: torch.arange(x.nonzero().shape[0]) * x[0],
}


@pytest.mark.parametrize("name", UNUSED_SELECTIONS)
def test_only_the_size_of_a_selection_is_used(name, target):
    x = torch.tensor([1.0, -2, 3, 0])
    program = check(UNUSED_SELECTIONS[name], x, target=target, fallback=True)
    assert_agrees(program, UNUSED_SELECTIONS[name], x + 5)


def test_a_length_through_strided_convolutions_and_a_group_norm():
    layers = [nn.Conv1d(1, 4, 10, 5), *(nn.Conv1d(4, 4, 3, 2) for _ in range(3))]
    model = nn.Sequential(*layers, nn.Conv1d(4, 4, 4, padding=2, groups=2), nn.GroupNorm(2, 4))
    shapes = ({2: Dim("samples", min=400, max=9000)},)
    program = graft.compile(model, (torch.randn(1, 1, 800),), dynamic_shapes=shapes)
    assert_agrees(program, model, torch.randn(1, 1, 1237))


def test_wav2vec2_with_a_dynamic_length():
    import transformers

    config = transformers.Wav2Vec2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16,
        conv_dim=[8] * 7, num_conv_pos_embeddings=4, num_conv_pos_embedding_groups=2,
    )  # fmt: skip
    model, x = transformers.Wav2Vec2Model(config).eval(), torch.randn(1, 2777)
    shapes = ({1: Dim("samples", min=800, max=50_000)},)
    program = graft.compile(model, (torch.randn(1, 2000),), dynamic_shapes=shapes)
    torch.testing.assert_close(program(x)[0], model(x)[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("first", [0, 2])
def test_a_wrapper_subclass_is_refused(first):
    program = graft.compile(torch.neg, (torch.ones(3),))
    assert program(torch.ones(3)).sum() == -3
    with pytest.raises(graft.GraftError, match="is a TwoTensor, which has no memory of its own"):
        program(TwoTensor(torch.ones(5), torch.ones(5))[first : first + 3])


@pytest.mark.parametrize(
    "combine",
    [torch.cat, lambda parts: sum(torch.addcmul(*parts[at : at + 3]) for at in range(0, 699, 3))],
    ids=["concatenation", "sum"],
)
def test_hundreds_of_inputs(combine, target):
    parts = list(torch.randint(5, (700, 2)).float())
    assert len(check(lambda parts: combine(parts), parts, target=target).explain().launches) < 9


@pytest.mark.parametrize("between", [nn.ReLU(), nn.Identity()], ids=["relu", "views alone"])
def test_a_long_chain_of_transpositions_and_reshapes(between, target):
    shuffles = [x for groups in [2, 3, 5] * 10 for x in (nn.ChannelShuffle(groups), between)]
    model = nn.Sequential(nn.Linear(4, 4), *shuffles, nn.Linear(4, 4))
    check(model, torch.randn(2, 60, 4), target=target)


def test_a_delegate_takes_what_the_emitters_would_not(target):
    def model(q, k):
        return F.scaled_dot_product_attention(q, k, k).topk(2).values

    delegate = Recording("attention", "topk")
    q, k = torch.randn(1, 2, 1, 300), torch.randn(1, 2, 6, 300)
    assert not check(model, q, k, target=target, delegates=[delegate]).explain().launches


def test_a_delegate_does_not_write_before_a_check(target):
    class Account(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("balance", torch.ones(2))

        def forward(self, change):
            after = self.balance + change
            if after.min() < 0:
                raise ValueError("overdrawn")
            self.balance.copy_(after)

    delegates = [Recording("add", "copy", handles_mutation=True)]
    program = graft.compile(Account(), (torch.ones(2),), target=target, delegates=delegates)
    program(on(target, torch.ones(2)))
    with pytest.raises(ValueError, match="overdrawn"):
        program(on(target, torch.full((2,), -9.0)))
    assert program.state_dict()["balance"].tolist() == [2, 2]


def trace_on_gpu(function):
    with FakeTensorMode():
        x = torch.empty(4, device="cuda:0")
    return graft.trace(function, (x,))


def test_another_gpu_is_left_to_pytorch():
    graph = trace_on_gpu(lambda x: x.sum().to("cuda:1").sin())
    assert '"device", "cuda:1"' in str(graph)
    fallbacks = graft.compile(graph, target="cuda-sim").explain().fallbacks
    assert [each.operator for each in fallbacks] == ["aten._to_copy.default", "aten.sin.default"]


def test_a_scalar_for_the_cpu_is_moved_there():
    graph = trace_on_gpu(lambda x: (x.sum().cpu() * 2, x * torch.full((), 3.0)))
    fallbacks = graft.compile(graph, target="cuda-sim").explain().fallbacks
    assert [each.operator for each in fallbacks] == ["aten._to_copy.default"]


@needs_gpu
def test_scalars_are_where_eager_has_them_on_hardware():
    def model(x, scale):
        total = x.sum().cpu()
        return total * 2, total + torch.arange(3), x * scale, scale + 1

    inputs = torch.randn(4, device="cuda"), torch.tensor(3.0)
    for compiled in graft.compile(model, inputs), torch.compile(model, backend="graft"):
        torch.testing.assert_close(compiled(*inputs), model(*inputs))


def test_a_selector_that_quantizes_nothing_is_named():
    model, x = nn.Sequential(nn.Conv1d(2, 2, 1), nn.Linear(4, 4)), torch.ones(1, 2, 4)
    with pytest.warns(UserWarning) as caught:
        graft.compile(model, (x,), quantize={"0": "int8", "1": "int8"})
    (message,) = (str(x.message) for x in caught if "quantizes" in str(x.message))
    assert message.startswith('the selector "0" quantizes nothing')


def test_a_cache_size_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE_MB", "none")
    monkeypatch.setenv("GRAFT_CACHE", "/dev/null")
    with pytest.warns(UserWarning, match="GRAFT_CACHE_MB is 'none'.* 0 turns the cache off"):
        graft.compile(torch.neg, (torch.ones(1),))


def test_an_error_with_no_line_names_the_module_alone():
    with pytest.raises(graft.GraftError, match=r"^in model\[0\]: cannot compile"):
        graft.compile(nn.Sequential(nn.RReLU()), (torch.ones(2),), fallback=False, random="eager")


def test_a_last_write_that_converts_and_broadcasts(target):
    class Memory(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", torch.zeros(2, 3, dtype=torch.int16))

        def forward(self, x):
            before = self.last + x
            self.last.copy_(x * 10)
            return before

    model = Memory()
    assert_agrees(check(model, torch.randn(3), target=target), model, torch.randn(3))
