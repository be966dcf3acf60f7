"""Runs a job under each monitor of resources.

A job prints its pid once it is ready, and a line of JSON after its standard input has ended.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

import psutil

from support.monitors import ROOT, RUNVITALS, Cost, measure, summary_of
from support.results import in_turns, print_table, spread

SETTLING_SECONDS = 2
# Long enough to include what runvitals reads only every ten seconds.
MEASURED_SECONDS = 10


@dataclass(frozen=True)
class Watched:
    cost: Cost
    began: float
    job_report: dict[str, float]


@dataclass(frozen=True)
class Round:
    watched: Watched
    samples_a_second: float
    peak_bytes: float

    @property
    def microseconds_a_sample(self) -> float:
        return 1e6 * self.watched.cost.cores / self.samples_a_second

    @property
    def peak_over_truth(self) -> float:
        return self.peak_bytes / self.watched.job_report["true_bytes"]


def watch(wrapper: Sequence[str | Path], job: Path) -> Watched:
    command = [*wrapper, sys.executable, job]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as monitor:
        assert monitor.stdout is not None
        job_pid = int(monitor.stdout.readline())
        time.sleep(SETTLING_SECONDS)
        began = time.monotonic()
        cost = measure(monitor.pid, job_pid, MEASURED_SECONDS)
        report, _ = monitor.communicate()
    if monitor.returncode != 0:
        raise subprocess.CalledProcessError(monitor.returncode, command)
    return Watched(cost, began, json.loads(report))


def with_runvitals(job: Path, output: Path) -> Round:
    watched = watch([RUNVITALS, "record", "-q", "--stack-rate", "0", "-o", output, "--"], job)
    summary = summary_of(output)
    rate = summary["recorder"]["samples"] / summary["duration_seconds"]
    # The extra samples at the start and the end must not flatter it.
    return Round(watched, min(rate, 10), summary["metrics"]["memory_bytes"]["max"])


def with_psutil(kind: str, job: Path, output: Path) -> Round:
    watched = watch([sys.executable, ROOT / "bench/support/psutil_loop.py", kind, output], job)
    result = json.loads(output.read_text())
    samples = sum(0 <= at - watched.began < watched.cost.seconds for at in result["times"])
    return Round(watched, samples / watched.cost.seconds, result["peak_bytes"])


OURS = "runvitals"
RSS_LOOP = f"psutil {psutil.__version__} loop, RSS"
PSS_LOOP = f"psutil {psutil.__version__} loop, PSS"
MONITORS: dict[str, Callable[[Path, Path], Round]] = {
    OURS: with_runvitals,
    RSS_LOOP: partial(with_psutil, "rss"),
    PSS_LOOP: partial(with_psutil, "pss"),
}

Column = Callable[[Round], float]
COLUMNS: dict[str, Column] = {
    "CPU µs a sample": lambda each: each.microseconds_a_sample,
    "Samples a second": lambda each: each.samples_a_second,
    "Peak over true memory": lambda each: each.peak_over_truth,
}


def compare(job: Path, count: int, extra: Mapping[str, Column]) -> dict[str, list[Round]]:
    """Runs that many rounds, and prints a table of the usual columns and the extra ones."""
    rounds: dict[str, list[Round]] = {name: [] for name in MONITORS}
    for name in in_turns(list(MONITORS), count):
        with tempfile.TemporaryDirectory() as folder:
            rounds[name].append(MONITORS[name](job, Path(folder) / "output"))
    columns = {**COLUMNS, **extra}
    rows = [
        [name, *(spread(list(map(column, own))) for column in columns.values())]
        for name, own in rounds.items()
    ]
    print_table(["Monitor", *columns], rows)
    return rounds
