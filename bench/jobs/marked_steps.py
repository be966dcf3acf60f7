"""Prints, as JSON, the result of the one measurement that its argument names."""

import contextlib
import json
import statistics
import sys
import time
import timeit

import runvitals


def calls() -> dict[str, float]:
    """Nanoseconds of CPU time for each kind of mark, and for an empty context manager."""
    statements = {
        "step": "runvitals.step()",
        "phase": "with runvitals.phase('forward'): pass",
        "peer": "with contextlib.nullcontext(): pass",
    }
    modules = {"runvitals": runvitals, "contextlib": contextlib}
    return {
        name: timeit.timeit(statement, timer=time.thread_time, number=200_000, globals=modules)
        * 5e3
        for name, statement in statements.items()
    }


def work() -> None:
    end = time.thread_time() + 0.001
    while time.thread_time() < end:
        pass


def marked() -> None:
    with runvitals.phase("work"):
        work()
    runvitals.step()


def training() -> float:
    """The CPU time of 5,000 steps of 1 ms with marks over as many without, in turns of 50."""
    with_marks, without = (timeit.Timer(step, timer=time.thread_time) for step in (marked, work))
    return statistics.median(with_marks.timeit(50) / without.timeit(50) for _ in range(100))


def flood() -> float:
    """Makes 100,000 steps a second, each with a phase, and returns for how many seconds."""
    began = time.perf_counter()
    for number in range(1_000_000):
        with runvitals.phase("work"):
            while time.perf_counter() < began + number / 100_000:
                pass
        runvitals.step()
    return time.perf_counter() - began


if __name__ == "__main__":
    print(json.dumps({"calls": calls, "training": training, "flood": flood}[sys.argv[1]]()))
