"""Uses some of everything, and measures how much."""

import json
import os
import tempfile
import time
from pathlib import Path

import runvitals

MIB = 1 << 20
kept = []


def figure(file, name):
    return int(Path("/proc/self", file).read_text().split(f"\n{name}:")[1].split()[0])


def use_and_measure():
    kept.append(b"x" * (64 * MIB))
    kept.append(tempfile.TemporaryFile(dir="/dev/shm"))  # noqa: SIM115
    os.posix_fallocate(kept[-1].fileno(), 0, 4 * MIB)
    with tempfile.TemporaryFile(dir=".", buffering=0) as file:
        file.write(bytes(3 * MIB))
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, MIB, os.POSIX_FADV_DONTNEED)
        os.pread(file.fileno(), MIB, 0)

    inside, start = 0, time.monotonic()
    for _ in range(5):
        with runvitals.phase("forward"):
            began, end = time.monotonic(), time.thread_time() + 0.04
            while time.thread_time() < end:
                pass
            runvitals.step()
            inside += time.monotonic() - began
    around = time.monotonic() - start

    truth = {
        "memory_bytes": (figure("status", "RssAnon") + figure("status", "RssShmem")) * 1024,
        "read_bytes": figure("io", "read_bytes"),
        "written_bytes": figure("io", "write_bytes"),
        "cpu_seconds": time.process_time(),
        "phase_seconds": (inside, around),
        "pid": os.getpid(),
    }
    return json.dumps(truth)
