"""`flex_attention` compiles, as one attention kernel if its score function only adds."""

import pytest
import torch
from agreement import assert_agrees, on
from torch.nn.attention.flex_attention import AuxRequest, create_block_mask, flex_attention

import graft

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
LENGTH = 40


def make_inputs():
    shapes = (2, 4, LENGTH, 16), (2, 2, LENGTH, 16), (2, 2, LENGTH, 16), (4,)
    return tuple(map(torch.randn, shapes))


def make_window(device):
    def is_near(row, head, query, key):
        return (query >= key) & (query - key < 9)

    return create_block_mask(is_near, None, None, LENGTH, LENGTH, device=device)


def attend(name, device="cpu"):
    window = make_window(device)

    def function(q, k, v, slopes):
        settings = {
            "plain": {},
            "window": {"block_mask": window},
            "bias": {"score_mod": lambda s, b, h, i, j: s + slopes[h] * (j - i) / 8},
            "cap": {"score_mod": lambda s, b, h, i, j: (s / 2).tanh() * 2, "block_mask": window},
            "sums": {"block_mask": window, "return_aux": AuxRequest(lse=True)},
        }
        result = flex_attention(q, k, v, enable_gqa=True, **settings[name])
        return (result[0], result[1].lse) if name == "sums" else result

    return function


@pytest.mark.parametrize("name", ["plain", "window", "bias", "cap", "sums"])
def test_a_program(name, target):
    function, inputs = attend(name), make_inputs()
    program = graft.compile(function, inputs, target=target, fallback=False)
    assert_agrees(program, function, *inputs)
    is_fused = any(each.startswith("attention") for each in program.explain().launches)
    assert is_fused == (name in ("plain", "window", "bias"))


@pytest.mark.parametrize("name", ["bias", "cap"])
@torch.no_grad()
def test_under_torch_compile(name, target):
    inputs = on(target, make_inputs())
    function, options = attend(name, inputs[0].device), {"target": target, "fallback": False}
    compiled = torch.compile(function, backend="graft", fullgraph=True, options=options)
    torch.testing.assert_close(compiled(*inputs), function(*inputs))
