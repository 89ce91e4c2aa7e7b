"""The examples of the README and of docs/ run as they are printed, in order, page by page.

A `python` block is run. One with `file=NAME` is saved under that name. In a `console` block, each
line after `$ ` is a command, and the lines below it must appear, in order, in what it prints.
There `...` stands for any text, and `$GRAFT` is a folder in which Graft is installed.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from installation import install

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(python|console|\w+ file=\S+)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def run_console(text):
    for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *lines = entry.splitlines()
        printed = subprocess.check_output(["bash", "-o", "pipefail", "-c", command], text=True)
        rest = " ".join(printed.split())
        for part in (part for line in lines for part in line.split("...")):
            wanted = " ".join(part.split())
            assert wanted in rest, f"`{command}` did not print `{wanted}`"
            rest = rest[rest.index(wanted) + len(wanted) :]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    )
    namespace, text = {"__name__": "__main__"}, page.read_text(encoding="utf-8")
    if "$GRAFT/" in text:
        monkeypatch.setenv("GRAFT", str(install(monkeypatch)))
    for found in BLOCK.finditer(text):
        block = textwrap.dedent(found[2])
        if found[1] == "console":
            run_console(block)
        elif found[1] == "python":
            # The blank lines make a traceback give the page's line.
            source = "\n" * text.count("\n", 0, found.start(2)) + block
            exec(compile(source, str(page), "exec"), namespace)
        else:
            Path(found[1].partition("=")[2]).write_text(block)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
