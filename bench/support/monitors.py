"""Runs monitors, and measures all of their processes from outside."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import psutil

ROOT = Path(__file__).resolve().parents[2]
JOBS = ROOT / "bench/jobs"
# Where the programs in requirements/bench.txt are installed.
PEERS = Path(sys.executable).parent
CONDA_PEERS = ROOT / ".tools/peers/bin"
MIB = 1 << 20
RUNVITALS = os.environ.get("RUNVITALS") or str(ROOT / "build/dev/bin/runvitals")


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    pss_bytes: int
    private_bytes: int

    @property
    def cores(self) -> float:
        return self.cpu_seconds / self.seconds


def measure(monitor_pid: int, job_pid: int, seconds: float) -> Cost:
    """What the monitor and its descendants, other than the job's tree, use in the next seconds."""
    return measure_during(monitor_pid, job_pid, lambda: time.sleep(seconds))


def measure_during(monitor_pid: int, job_pid: int, wait: Callable[[], object]) -> Cost:

    def processes() -> list[psutil.Process]:
        return list(_tree_without(psutil.Process(monitor_pid), job_pid))

    cpu_before = sum(map(_cpu_seconds, processes()))
    start = time.monotonic()
    wait()
    last = processes()
    return Cost(
        seconds=time.monotonic() - start,
        cpu_seconds=sum(map(_cpu_seconds, last)) - cpu_before,
        private_bytes=sum(map(_private_bytes, last)),
        pss_bytes=sum(process.memory_full_info().pss for process in last),
    )


def build(*targets: str) -> None:
    subprocess.run([ROOT / "scripts/build", *targets], stdout=sys.stderr, check=True)


def bytes_in(run: Path) -> int:
    return sum(file.stat().st_size for file in run.glob("*.vitals*"))


def summary_of(run: Path, *options: str) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(
        subprocess.check_output([RUNVITALS, "summary", "--json", *options, run])
    )
    return summary


def _tree_without(process: psutil.Process, excluded_pid: int) -> Iterator[psutil.Process]:
    if process.pid != excluded_pid:
        yield process
        for child in process.children():
            yield from _tree_without(child, excluded_pid)


def _private_bytes(process: psutil.Process) -> int:
    """Memory that no file backs. Added up, a page that several processes share counts once."""
    lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
    wanted = ("Pss_Anon:", "Pss_Shmem:")
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(wanted))


def _cpu_seconds(process: psutil.Process) -> float:
    # /proc counts in steps of 10 ms, which is more than a light monitor uses in a round, so the
    # process's own time comes from its CPU clock, numbered as by clock_getcpuclockid.
    own = time.clock_gettime((~process.pid << 3) | 2)
    times = process.cpu_times()
    return float(own + times.children_user + times.children_system)
