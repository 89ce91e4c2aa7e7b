"""Compares Graft with eager PyTorch on core ATen and on PyTorch's `op_db` and `module_db`.

Each entry counts as compiled, fell back, wrong, or untraceable if dynamo's own `aot_eager` back end
fails on it too. The exit status is 1 if any is wrong.
"""

import argparse
import collections
import fnmatch
import functools
import logging
import multiprocessing.connection
import sys
import time
import warnings
from pathlib import Path

import core
import judging
import modules
import page
import samples
import torch

TIMEOUT_SECONDS = 600


def _serve(job, pipe):
    try:
        pipe.send(job())
    except Exception as error:
        pipe.send(judging.Verdict(judging.WRONG, f"the sample itself fails: {error!r}"))


def run_jobs(jobs, processes):
    """Yield each name and its verdict. Every job has a process of its own, so may crash."""
    context, waiting, running = multiprocessing.get_context("fork"), list(jobs)[::-1], {}
    while waiting or running:
        while waiting and len(running) < processes:
            name, (ours, theirs) = waiting.pop(), context.Pipe(duplex=False)
            process = context.Process(target=_serve, args=(jobs[name], theirs))
            process.start()
            theirs.close()
            running[ours] = name, process, time.monotonic()
        for pipe in multiprocessing.connection.wait(list(running), timeout=1):
            name, process, _ = running.pop(pipe)
            try:
                verdict = pipe.recv()
            except EOFError:
                verdict = judging.Verdict(judging.WRONG, "it crashed or hung")
            process.kill()
            process.join()
            yield name, verdict
        for _, process, start in running.values():
            if time.monotonic() - start > TIMEOUT_SECONDS:
                process.kill()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", default=["*"], help="names such as 'core:add*', 'nn.*' or 'module:*'"
    )
    parser.add_argument("--target", choices=["cpu", "cuda", "cuda-sim"], default="cpu")
    parser.add_argument("--dtype", default="float32", help="of the samples")
    parser.add_argument("--samples", type=int, default=10, help="the most for one entry")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--page", type=Path, help="write the page of operator support here")
    return parser.parse_args()


def main():
    options = parse_arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    dtype, target = getattr(torch, options.dtype), options.target
    jobs = {
        f"core:{name}": functools.partial(core.judge_overload, name, target)
        for name in (core.get_overloads() if dtype == torch.float32 else ())
    } | {
        name: functools.partial(
            samples.judge_entry, entry, dtype, target, options.samples, options.seed
        )
        for name, entry in samples.get_entries(dtype, "cuda" if target == "cuda" else "cpu").items()
    }
    jobs |= {
        f"module:{name}": functools.partial(
            modules.judge_entry, entry, dtype, target, options.samples, options.seed
        )
        for name, entry in modules.get_entries(dtype).items()
    }
    jobs = {
        name: x
        for name, x in jobs.items()
        if any(fnmatch.fnmatch(name, each) for each in options.patterns)
    }
    # The jobs inherit what a first compilation imports. One on a GPU could not be forked.
    if target != "cuda":
        judging.judge(torch.var, [((torch.ones(2),), {})])
    verdicts = {}
    for name, verdict in run_jobs(jobs, options.processes):
        verdicts[name] = verdict
        if verdict.kind != judging.COMPILED:
            print(f"{name}: {verdict.kind}: {verdict.detail}".removesuffix(": "), flush=True)
    titles = {"core": "core ATen", "": "op_db", "module": "module_db"}
    groups = {title: {} for title in titles.values()}
    for name in sorted(verdicts, key=str.lower):
        prefix, _, own = name.rpartition(":")
        groups[titles[prefix]][own] = verdicts[name]
    for title, group in groups.items():
        counts = collections.Counter(verdict.kind for verdict in group.values())
        print(f"{title}: {len(group)} entries, {dict(counts)}")
    if options.page:
        options.page.write_text(page.write(groups, options))
    return any(verdict.kind == judging.WRONG for verdict in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
