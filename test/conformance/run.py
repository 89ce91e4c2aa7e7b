"""Compares Graft with eager PyTorch on core ATen, `op_db`, `module_db` and `optim_db`.

Each entry counts as compiled, fell back, wrong, or untraceable if dynamo's own `aot_eager` back end
fails on it too. The exit status is 1 if any is wrong.
"""

import argparse
import collections
import fnmatch
import functools
import json
import logging
import multiprocessing.connection
import sys
import time
import warnings
from pathlib import Path

import core
import judging
import modules
import optimizers
import page
import samples
import torch

TIMEOUT_SECONDS = 600
TITLES = {
    "core": "core ATen",
    "": "op_db",
    "module": "module_db",
    "gradient": "gradients of op_db",
    "training": "gradients of module_db",
    "optimizer": "optim_db",
}


def _serve(job, pipe):
    # PyTorch replaces its thread pool after a fork, and autograd's thread would race to do so.
    torch.set_num_threads(1)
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
        "patterns",
        nargs="*",
        default=["*"],
        help=f"'nn.*', or with a prefix of {[*TITLES]}",
    )
    parser.add_argument("--target", choices=["cpu", "cuda", "cuda-sim"], default="cpu")
    parser.add_argument("--dtype", default="float32", help="of the samples")
    parser.add_argument("--samples", type=int, default=10, help="the most for one entry")
    parser.add_argument("--training-samples", type=int, default=5, help="the same, in training")
    parser.add_argument("--keep", type=Path, help="a file of verdicts, which this run adds to")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=multiprocessing.cpu_count())
    parser.add_argument("--page", type=Path, help="write the page of operator support here")
    return parser.parse_args()


def list_jobs(options):
    dtype, target = getattr(torch, options.dtype), options.target
    device = "cuda" if target == "cuda" else "cpu"
    jobs = {
        f"core:{name}": functools.partial(core.judge_overload, name, target)
        for name in (core.get_overloads() if dtype == torch.float32 else ())
    }

    def add(prefix, judge, entries, count, **more):
        for name, entry in entries.items():
            arguments = entry, dtype, target, count, options.seed
            jobs[prefix + name] = functools.partial(judge, *arguments, **more)

    add("", samples.judge_entry, samples.get_entries(dtype, device), options.samples)
    add("module:", modules.judge_entry, modules.get_entries(dtype), options.samples)
    if dtype.is_floating_point:
        count, entries = options.training_samples, samples.get_differentiable_entries(dtype, device)
        add("gradient:", samples.judge_entry, entries, count, gradients=True)
        add("training:", modules.judge_entry, modules.get_entries(dtype), count, gradients=True)
        add("optimizer:", optimizers.judge_entry, optimizers.get_entries(), count)
    return jobs


def main():
    options = parse_arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    target = options.target
    jobs = {
        name: x
        for name, x in list_jobs(options).items()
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
    if options.keep:
        kept = json.loads(options.keep.read_text()) if options.keep.exists() else {}
        verdicts = {name: judging.Verdict(*x) for name, x in kept.items()} | verdicts
        options.keep.write_text(
            json.dumps({name: [x.kind, x.detail] for name, x in verdicts.items()})
        )
    groups = {title: {} for title in TITLES.values()}
    for name in sorted(verdicts, key=str.lower):
        prefix, _, own = name.rpartition(":")
        groups[TITLES[prefix]][own] = verdicts[name]
    for title, group in groups.items():
        counts = collections.Counter(verdict.kind for verdict in group.values())
        print(f"{title}: {len(group)} entries, {dict(counts)}")
    if options.page:
        options.page.write_text(page.write(groups, options))
    return any(verdict.kind == judging.WRONG for verdict in verdicts.values())


if __name__ == "__main__":
    sys.exit(main())
