"""A new environment outside the checkout gets a working Graft, from a wheel or from git.

It has the newest PyTorch, as a new user would. That is a download, so these run only as
`./dev test test/packaging`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new user") / "venv"
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin/pip", "install", "pytest", "torch", "transformers")
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_the_tools_run(environment, source, tmp_path):
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        wanted = ROOT / call(ROOT / "dev", "wheel").splitlines()[-1]
    call(environment / "bin/pip", "uninstall", "--yes", "graft-mlir")
    call(environment / "bin/pip", "install", wanted)
    call(environment / "bin/pip", "install", "graft-mlir[cuda]")

    (library,) = environment.glob("lib/*/site-packages/graft/_native/lib/libGraftTools.so")
    linked = call("ldd", library)
    assert not any(name in linked for name in ("LLVM", "MLIR", "not found"))
    # No compiler, linker or ptxas can be found on this path.
    bare = {
        key: value for key, value in os.environ.items() if not key.startswith(("CUDA", "GRAFT"))
    }
    bare |= {"PATH": str(environment / "bin"), "GRAFT_CACHE_MB": "0"}
    shutil.copy(ROOT / "examples/embed_sentences.py", tmp_path)
    for command, expected in [
        (["python", "embed_sentences.py", "--out", "."], "sm_90 cubin"),
        (["graft-opt", "minilm.mlir", "--graft-prepare"], "graft.linear"),
        (["graft-compile", "minilm.mlir", "-o", "m.graft"], ""),
        (["graft-run", "m.graft", "--describe"], "input input_ids: int64"),
        (["graft-lsp-server", "--version"], "LLVM"),
    ]:
        assert expected in call(*command, cwd=tmp_path, env=bare)
    if source == "wheel":
        # These lean hardest on PyTorch's private API.
        topics = "backend", "behaviour", "branches", "guards", "weightless"
        tests = [f"test/python/test_{topic}.py" for topic in topics]
        call("pytest", "-q", "-k", "not sim", *tests, cwd=ROOT, env=bare)


def test_without_the_toolchain_the_build_says_what_to_install(environment, tmp_path):
    words = ["wheel", "--no-deps", f"git+{ROOT.as_uri()}", f"-Ccmake.define.MLIR_DIR={tmp_path}"]
    done = subprocess.run(
        [environment / "bin/pip", *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode
    assert "apt-get install clang-22" in done.stdout + done.stderr
