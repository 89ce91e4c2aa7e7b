"""Runs the tests of the features that have had the least time on real hardware.

Each group has processes of its own, since a kernel's fault ruins the process that it is in.
"""

import os
import sys
import tempfile
from pathlib import Path

from jobs import Job

ROOT = Path(__file__).resolve().parents[2]
# The number of processes that share a group's tests, and their places in test/python.
GROUPS = {
    "generation": (2, ["test_gpu_generation.py"]),
    "models that generate": (2, ["test_generation.py"]),
    "sampling": (1, ["test_sampling.py"]),
    "overlapped and chained launches": (1, ["test_gpu_launches.py", "test_replay.py"]),
    "splits across blocks": (2, ["test_gpu_splits.py"]),
    "tuning": (1, ["test_tuning.py"]),
    "quantization": (2, ["test_quantize.py", "test_integer_products.py"]),
    "key ranges and ordering": (1, ["test_key_ranges.py", "test_ordering.py"]),
    "shared weights and graft-run": (
        1,
        ["test_entry_points.py", "test_saved_weights.py", "test_run.py"],
    ),
    "kernels with several results": (1, ["test_fusion.py"]),
    "convolutions": (
        1,
        ["test_convolutions.py", "test_windows.py", "test_products.py::test_convolution"],
    ),
    "training": (2, ["test_attention_gradients.py", "test_optimizers.py", "test_training.py"]),
    "products, attention and reductions": (3, ["test_gpu_kernels.py"]),
}


class Selection:
    """A pytest plug-in that keeps a share of the tests for a target, and reports each outcome."""

    def __init__(self, channel, target, share):
        self._channel, self._target, self._share = channel, target, share
        self.counts = {"tests": 0, "passed": 0, "failed": 0}

    def _is_wanted(self, item):
        given = item.callspec.params.values() if hasattr(item, "callspec") else ()
        has_target = any(isinstance(each, str) and each == self._target for each in given)
        return has_target or (self._target == "cuda" and "on_hardware" in item.name)

    def _count(self, **added):
        self.counts |= {name: self.counts[name] + each for name, each in added.items()}
        self._channel.note(**self.counts)

    def pytest_collection_modifyitems(self, items):
        items[:] = list(filter(self._is_wanted, items))[self._share]
        self._count(tests=len(items))

    def pytest_collectreport(self, report):
        if report.failed:
            self._channel.say(f"{report.nodeid}\n{report.longreprtext[-2500:]}")
            self._count(failed=1)

    def pytest_runtest_logreport(self, report):
        self.pytest_collectreport(report)
        if report.passed and report.when == "call":
            self._count(passed=1)


def run_tests(channel, places, target, share):
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    os.chdir(ROOT)
    # The bundle has a pytest there, for a machine that has none.
    sys.path.append(str(ROOT / "spare"))
    import pytest

    selection = Selection(channel, target, share)
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["-q", "--tb=short", "--disable-warnings", "--continue-on-collection-errors"]
        arguments += ["-p", "no:cacheprovider", f"--basetemp={folder}/tests"]
        status = pytest.main([*arguments, *(f"test/python/{x}" for x in places)], [selection])
    if selection.counts["failed"]:
        return "see above"
    return f"pytest ended with {pytest.ExitCode(status).name}; see jobs.log" if status else None


def plan(options):
    """A rehearsal runs the first test of each group."""
    for name, (count, places) in GROUPS.items():
        shares = [slice(first, None, count) for first in range(count)]
        shares = shares if options.target == "cuda" else [slice(1)]
        for number, share in enumerate(shares, 1):
            label = f"{name} ({number} of {count})" if shares[1:] else name
            arguments = places, options.target, share
            # Tuning measures kernels, and within a time limit.
            yield Job("features", label, "features.run_tests", arguments, name != "tuning")
