"""Times transformers' `generate` under `torch.compile`, with an empty cache and then a full one.

Each time is from a process of its own, and starts at `torch.compile`, once the model is loaded.
"Dynamo alone" has a backend that compiles nothing, so no cache of a backend's can beat it.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

PROMPT = "The history of the compiler begins"
TOKENS = 8
# In the order in which they run, with one cache.
BACKENDS = {"first process": "graft", "second process": "graft", "dynamo alone": "eager"}


class Clock:
    """A streamer that notes when each token comes, after the prompt."""

    def __init__(self, read):
        self.read, self.start, self.seconds = read, read(), []

    def put(self, _ids):
        self.seconds.append(self.read() - self.start)

    def end(self):
        del self.seconds[0]


def read_processor_time():
    """This counts graft-compile, which has ended by the time a token comes."""
    return sum(os.times()[:4])


def generate(options, backend, cache):
    """Return the seconds until the first and the last token."""
    os.environ["GRAFT_CACHE"] = cache
    os.environ.pop("GRAFT_CACHE_MB", None)
    import torch
    import transformers as hf

    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.set_num_threads(options.threads)
    model = hf.AutoModelForCausalLM.from_pretrained(options.model)
    inputs = dict(hf.AutoTokenizer.from_pretrained(options.model)(PROMPT, return_tensors="pt"))
    inputs |= {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS, "do_sample": False}

    clock = Clock(read_processor_time if options.processor_time else time.perf_counter)
    model.forward = torch.compile(model.forward, backend=backend)
    tokens = model.generate(**inputs, streamer=clock)

    del model.forward
    if not torch.equal(tokens, model.generate(**inputs)):
        raise RuntimeError(f"the backend {backend} gives other tokens than eager")
    return clock.seconds[0], clock.seconds[-1]


def measure_round(options):
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as cache,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        return {x: pool.submit(generate, options, BACKENDS[x], cache).result() for x in BACKENDS}


def main():
    parser = argparse.ArgumentParser(prog="./dev bench startup", description=__doc__)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name or a folder")
    parser.add_argument(
        "--wanted",
        type=float,
        default=0.6,
        metavar="SHARE",
        help="fail if the second process needs more of the first one's time for its first token",
    )
    parser.add_argument(
        "--processor-time", action="store_true", help="count that, for a machine that is busy"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [measure_round(options) for _ in range(options.rounds)]

    def summarize(name, at):
        shares = (each[name][at] / each["first process"][at] for each in rounds)
        return statistics.median(each[name][at] for each in rounds), statistics.median(shares)

    headings = "first token s", "share", f"{TOKENS} tokens s", "share"
    print(" " * 16 + "".join(f"{heading:>15}" for heading in headings))
    for name in BACKENDS:
        print(f"{name:16}" + "".join(f"{x:15.2f}" for at in (0, 1) for x in summarize(name, at)))
    return summarize("second process", 0)[1] > options.wanted


if __name__ == "__main__":
    sys.exit(main())
