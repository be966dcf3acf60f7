"""The cost of sampling a tree of 9 processes ten times a second, beside psutil."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

import psutil
from support.monitors import JOBS, ROOT, RUNVITALS, Cost, measure, summary_of
from support.results import in_turns, meets_target, print_heading, print_table, ratios, spread

ROUNDS = 5
SETTLING_SECONDS = 2
# Long enough to include what runvitals reads only every ten seconds.
MEASURED_SECONDS = 10
MIB = 1 << 20


@dataclass(frozen=True)
class Watched:
    cost: Cost
    began: float
    true_bytes: int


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
        return self.peak_bytes / self.watched.true_bytes


def watch(wrapper: Sequence[str | Path]) -> Watched:
    command = [*wrapper, sys.executable, JOBS / "forked_workers.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as monitor:
        assert monitor.stdout is not None
        job_pid, true_bytes = map(int, monitor.stdout.readline().split())
        time.sleep(SETTLING_SECONDS)
        began = time.monotonic()
        cost = measure(monitor.pid, job_pid, MEASURED_SECONDS)
        monitor.communicate()
    if monitor.returncode != 0:
        raise subprocess.CalledProcessError(monitor.returncode, command)
    return Watched(cost, began, true_bytes)


def with_runvitals(output: Path) -> Round:
    watched = watch([RUNVITALS, "record", "--quiet", "--stack-rate", "0", "-o", output, "--"])
    summary = summary_of(output)
    rate = summary["recorder"]["samples"] / summary["duration_seconds"]
    # The extra samples at the start and the end must not flatter it.
    return Round(watched, min(rate, 10), summary["metrics"]["memory_bytes"]["max"])


def with_psutil(kind: str, output: Path) -> Round:
    watched = watch([sys.executable, ROOT / "bench/support/psutil_loop.py", kind, output])
    result = json.loads(output.read_text())
    samples = sum(0 <= at - watched.began < watched.cost.seconds for at in result["times"])
    return Round(watched, samples / watched.cost.seconds, result["peak_bytes"])


OURS = "runvitals"
BASELINE = f"psutil {psutil.__version__} loop, RSS"
MONITORS: dict[str, Callable[[Path], Round]] = {
    OURS: with_runvitals,
    BASELINE: partial(with_psutil, "rss"),
    f"psutil {psutil.__version__} loop, PSS": partial(with_psutil, "pss"),
}


def main() -> bool:
    print_heading("Sampling 9 processes")
    rounds: dict[str, list[Round]] = {name: [] for name in MONITORS}
    for name in in_turns(list(MONITORS), ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds[name].append(MONITORS[name](Path(folder) / "output"))

    columns: dict[str, Callable[[Round], float]] = {
        "CPU µs a sample": lambda each: each.microseconds_a_sample,
        "Samples a second": lambda each: each.samples_a_second,
        "Its own PSS, MiB": lambda each: each.watched.cost.pss_bytes / MIB,
        "Peak over true memory": lambda each: each.peak_over_truth,
    }
    print_table(
        ["Monitor", *columns],
        [
            [name, *(spread(list(map(column, own))) for column in columns.values())]
            for name, own in rounds.items()
        ],
    )
    costs = {name: [each.microseconds_a_sample for each in own] for name, own in rounds.items()}
    is_cheap = meets_target(
        "the RSS loop's CPU time over ours", ratios(costs[BASELINE], costs[OURS]), at_least=10
    )
    peaks = [each.peak_over_truth for each in rounds[OURS]]
    is_true = meets_target("our peak over true memory", peaks, at_least=0.95, at_most=1.05)
    return is_cheap and is_true


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
