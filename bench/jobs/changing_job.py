"""Usage: changing_job.py SECONDS

A light job that never repeats itself: its processes, threads, functions, phases and memory keep
changing, so that anything which a monitor keeps for each of them adds up.
"""

from __future__ import annotations

import itertools
import os
import random
import subprocess
import sys
import threading
import time
from typing import Any

import runvitals

# Enough new functions to fill every bounded table within minutes.
DEPTH = 8


def in_a_new_function(number: int) -> None:
    calls = [*(f"work_{number}_{depth}" for depth in range(DEPTH)), "rest"]
    source = "\n".join(f"def {outer}(): {inner}()" for outer, inner in zip(calls, calls[1:]))
    scope: dict[str, Any] = {"rest": lambda: time.sleep(0.05)}
    exec(compile(source, f"generated_{number}.py", "exec"), scope)
    scope[calls[0]]()


def in_a_fork(number: int) -> None:
    if (child := os.fork()) == 0:
        with runvitals.phase("worker"):
            in_a_new_function(number)
        os._exit(0)
    os.waitpid(child, 0)


def in_a_thread(number: int) -> None:
    thread = threading.Thread(target=in_a_new_function, args=[number], name=f"thread-{number}")
    thread.start()
    thread.join()


def in_a_program(number: int) -> None:
    subprocess.run(["sleep", f"0.05{number:09}"], check=True)


def main(seconds: float) -> None:
    end = time.monotonic() + seconds
    ways = itertools.cycle([in_a_new_function, in_a_fork, in_a_thread, in_a_program])
    steps = 0
    while time.monotonic() < end:
        with runvitals.phase(f"stage {steps // 7 % 50}"):
            batch = b"x" * random.randrange(1 << 20)
            next(ways)(steps)
            time.sleep(0.05)
            del batch
        runvitals.step()
        steps += 1
    print(steps)


if __name__ == "__main__":
    main(float(sys.argv[1]))
