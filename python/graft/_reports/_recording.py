"""Tells users what has been compiled: in lists of reports, and in the log."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator

from graft._reports._report import Report, make_report
from graft._runtime._executable import Executable

_logger = logging.getLogger("graft")
# By identity. They are the process's, since autograd compiles backward graphs on its own threads.
_lists: dict[int, list[Report]] = {}


@contextlib.contextmanager
def record() -> Iterator[list[Report]]:
    """Give a list that gains a report for each graph that any thread compiles meanwhile."""
    reports: list[Report] = []
    _lists[id(reports)] = reports
    try:
        yield reports
    finally:
        del _lists[id(reports)]


def announce(executable: Executable, seconds: float) -> None:
    """Report each graph of what has just been compiled."""
    if not (_lists or _logger.isEnabledFor(logging.INFO)):
        return
    for name, entry in executable.get_entries().items():
        report = make_report(entry)
        for reports in list(_lists.values()):
            reports.append(report)
        _logger.info(
            "compiled %s for %s in %.2f s; launches: %d, operators that PyTorch runs: %d",
            *(name, report.target, seconds, len(report.launches), len(report.fallbacks)),
        )
        for each in report.fallbacks:
            _logger.info("PyTorch runs %s (%s): %s", each.operator, each.where, each.reason)
        _logger.debug("%s", report)
