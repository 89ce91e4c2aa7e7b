"""Under torch.compile, a program behaves as the uncompiled one does in each reference scenario."""

from pathlib import Path

import pytest
import run_cases

CASES = run_cases.load_cases(Path(run_cases.__file__).with_name("cases.py"), only="")


@pytest.mark.parametrize("name", CASES)
def test_case(name, target, default_device):
    run_cases.run_case(CASES[name], "graft", {"target": target})
