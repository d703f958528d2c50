"""Two ways to get a curve from a peer: pause one run, or make several. Only training is on the clock."""

import math
import time
from collections.abc import Callable, Iterator

import numpy as np
from cases import Snapshot

Reader = Callable[[], dict[str, np.ndarray]]


def paused(advance: Callable[[int], object], read: Reader, length: int, budget: float) -> Iterator[Snapshot]:
    """One run of `length` steps, read each time that it has grown by half."""
    done, seconds, stride = 0, 0.0, math.ceil(length / 100)
    while stride > 0:
        started = time.perf_counter()
        advance(stride)
        taken = time.perf_counter() - started
        done, seconds = done + stride, seconds + taken
        yield Snapshot(seconds, done, read(), "length" if done == length else "budget")
        affordable = int((budget - seconds) * stride / taken) if seconds < 0.95 * budget else 0
        stride = min(max(done // 2, math.ceil(length / 100)), length - done, affordable)


def restarted(train: Callable[[int], Reader], first: int, length: int, budget: float) -> Iterator[Snapshot]:
    """Separate runs, each about four times the last, up to `length` steps or the longest that fits the budget."""
    steps, before = first, (0, 0.0)
    while True:
        started = time.perf_counter()
        read = train(steps)
        seconds = time.perf_counter() - started
        yield Snapshot(seconds, steps, read(), "length" if steps == length else "budget")
        del read  # or two models would count towards the peak memory
        pace = max((seconds - before[1]) / (steps - before[0]), 0.25 * seconds / steps)  # leaves out the set-up
        last = min(length, steps + int((budget - seconds) / pace))
        if last <= steps or (last < length and seconds > 0.6 * budget):
            return
        rungs_between = max(0, int(math.log(last / (2 * steps), 4)))
        steps, before = last // 4**rungs_between, (steps, seconds)
