"""Functions that PyTorch must run, since Graft has no rule for their operators."""

import torch

OPERATOR = "aten.linalg_matrix_exp.default"


def exp(x):
    """Take each element as a matrix of its own."""
    return torch.matrix_exp(x[..., None, None])[..., 0, 0]


@torch.library.custom_op("graft_test::positives", mutates_args=())
def positives(x: torch.Tensor) -> torch.Tensor:
    """Its result has a size that only a region can tell."""
    return x[x > 0]


@positives.register_fake
def _(x):
    return x.new_empty(torch.library.get_ctx().new_dynamic_size())
