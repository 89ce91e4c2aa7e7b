"""Runs the example of each pass on a page that `mlir-tblgen -gen-pass-doc` has written.

An example is a command whose last flag is the pass, a block with its input, and a block with part
of its output:

    For example, `graft-opt FLAGS` takes BLOCK and gives BLOCK

A pass that only verifies says "and reports" instead, and must fail with that diagnostic. In the
second block, spacing does not count, `...` stands for any text, and a value may have any name as
long as it keeps it.
"""

import platform
import re
import shlex
import subprocess
import sys
from pathlib import Path

HEADING = re.compile(r"^### `-(.+)`$", re.MULTILINE)
EXAMPLE = re.compile(
    r"For example,\s+`graft-opt\s(?P<flags>[^`]+)`\s+takes\s+```mlir\n(?P<before>.*?)```\s+"
    r"and (?P<verb>gives|reports)\s+```\w*\n(?P<after>.*?)```",
    re.DOTALL,
)
TOKEN = re.compile(r"%?\w+|\S")
PRINTING = ["--mlir-print-debuginfo=false", "--mlir-print-local-scope"]
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def match_at(wanted: list[str], found: list[str], names: dict[str, str]) -> dict[str, str] | None:
    """Gives `names` with the values that `wanted` is the first to name, if the tokens agree."""
    names = dict(names)
    for token, actual in zip(wanted, found, strict=True):
        is_value = token.startswith("%") and actual.startswith("%")
        if actual != (names.setdefault(token, actual) if is_value else token):
            return None
    return names


def find_missing(after: str, output: str) -> str | None:
    """Gives the first piece of `after` that `output` does not have in its turn."""
    tokens, position, names = TOKEN.findall(output), 0, {}
    for piece in after.split("..."):
        wanted = TOKEN.findall(piece)
        for start in range(position, len(tokens) - len(wanted) + 1):
            bound = match_at(wanted, tokens[start : start + len(wanted)], names)
            if bound is not None:
                position, names = start + len(wanted), bound
                break
        else:
            return piece.strip()
    return None


def run(flags: list[str], before: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["graft-opt", *flags, *PRINTING],
        input=before,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def find_problem(name: str, example: re.Match[str]) -> str | None:
    *earlier, last = flags = shlex.split(example["flags"])
    if last.partition("=")[0] != f"--{name}":
        return "the command does not end with this pass"
    # The CPU back end compiles only for the kind of processor that it runs on.
    if "x86-64" in example["flags"] and not IS_X86:
        return None
    result = run(flags, example["before"])
    if result.returncode != (1 if example["verb"] == "reports" else 0):
        return f"graft-opt exited with {result.returncode}:\n{result.stdout}"
    if missing := find_missing(example["after"], result.stdout):
        return f"the output lacks\n{missing}\nIt is\n{result.stdout}"
    if not find_missing(example["after"], run(earlier, example["before"]).stdout):
        return "the example holds without the pass"
    return None


def main(page: Path) -> int:
    _, *parts = HEADING.split(page.read_text(encoding="utf-8"))
    problems = [] if parts else [f"{page} has no passes"]
    for name, description in zip(parts[::2], parts[1::2], strict=True):
        examples = list(EXAMPLE.finditer(description))
        found = [find_problem(name, each) for each in examples] or ["it has no example"]
        problems += [f"{name}: {problem}" for problem in found if problem]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
