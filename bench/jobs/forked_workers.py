"""Touches 1 GiB and forks 8 workers that wake four times a second, until standard input ends.

Prints its pid and its true memory in bytes once the workers are running.
"""

import mmap
import os
import select
import sys
from pathlib import Path

WORKERS = 8


def idle() -> None:
    while not select.select([sys.stdin], [], [], 0.25)[0]:
        pass


def unshared_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    wanted = ("Pss_Anon:", "Pss_Shmem:")
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(wanted))


def main() -> None:
    data = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
    for offset in range(0, len(data), mmap.PAGESIZE):
        data[offset] = 1
    workers = []
    for _ in range(WORKERS):
        workers.append(os.fork())
        if workers[-1] == 0:
            idle()
            os._exit(0)
    print(os.getpid(), sum(map(unshared_bytes, [os.getpid(), *workers])), flush=True)
    idle()
    for worker in workers:
        os.waitpid(worker, 0)


if __name__ == "__main__":
    main()
