"""Usage: forked_workers.py [GIB]

Touches 1 GiB, or as many as given, and forks 8 workers that wake four times a second, until
standard input ends.
"""

from __future__ import annotations

import json
import mmap
import os
import select
import signal
import sys
from pathlib import Path
from typing import Callable


def touched(size: int) -> mmap.mmap:
    data = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    for offset in range(0, size, mmap.PAGESIZE):
        data[offset] = 1
    return data


def input_ends_within(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def idle() -> None:
    while not input_ends_within(0.25):
        pass


def start_workers(count: int, work: Callable[[], None]) -> list[int]:
    workers = []
    for _ in range(count):
        workers.append(os.fork())
        if workers[-1] == 0:
            work()
            signal.pause()
    print(os.getpid(), flush=True)
    return workers


def proportional_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    wanted = ("Pss_Anon:", "Pss_Shmem:")
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(wanted))


def finish(workers: list[int], **figures: float) -> None:
    """Prints the figures, with the kernel's exact account of the job's memory."""
    true_bytes = sum(map(proportional_bytes, [os.getpid(), *workers]))
    for worker in workers:
        os.kill(worker, signal.SIGKILL)
    for worker in workers:
        os.waitpid(worker, 0)
    print(json.dumps({"true_bytes": true_bytes, **figures}))


def main() -> None:
    with touched(int(sys.argv[1] if sys.argv[1:] else 1) << 30):
        workers = start_workers(8, idle)
        idle()
        finish(workers)


if __name__ == "__main__":
    main()
