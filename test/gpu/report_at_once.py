"""A pytest plug-in that prints each failure as it happens, in case the run is cut short."""

import sys


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\n{report.nodeid}\n{report.longreprtext[-2500:]}", file=sys.__stdout__, flush=True)
