"""Forks 8 ranks, each with a simulated GPU, 8 workers and 30 threads, until standard input ends.

A rank computes for 1 ms in each step of 50, and a worker for 2 ms in 400. Four of a rank's threads
wake ten times a second, as watchdogs do, and the others sleep. Prints its pid once all are running.
"""

import os
import threading
import time
from functools import partial
from typing import Callable

from forked_workers import input_ends_within
from gpu_sim import GIB, GpuSim

RANKS = 8
WORKERS = 8
THREADS = 30
WAKING_THREADS = 4


def work_in_steps(busy_seconds: float, idle_seconds: float) -> None:
    while not input_ends_within(idle_seconds):
        end = time.thread_time() + busy_seconds
        while time.thread_time() < end:
            sum(range(1000))


def fork(work: Callable[[], None]) -> int:
    if (child := os.fork()) == 0:
        work()
        os._exit(0)
    return child


def be_rank(index: int, ready: int) -> None:
    workers = [fork(partial(work_in_steps, 0.002, 0.4)) for _ in range(WORKERS)]
    for number in range(THREADS - 1):
        pause = 0.1 if number < WAKING_THREADS else 3600
        threading.Thread(target=work_in_steps, args=(0, pause), daemon=True).start()
    GpuSim.inherited().gpu(index).hold(os.getpid(), 20 * GIB, 90)
    os.write(ready, b".")
    work_in_steps(0.001, 0.05)
    for worker in workers:
        os.waitpid(worker, 0)


def main() -> None:
    readiness, ready = os.pipe()
    ranks = [fork(partial(be_rank, index, ready)) for index in range(RANKS)]
    for _ in ranks:
        os.read(readiness, 1)
    print(os.getpid(), flush=True)
    for rank in ranks:
        os.waitpid(rank, 0)


if __name__ == "__main__":
    main()
