"""Fixtures that most tests share."""

import pytest
import torch


@pytest.fixture(params=["cpu", "cuda-sim"] + (["cuda"] if torch.cuda.is_available() else []))
def target(request):
    """Each target that this machine can run."""
    return request.param


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.manual_seed(0)
    torch.compiler.reset()
