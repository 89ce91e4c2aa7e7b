"""`tune`, which chooses schedules by measuring."""

import pytest
import torch
from agreement import assert_agrees, check
from torch import nn

import graft


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix, self.norm = nn.Embedding(50, 32), nn.Linear(32, 48), nn.LayerNorm(48)

    def forward(self, tokens):
        return self.norm(self.mix(self.embed(tokens)))


def test_a_tuned_program_agrees_at_other_sizes():
    model, sizes = Tagger(), ({0: torch.export.Dim("length")},)
    program = check(model, torch.randint(50, (40,)), target="cpu", dynamic_shapes=sizes, tune=2)
    assert_agrees(program, model, torch.randint(50, (7,)))


def test_torch_compile_tunes_and_a_second_compilation_measures_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAFT_CACHE", str(tmp_path))
    monkeypatch.delenv("GRAFT_CACHE_MB")
    x = torch.randn(8, 40)

    def compile_and_list(tune):
        torch.compiler.reset()
        compiled = torch.compile(lambda x: x * 2, backend="graft", options={"tune": tune})
        torch.testing.assert_close(compiled(x), x * 2)
        return {path: path.stat().st_ino for path in tmp_path.glob("schedules/llvmcache-*")}

    assert not compile_and_list(False)
    first = compile_and_list(True)
    assert len(first) == 1
    # Another limit makes another program, so only the kernel's entry can spare the measuring.
    assert compile_and_list(30) == first


@pytest.mark.parametrize("tune", [0, -1.5, float("nan"), float("inf"), "fast", None])
def test_a_bad_time_limit_is_refused(tune):
    with pytest.raises(graft.GraftError, match="must be a bool or a positive number of seconds"):
        graft.compile(torch.neg, (torch.ones(4),), tune=tune)


def test_a_gpu_target_is_refused():
    with pytest.raises(graft.GraftError, match="tuning is for the target cpu, not for cuda-sim"):
        graft.compile(lambda x: -x, (torch.ones(4),), target="cuda-sim", tune=True)
