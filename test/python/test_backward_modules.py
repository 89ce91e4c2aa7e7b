"""An op of a backward graph belongs to the module and the line of its forward op."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import graft


@torch.library.custom_op("graft_test::halve", mutates_args=())
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


class Halving(torch.autograd.Function):
    """Only its gradient needs PyTorch."""

    @staticmethod
    def forward(ctx, x):
        return x / 2

    @staticmethod
    def backward(ctx, gradient):
        return halve(gradient)


class Half(nn.Module):
    def forward(self, x):
        return Halving.apply(x)


class Model(nn.Module):
    def __init__(self, checkpoints=False):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 5), Half(), nn.Linear(5, 6)])
        self.call = (lambda f, x: checkpoint(f, x, use_reentrant=False)) if checkpoints else None

    def forward(self, x):
        for layer in self.layers:
            x = self.call(layer, x) if self.call else layer(x)
        return x.sum()


def differentiate(model, **options):
    with graft.record() as reports:
        torch.compile(model, backend="graft", options=options)(torch.ones(3, 4)).backward()
    return reports[-1]


@pytest.mark.parametrize("checkpoints", [False, True])
def test_a_report_names_them(checkpoints):
    (fallback,) = differentiate(Model(checkpoints)).fallbacks
    assert "test_backward_modules.py:" in fallback.where and "layers[1]" in fallback.where


def test_an_error_names_them():
    with pytest.raises(Exception, match=r"modules\.py:[\d:]+ in layers\[1\]: .*graft_test.halve"):
        differentiate(Model(), fallback=False)


def test_a_selector_reaches_them():
    class Products(graft.Delegate):
        modules = "layers[2]"

        def claim(self, node):
            return node.target is torch.ops.aten.mm.default or "it is no product"

        def prepare(self, region):
            shapes.extend(x.meta["val"].shape for x in region.graph.output_node().all_input_nodes)
            return region

    model, shapes = Model(), []
    differentiate(model, delegates=[Products()])
    assert sorted(shapes) == [(3, 5), (6, 5)]
    expected = torch.autograd.grad(model(torch.ones(3, 4)), list(model.parameters()))
    torch.testing.assert_close([each.grad for each in model.parameters()], expected)
