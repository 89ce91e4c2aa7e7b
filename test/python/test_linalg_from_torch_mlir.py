"""What torch-mlir itself makes of a model compiles. IREE's package has a copy of it."""

import pytest
import torch
from agreement import on
from iree.compiler import ir, passmanager
from iree.compiler.extras.fx_importer import FxImporter
from linalg_tools import compile_in_graft
from torch import nn

PIPELINE = """builtin.module(
  torch-function-to-torch-backend-pipeline, torch-backend-to-linalg-on-tensors-backend-pipeline)"""


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = nn.LayerNorm(16), nn.Linear(16, 16)

    def forward(self, x):
        heads = self.project(self.norm(x)).view(2, -1, 2, 8).transpose(1, 2)
        return (heads @ heads.transpose(2, 3) / 4).softmax(-1) @ heads


class Choice(nn.Linear):
    def forward(self, x):
        return super().forward(x).argmax(-1)


def make_convolutions():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.Hardswish(),
        nn.Conv2d(8, 8, 3, groups=8),
        nn.MaxPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


@torch.no_grad()
@pytest.mark.parametrize(
    ("make", "shape", "dynamic"),
    [
        (Attention, (2, 5, 16), 1),
        (lambda: Choice(16, 8), (3, 5, 16), 0),
        (make_convolutions, (2, 3, 16, 16), 0),
    ],
    ids=["attention", "argmax", "convolutions"],
)
def test_model_with_a_dynamic_size(make, shape, dynamic, target, tmp_path):
    model, x = make(), torch.randn(shape)
    exported = torch.export.export(model, (x,), dynamic_shapes=({dynamic: torch.export.Dim.AUTO},))
    with ir.Context() as context:
        importer = FxImporter(context=context)
        importer.import_frozen_program(exported.run_decompositions(), func_name="forward")
        passmanager.PassManager.parse(PIPELINE).run(importer.module.operation)
        program = compile_in_graft(str(importer.module), tmp_path, target=target)
    for each in x, torch.cat([x, -x], dynamic):
        torch.testing.assert_close(program(*on(target, [each])), model(each), check_device=False)
