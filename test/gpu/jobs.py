"""Runs jobs in processes of their own. While one is timed, all the others are stopped.

So results come as they are ready, and the processor and the GPU are quiet for each timing.
"""

import contextlib
import dataclasses
import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback
import warnings
from multiprocessing import connection

TIMING_SECONDS = 40
OUT_OF_TIME = "it ran out of time"


@dataclasses.dataclass
class Job:
    """`function`, a dotted name, takes a `Channel` and `arguments`, and gives a problem or None."""

    part: str
    name: str
    function: str
    arguments: tuple
    # Whether it may be stopped for another's timing.
    can_pause: bool = True


class Channel:
    """A job's way to the process that started it."""

    def __init__(self, pipe):
        self._pipe = pipe

    def note(self, **figures):
        """Add to the job's result, which has these even if it is cut short. So may a `problem`."""
        self._pipe.send(("note", figures))

    def say(self, text):
        self._pipe.send(("say", text))

    def take_machine(self):
        """Return once all other jobs are stopped. They stay so until this one ends."""
        self._pipe.send(("ready", None))
        self._pipe.recv()


class _Worker:
    def __init__(self, job, log):
        self.job, self._log, self._figures = job, log, {}
        self.is_ready = self.is_done = False
        self.pipe, theirs = multiprocessing.Pipe()
        # Compilers that it starts are in its group, so signals reach them too.
        with theirs, (log.folder / "jobs.log").open("a") as output:
            self._process = subprocess.Popen(
                [sys.executable, __file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self.pipe.send((sys.path, job.function, job.arguments))

    def signal(self, number):
        if not self.is_done:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.is_done = True
        # A process can hang in the driver.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def finish(self, problem):
        self.kill()
        problem = self._figures.pop("problem", problem)
        self._log.add(self.job.part, self.job.name, problem, **self._figures)

    def receive(self):
        try:
            kind, content = self.pipe.recv()
        except (EOFError, OSError):
            kind, content = "done", "its process died; see jobs.log"
        if kind == "note":
            self._figures |= content
        elif kind == "say":
            print(content, flush=True)
        elif kind == "ready":
            self.is_ready = True
        else:
            self.finish(content)

    def time(self, others):
        for each in others:
            each.signal(signal.SIGSTOP)
        end = time.monotonic() + TIMING_SECONDS
        # If it has died, `receive` finds that.
        with contextlib.suppress(OSError):
            self.pipe.send(None)
        while not self.is_done and self.pipe.poll(max(end - time.monotonic(), 0)):
            self.receive()
        if not self.is_done:
            self.finish(OUT_OF_TIME)
        for each in others:
            each.signal(signal.SIGCONT)


def run(pending, slots, deadlines, log):
    """Start the jobs in order, `slots` at a time. Each must be ready by its part's deadline."""
    pending, workers = list(pending), []
    try:
        while pending or workers:
            now = time.monotonic()
            for job in [each for each in pending if now > deadlines[each.part]]:
                pending.remove(job)
                log.add(job.part, job.name, OUT_OF_TIME)
            for each in workers:
                if now > (max(deadlines.values()) if each.is_ready else deadlines[each.job.part]):
                    each.finish(OUT_OF_TIME)
            workers = [each for each in workers if not each.is_done]
            ready = [each for each in workers if each.is_ready]
            can_time = ready and all(each.job.can_pause for each in workers)
            if can_time:
                ready[0].time([each for each in workers if each is not ready[0]])
            # One that waits for its timing needs no core, but holds memory.
            elif pending and len(workers) < slots + min(len(ready), slots // 2):
                workers.append(_Worker(pending.pop(0), log))
            elif workers:
                arrived = connection.wait([each.pipe for each in workers], 1)
                for each in workers:
                    if each.pipe in arrived:
                        each.receive()
            workers = [each for each in workers if not each.is_done]
    finally:
        for each in workers:
            each.kill()


def _serve(pipe):
    sys.path[:], name, arguments = pipe.recv()
    warnings.simplefilter("ignore")
    module, function = name.rsplit(".", 1)
    try:
        problem = getattr(importlib.import_module(module), function)(Channel(pipe), *arguments)
    except Exception:
        problem = traceback.format_exc()[-1500:]
    pipe.send(("done", problem))


if __name__ == "__main__":
    _serve(connection.Connection(int(sys.argv[1])))
