"""Checks Graft against eager PyTorch on a GPU, and times it beside eager and Inductor.

The parts are "cases" (behaviour under torch.compile), "zoo" (the reference models, checked and
timed), "tests" (the test suite's CUDA half, which needs pytest) and "sanitizer" (the kernel tests
under compute-sanitizer). Each result is printed, and added to results.jsonl, as it comes.
"""

import argparse
import importlib.util
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("benchmarks", "test/python", "test/reference")]

PARTS = ["cases", "zoo", "tests", "sanitizer"]
# These need the build, the documentation, or packages that the machine may lack.
NOT_BUNDLED = ["conformance", "distributed", "docs", "install", "onednn"]


class Log:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.failures = folder, 0

    def add(self, part, name, problem=None, **figures):
        self.failures += problem is not None
        with (self.folder / "results.jsonl").open("a") as file:
            print(
                json.dumps({"part": part, "name": name, "problem": problem, **figures}), file=file
            )
        shown = ", ".join(f"{k} {v:.3g}" for k, v in figures.items() if isinstance(v, int | float))
        print(f"{part} {name}: {'FAILED ' + problem if problem else 'ok'} {shown}", flush=True)


def borrow_toolkit(folder):
    """Without the CUDA toolkit, use the ptxas and libdevice of PyTorch's Triton."""
    triton = importlib.util.find_spec("triton")
    if shutil.which("ptxas") or not triton:
        return
    backend = Path(triton.origin).parent / "backends" / "nvidia"
    (folder / "nvvm").mkdir()
    (folder / "nvvm" / "libdevice").symlink_to(backend / "lib")
    (folder / "bin").symlink_to(backend / "bin")
    os.environ.setdefault("GRAFT_CUDA_TOOLKIT", str(folder))


def run_case(name, target):
    import behaviour
    import torch

    torch.backends.cudnn.allow_tf32 = False
    try:
        behaviour.check_case(name, target)
    except Exception as error:
        return " ".join(str(error).split())[:300]
    return None


def check_cases(options, log):
    import behaviour

    names = list(behaviour.CASES)
    with multiprocessing.get_context("spawn").Pool(min(options.jobs, 8)) as pool:
        pending = [pool.apply_async(run_case, (name, options.target)) for name in names]
        for name, outcome in zip(names, pending, strict=True):
            log.add("cases", name, outcome.get())


def check_zoo(options, log):
    import models

    models.check_and_time(options, log)


def run_pytest(name, arguments, options, log, wrapper=()):
    chosen = "cuda-sim" if options.target == "cuda-sim" else "(cuda and not sim) or on_hardware"
    command = [*wrapper, sys.executable, "-m", "pytest", "-q", "--tb=short", "-k", chosen]
    command += ["-p", "report_at_once", "--disable-warnings"]
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    output = log.folder / f"{name}.log"
    with output.open("w") as file:
        status = subprocess.call(
            [*command, *arguments], cwd=ROOT, env=environment, stdout=file, stderr=file
        )
    summary = [line for line in output.read_text().splitlines() if line.strip(" =")][-2:]
    log.add("pytest", name, f"see {output}" if status else None, summary=summary)
    print(*summary, sep="\n", flush=True)


def check_tests(options, log):
    arguments = [f"--ignore=test/python/test_{name}.py" for name in NOT_BUNDLED]
    if importlib.util.find_spec("xdist"):
        arguments.append(f"--numprocesses={options.jobs}")
    run_pytest("tests", arguments, options, log)


def check_sanitizer(options, log):
    tool = shutil.which("compute-sanitizer")
    if not tool or options.target != "cuda":
        log.add("sanitizer", "all", "it needs a GPU, and compute-sanitizer on the PATH")
        return
    # Each tensor must be an allocation of its own, for an overrun to be seen.
    os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
    arguments = ["test/python/test_gpu_kernels.py", f"--numprocesses={max(options.jobs // 3, 1)}"]

    def run(check):
        wrapper = [tool, f"--tool={check}", "--error-exitcode=1", "--target-processes=all"]
        run_pytest(check, arguments, options, log, wrapper)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ["memcheck", "racecheck", "synccheck"]))
    del os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default: cases zoo")
    parser.add_argument("--target", choices=["cuda", "cuda-sim"], default="cuda")
    parser.add_argument("--models", nargs="+", help="names in test/reference/zoo.py")
    parser.add_argument("--dtypes", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1])
    parser.add_argument("--peers", nargs="*", choices=["inductor", "graft-backend"])
    parser.add_argument("--profile", action="store_true", help="record the time of each kernel")
    parser.add_argument("--minutes", type=float, default=7, help="the most to wait for compilers")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path("graft-gpu-results"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}; they are {', '.join(PARTS)}")
    options.deadline = time.monotonic() + 60 * options.minutes
    return options


def main():
    options = parse_arguments()
    import torch

    if options.target == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU here; --target cuda-sim rehearses without one")
    log = Log(options.out.resolve())
    device = torch.cuda.get_device_name() if options.target == "cuda" else "simulator"
    log.add("machine", f"{device}, torch {torch.__version__}")
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    with tempfile.TemporaryDirectory() as toolkit:
        borrow_toolkit(Path(toolkit))
        for part in options.parts or PARTS[:2]:
            start = time.monotonic()
            globals()[f"check_{part}"](options, log)
            log.add(part, "finished", seconds=time.monotonic() - start)
    print(f"{log.failures} failed; the results are in {log.folder}")
    return 1 if log.failures else 0


if __name__ == "__main__":
    sys.exit(main())
