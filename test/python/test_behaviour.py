"""Under torch.compile, a program behaves as the uncompiled one does in each reference scenario."""

import pytest
from behaviour import CASES, check_case


@pytest.mark.parametrize("name", CASES)
def test_case(name, target):
    check_case(name, target)
