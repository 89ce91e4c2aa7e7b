"""The examples that train do learn."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.check_output([sys.executable, *arguments], text=True, env=environment)


def test_fine_tuning():
    before, after = re.search(
        r"before: (\S+), after: (\S+)", run(EXAMPLES / "fine_tune.py")
    ).groups()
    assert float(before) < 0.8 and float(after) > 0.95


@pytest.mark.parametrize("flags", [[], ["--shard"]], ids=["ddp", "fsdp"])
def test_torchrun(flags):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    printed = run(*launcher, EXAMPLES / "train_distributed.py", *flags)
    losses = [float(each) for each in re.findall(r"loss (\S+)", printed)]
    assert len(losses) == 6 and losses[-1] < losses[0] / 10
