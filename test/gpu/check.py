"""Checks Graft against eager PyTorch on a GPU, and times it beside eager and Inductor.

The usual parts share the machine and end within a time limit: "features" (the tests of what has
had the least time on hardware), "zoo" (the reference models, checked and timed), "wider" (the
benchmarks' other models) and "generation" (a Generator, in tokens per second). Others run first,
with no limit, if they are named: "cases" (behaviour under torch.compile), "tests" (the test suite's
CUDA half, which needs pytest) and "sanitizer" (the kernel tests under compute-sanitizer). Each
result is printed, and added to results.jsonl, as it comes.
"""

import argparse
import importlib.util
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import features
import jobs
import summary

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / folder) for folder in ("benchmarks", "test/python", "test/reference")]

# Each usual part's share of the time. Generation has all of it, beside the others.
SHARES = {"features": 3.5, "zoo": 3, "wider": 2, "generation": 0}
PARTS = [*SHARES, "cases", "tests", "sanitizer"]
DTYPES = ["float32", "bfloat16", "float16"]
SANITIZED = ["gpu_kernels", "gpu_launches", "gpu_splits", "sampling"]
# These need the build, the documentation, or packages that the machine may lack.
NOT_BUNDLED = ["conformance", "distributed", "docs", "install", "onednn"]


class Log:
    def __init__(self, folder):
        self.folder, self.results, self._start = folder, [], time.monotonic()
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, part, name, problem=None, **figures):
        seconds = round(time.monotonic() - self._start)
        result = {"part": part, "name": name, "problem": problem, "second": seconds, **figures}
        self.results.append(result)
        with (self.folder / "results.jsonl").open("a") as file:
            print(json.dumps(result), file=file)
        shown = ", ".join(
            f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
            for key, value in figures.items()
            if isinstance(value, int | float | str)
        )
        outcome = f"FAILED {problem}; " if problem else "" if "skipped" in figures else "ok "
        print(f"[{seconds:3} s] {part} {name}: {outcome}{shown}".rstrip("; "), flush=True)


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
    lines = [line for line in output.read_text().splitlines() if line.strip(" =")][-2:]
    log.add("pytest", name, f"see {output}" if status else None, summary=lines)
    print(*lines, sep="\n", flush=True)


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
    arguments = [f"test/python/test_{name}.py" for name in SANITIZED]
    if importlib.util.find_spec("xdist"):
        arguments.append(f"--numprocesses={max(options.jobs // 3, 1)}")

    def run(check):
        wrapper = [tool, f"--tool={check}", "--error-exitcode=1", "--target-processes=all"]
        run_pytest(check, arguments, options, log, wrapper)

    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ["memcheck", "racecheck", "synccheck"]))
    del os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"]


def plan_models(part, names, batches, options):
    for name, dtype, batch in itertools.product(names, options.dtypes, batches):
        label = f"{name} {dtype} batch {batch}"
        yield jobs.Job(part, label, "models.check_and_time", (name, dtype, batch, options))


def plan_jobs(options, log):
    """Return them in the order in which they start."""
    import catalog

    if unknown := set(options.models) - catalog.MODELS.keys():
        sys.exit(f"there is no model {', '.join(unknown)}; they are {', '.join(catalog.MODELS)}")
    names = options.models or list(catalog.MODELS)
    # The decoder, which is the zoo's last, takes the longest to compile.
    zoo = [name for name in reversed(catalog.ZOO) if name in names]
    wider = [name for name in names if name not in catalog.ZOO]
    if "wider" in options.parts and options.target != "cuda" and not options.models:
        log.add(
            "wider", "the wider models", skipped="they have no tiny forms; name one with --models"
        )
        wider = []
    # Generation takes minutes to compile, so it starts first and ends among the last.
    planned = [
        jobs.Job("generation", f"smollm2-135m {x}", "generation.check_and_time", (x, options))
        for x in options.dtypes
    ]
    planned += features.plan(options)
    planned += plan_models("zoo", zoo, options.batches, options)
    planned += plan_models("wider", wider, [1], options)
    return [job for job in planned if job.part in options.parts]


def run_jobs(options, log):
    """A part may use what those before it have left of their shares of the time."""
    start, seconds = time.monotonic(), 60 * options.minutes
    shares = {part: share for part, share in SHARES.items() if part in options.parts}
    ends = dict(zip(shares, itertools.accumulate(shares.values()), strict=True))
    total = sum(shares.values())
    deadlines = {
        part: start + seconds * (end / total if total else 1) for part, end in ends.items()
    }
    jobs.run(plan_jobs(options, log), options.jobs, deadlines, log)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default: {' '.join(SHARES)}")
    parser.add_argument("--target", choices=["cuda", "cuda-sim"], default="cuda")
    parser.add_argument("--models", nargs="+", default=[], help="names in benchmarks/catalog.py")
    parser.add_argument("--dtypes", nargs="+", choices=DTYPES, default=["bfloat16"])
    parser.add_argument("--batches", nargs="+", type=int, help="for the zoo; by default: 1 16")
    parser.add_argument("--peers", nargs="*", choices=["inductor", "graft-backend"])
    parser.add_argument("--profile", action="store_true", help="record the time of each kernel")
    parser.add_argument("--minutes", type=float, default=8.5, help="the usual parts' time limit")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--out", type=Path, default=Path("graft-gpu-results"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}; they are {', '.join(PARTS)}")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    options.parts = options.parts or list(SHARES)
    options.is_timed = options.target == "cuda"
    options.batches = options.batches or ([1, 16] if options.is_timed else [1])
    if options.peers is None:
        options.peers = ["inductor"] * options.is_timed
    return options


def main():
    options = parse_arguments()
    # So the jobs are ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = Log(options.out.resolve())
    import torch

    if options.target == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU here; --target cuda-sim rehearses without one")
    device = torch.cuda.get_device_name() if options.target == "cuda" else "simulator"
    log.add("machine", f"{device}, torch {torch.__version__}")
    os.environ.setdefault("OMP_NUM_THREADS", "2")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "2")
    with tempfile.TemporaryDirectory() as toolkit:
        borrow_toolkit(Path(toolkit))
        try:
            for part in (each for each in options.parts if each not in SHARES):
                globals()[f"check_{part}"](options, log)
            if SHARES.keys() & options.parts:
                run_jobs(options, log)
        except KeyboardInterrupt:
            log.add("run", "all", "it was interrupted")
    print("", *summary.describe(log.results), sep="\n")
    failures = sum(each["problem"] is not None for each in log.results)
    print(f"{failures} failed or ran out of time; the results are in {log.folder}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
