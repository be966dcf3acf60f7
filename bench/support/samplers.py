"""Runs a job under each monitor of resources.

A job prints its pid once it is ready, and a line of JSON after its standard input has ended.
"""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable, Optional, Union

import psutil

from support.monitors import CONDA_PEERS, ROOT, RUNVITALS, Cost, measure, measure_during, summary_of
from support.results import in_turns, print_table, spread

SETTLING_SECONDS = 2
# Long enough to include what runvitals reads only every ten seconds.
MEASURED_SECONDS = 10
# The peers do the same in every sample.
PEER_SECONDS = 3
PRMON_SAMPLES = 2
LONGEST_ENDING_SECONDS = 30

Words = Sequence[Union[str, Path]]


@dataclass
class Job:
    monitor_pid: int
    pid: int
    report: dict[str, float] = field(default_factory=dict)  # Once it has ended by itself.

    def measure(self, seconds: float) -> Cost:
        return measure(self.monitor_pid, self.pid, seconds)


@contextmanager
def running(wrapper: Words, script: Words) -> Iterator[Job]:
    command = [*wrapper, sys.executable, *script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as monitor:
        assert monitor.stdout is not None
        # A monitor may print too.
        job = Job(monitor.pid, next(int(line) for line in monitor.stdout if line.strip().isdigit()))
        yield job
        try:
            output, _ = monitor.communicate(timeout=LONGEST_ENDING_SECONDS)
        except subprocess.TimeoutExpired:
            # py-spy can wait for ever on a worker that dies while it is paused.
            for process in psutil.Process(monitor.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            monitor.send_signal(signal.SIGINT)
            monitor.communicate(timeout=LONGEST_ENDING_SECONDS)
            return
    reports = [line for line in output.splitlines() if line.startswith(b"{")]
    if not reports:
        raise subprocess.CalledProcessError(monitor.returncode, command)
    job.report = json.loads(reports[0])


@dataclass(frozen=True)
class Round:
    cost: Cost
    job_report: dict[str, float]
    samples_a_second: float
    peak_bytes: float

    @property
    def microseconds_a_sample(self) -> float:
        return 1e6 * self.cost.cores / self.samples_a_second

    @property
    def peak_over_truth(self) -> float:
        return self.peak_bytes / self.job_report["true_bytes"]


def with_runvitals(options: Words, script: Words, output: Path) -> Round:
    with running([RUNVITALS, "record", "-q", *options, "-o", output, "--"], script) as job:
        time.sleep(SETTLING_SECONDS)
        cost = job.measure(MEASURED_SECONDS)
    summary = summary_of(output)
    # The extra samples at the start and the end must not flatter it.
    rate = min(summary["recorder"]["samples"] / summary["duration_seconds"], 10)
    return Round(cost, job.report, rate, summary["metrics"]["memory_bytes"]["max"])


def with_psutil(kind: str, script: Words, output: Path) -> Round:
    loop = ROOT / "bench/support/psutil_loop.py"
    with running([sys.executable, loop, kind, output], script) as job:
        time.sleep(0.5)
        began = time.monotonic()
        cost = job.measure(PEER_SECONDS)
    result = json.loads(output.read_text())
    samples = sum(0 <= at - began < cost.seconds for at in result["times"])
    return Round(cost, job.report, samples / cost.seconds, result["peak_bytes"])


def with_prmon(script: Words, output: Path) -> Round:
    """At its shortest interval, and in its faster way to read memory."""
    table, result, log = (output.with_suffix(suffix) for suffix in (".txt", ".json", ".log"))

    def await_samples(count: int) -> None:
        wanted = table.read_text().count("\n") + count
        while table.read_text().count("\n") < wanted:
            time.sleep(0.05)

    options: Words = ["-i", "1", "--fast-memmon", "-d", "nvidiamon", "-f", table, "-j", result]
    with running([CONDA_PEERS / "prmon", *options, "-o", log, "--"], script) as job:
        await_samples(1)
        cost = measure_during(job.monitor_pid, job.pid, lambda: await_samples(PRMON_SAMPLES))
    peak_bytes = 1024 * json.loads(result.read_text())["Max"]["pss"]
    return Round(cost, job.report, PRMON_SAMPLES / cost.seconds, peak_bytes)


def with_gnu_time(script: Words, output: Path) -> Round:
    """It takes no samples, and its peak is that of the largest process."""
    with running([CONDA_PEERS / "time", "--format=%M", "-o", output], script) as job:
        cost = job.measure(0.2)
    return Round(cost, job.report, 0, 1024 * int(output.read_text()))


OURS = "runvitals, --stack-rate 0"
AT_DEFAULTS = "runvitals, at defaults"
RSS_LOOP = f"psutil {psutil.__version__} loop, RSS"
PSS_LOOP = f"psutil {psutil.__version__} loop, PSS"
PRMON = "prmon"
MONITORS: dict[str, Callable[[Words, Path], Round]] = {
    OURS: partial(with_runvitals, ["--stack-rate=0"]),
    AT_DEFAULTS: partial(with_runvitals, []),
    RSS_LOOP: partial(with_psutil, "rss"),
    PSS_LOOP: partial(with_psutil, "pss"),
    PRMON: with_prmon,
    "GNU time": with_gnu_time,
}

Column = Callable[[Round], Optional[float]]
COLUMNS: dict[str, Column] = {
    "CPU µs a sample": lambda each: each.microseconds_a_sample if each.samples_a_second else None,
    "Samples a second": lambda each: each.samples_a_second,
    "Peak over true memory": lambda each: each.peak_over_truth,
}


def run_once(name: str, script: Words) -> Round:
    with tempfile.TemporaryDirectory() as folder:
        return MONITORS[name](script, Path(folder) / "output")


def compare(
    script: Words, names: Sequence[str], count: int, extra: Mapping[str, Column]
) -> dict[str, list[Round]]:
    """Runs that many rounds, and prints a table of the usual columns and the extra ones."""
    rounds: dict[str, list[Round]] = {name: [] for name in names}
    for name in in_turns(names, count):
        rounds[name].append(run_once(name, script))

    def cell(column: Column, own: list[Round]) -> str:
        values = [value for value in map(column, own) if value is not None]
        return spread(values) if values else ""

    columns = {**COLUMNS, **extra}
    rows = [[name, *(cell(one, own) for one in columns.values())] for name, own in rounds.items()]
    print_table(["Monitor", *columns], rows)
    return rounds
