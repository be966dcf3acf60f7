"""Touches 2 GiB and forks 4 workers that each copy 20 MiB of it a second, until input ends.

Meanwhile the parent maps and unmaps memory without pause, as allocators do. Nothing but a reader
of its address space makes it sleep, so it reports the share of its time that it slept.
"""

import mmap
import os
import time
from pathlib import Path

from forked_workers import finish, input_ends_within, start_workers, touched

MIB = 1 << 20


def copy_steadily(data: mmap.mmap) -> None:
    start = 0
    while not input_ends_within(0.05):
        for offset in range(start, start + MIB, mmap.PAGESIZE):
            data[offset] = 2
        start = (start + MIB) % len(data)


def awake_seconds(cpu: int) -> float:
    """Time that a hypervisor steals is neither CPU time nor waiting, and would pass for sleep."""
    waited = int(Path("/proc/self/schedstat").read_text().split()[1]) / 1e9
    times = Path("/proc/stat").read_text().partition(f"cpu{cpu} ")[2].split()
    return time.process_time() + waited + int(times[7]) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    data = touched(2048 * MIB)
    workers = start_workers(4, lambda: copy_steadily(data))
    cpu = max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cpu])
    start, awake_before = time.monotonic(), awake_seconds(cpu)
    while not input_ends_within(0):
        touched(4 * mmap.PAGESIZE).close()
    awake_share = (awake_seconds(cpu) - awake_before) / (time.monotonic() - start)
    finish(workers, blocked_percent=100 * (1 - awake_share))


if __name__ == "__main__":
    main()
