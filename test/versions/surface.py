"""Lists what users can write against. Run it to add what is new to surface.txt."""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import graft
from graft import _compare
from graft._compiler import _options
from graft._reports import _profile, _report

RECORD = Path(__file__).with_name("surface.txt")
HEADERS = Path(__file__).parents[2] / "include/graft-c"
# Users get these from Graft, and never construct them.
RESULTS = [graft.Graph, graft.Program, _compare.Departure, _profile.ModuleTime, _profile.Profile]
RESULTS += [_report.Fallback, _report.InputReport, _report.Report]


def list_parameters(name, function):
    yield name
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        place = "" if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else f"{position}: "
        yield f"{name}({place}{each.replace(annotation=each.empty)})"


def list_members(kind):
    names = {*vars(kind), *inspect.get_annotations(kind)}
    for name in names & {"__call__", "__getitem__", "__iter__"} | {x for x in names if x[0] != "_"}:
        if inspect.isroutine(member := getattr(kind, name, None)):
            yield from list_parameters(f"{kind.__name__}.{name}", member)
        else:
            yield f"{kind.__name__}.{name}"


def list_python():
    for name in graft.__all__:
        value = getattr(graft, name)
        if inspect.isfunction(value) or dataclasses.is_dataclass(value):
            yield from list_parameters(name, value)
        yield name
    for kind in graft.Delegate, graft.Generator, graft.NativeDelegate, *RESULTS:
        yield from list_members(kind)
    yield from (f"option {each.name}" for each in dataclasses.fields(_options.Options))


def list_c():
    """A struct is one item, since its size and its order are part of the ABI."""
    for header in HEADERS.iterdir():
        text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
        yield from re.findall(r"(?m)^#define (GRAFT_\w+ [(\d].*)", text)
        text = " ".join(re.sub(r"(?m)^#.*", "", text).split())
        yield from re.findall(r"GRAFT_\w+ = \d+|struct \w+ {.*?}|(?<=GRAFT_API ).*?;", text)


def get_help(tool):
    return subprocess.check_output([Path(sys.executable).with_name(tool), "--help"], text=True)


def list_flags():
    for tool in "graft-compile", "graft-import", "graft-run":
        for flag, values in re.findall(r"(?m)^  (--?[\w-]+).*((?:\n    =.*)*)", get_help(tool)):
            yield f"{tool} {flag}"
            yield from (f"{tool} {flag}{value}" for value in re.findall(r"(?m)^ +(=\S+)", values))


def list_passes():
    owner = None
    for line in get_help("graft-opt").splitlines():
        if found := re.match(r" {8}(--[\w-]+)", line):
            yield from [f"{owner} {found[1]}"] if owner else []
        elif found := re.match(r" +(--[\w-]+)", line):
            owner = found[1] if re.search("graft|^--plan-", found[1]) else None
            yield from [owner] if owner else []


def list_all():
    parts = {"python": list_python, "c": list_c, "tool": list_flags, "pass": list_passes}
    return {f"{part} {line}" for part, lister in parts.items() for line in lister()}


def read_record():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(read_record() | list_all())))
