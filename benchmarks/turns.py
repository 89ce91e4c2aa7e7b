"""Times contenders that share a process. They take turns, so that a drift reaches all alike."""

import statistics
import time


def _time_turn(run, seconds):
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 2:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def take_turns(runs, rounds, seconds, pause=0.0):
    """Return each contender's fastest call in each round. Idle threads stop spinning in `pause`."""
    times = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(pause)
            times[name].append(_time_turn(run, seconds))
    return times


def compute_speedup(own, peer):
    """Return the median, over the rounds, of the ratio in one."""
    return statistics.median(theirs / ours for ours, theirs in zip(own, peer, strict=True))


def describe_fallbacks(program):
    operators = sorted({each.operator for each in program.explain().fallbacks})
    return f"  falls back: {', '.join(operators)}" if operators else ""
