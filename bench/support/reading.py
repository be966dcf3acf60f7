"""Generates runs of many ranks, and measures commands that read them."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from support.monitors import ROOT, RUNVITALS, build

RANKS_ON_NODE = 8
LATE_RANK = 517


@dataclass(frozen=True)
class Reading:
    seconds: float
    cpu_seconds: float
    mebibytes: float
    output: bytes

    def ranks_blamed(self, finding: str) -> list[int]:
        findings = json.loads(self.output)["findings"]
        return [one["evidence"]["rank"] for one in findings if one["id"] == finding]


@contextlib.contextmanager
def made_run(seconds: int, ranks: int, each: str = "rank", hung_seconds: int = 0) -> Iterator[Path]:
    """`each` is what has a recorder. LATE_RANK is a straggler, and the cause of any hang."""
    build("made_ranks")
    shape = (seconds, ranks // RANKS_ON_NODE, RANKS_ON_NODE, each, LATE_RANK, -1, hung_seconds)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "build/dev/bin/made_ranks", folder, *map(str, shape)], check=True)
        os.sync()  # Writing back would take CPU time from the readers.
        yield Path(folder)


def read(*arguments: str | Path, environment: Mapping[str, str] | None = None) -> Reading:
    began = time.monotonic()
    with subprocess.Popen(
        [RUNVITALS, *arguments], stdout=subprocess.PIPE, env={**os.environ, **(environment or {})}
    ) as process:
        assert process.stdout is not None
        output = process.stdout.read(1)
        first_output = time.monotonic()
        output += process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"runvitals {arguments[0]} ended with {process.returncode}")
    # On a terminal, `top` stays once it has drawn its first screen.
    seconds = (first_output if arguments[0] == "top" else time.monotonic()) - began
    return Reading(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output)
