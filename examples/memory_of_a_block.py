"""The CPU and GPU memory of a block, logged and printed, in place of Mammoth's track_system_stats.

Usage: python examples/memory_of_a_block.py [DEVICES], such as cuda:1,cuda:0
"""

from __future__ import annotations

import logging
import multiprocessing
import re
import sys
import time

import runvitals

MB = 2**20


def work(megabytes: int) -> int:
    batch = b"x" * (megabytes * MB)
    time.sleep(0.5)
    return len(batch)


def log(sample: dict[str, float]) -> None:
    keys = [key for key in sample if re.fullmatch(r"memory_bytes|gpu.*_memory_used_bytes", key)]
    logging.info({key: sample[key] for key in keys})


def show(name: str, stats: dict[str, float] | None) -> None:
    if not stats:
        print(f"{name} memory was not measured")
        return
    figures = (f"{kind} {stats[kind] / MB:.0f}" for kind in ("initial", "mean", "final", "max"))
    print(f"{name} memory in MB:", ", ".join(figures))


def main() -> None:
    logging.basicConfig(level=logging.INFO)
    devices = sys.argv[1] if len(sys.argv) > 1 else "all"

    run = runvitals.watch(gpus=devices, on_sample=log, log_every=0.25, keep=False)
    with run, multiprocessing.Pool(2) as workers:
        workers.map(work, [100, 100], chunksize=1)

    summary = run.summary()
    show("CPU", summary["metrics"]["memory_bytes"])
    for gpu in summary["gpus"]:
        show(f"GPU {gpu['index']}", gpu["metrics"]["memory_used_bytes"])


if __name__ == "__main__":
    main()
