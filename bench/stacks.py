"""The cost and the truth of sampling Python stacks at 100 Hz, beside py-spy and austin."""

from __future__ import annotations

import re
import signal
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
from support.monitors import PEERS, ROOT, RUNVITALS, Cost, measure, summary_of
from support.results import in_turns, meets_target, print_heading, print_table, ratios, spread

RATE = 100
ROUNDS = 5
SETTLING_SECONDS = 2
MEASURED_SECONDS = 5
LONGEST_JOB_SECONDS = 20
SCRIPT = ROOT / "tests/system/jobs/call_chains.py"
# The first is 40 frames deep nearly always. The second changes all the time, and is 20 on average.
SHAPES = {"lasting": "calls that last 100 µs", "plain": "calls that return at once"}


@dataclass(frozen=True)
class Watched:
    cost: Cost
    seconds: float
    job_pauses: int


@dataclass(frozen=True)
class Round:
    watched: Watched
    samples: int
    torn_share: float

    @property
    def samples_a_second(self) -> float:
        return self.samples / self.watched.seconds

    @property
    def microseconds_a_sample(self) -> float:
        return 1e6 * self.watched.cost.cores / self.samples_a_second


def await_output(monitor: subprocess.Popen[bytes]) -> None:
    # py-spy can wait for ever on a job that dies while it is paused. Ctrl-C makes it write.
    for next_step in (signal.SIGINT, signal.SIGKILL):
        try:
            monitor.wait(timeout=5)
            return
        except subprocess.TimeoutExpired:
            monitor.send_signal(next_step)
    raise TimeoutError(f"{monitor.args!r} did not end with its job. Run the benchmark again.")


def watch(wrapper: Sequence[str | Path], shape: str) -> Watched:
    command = [sys.executable, str(SCRIPT), str(LONGEST_JOB_SECONDS), shape]
    began = time.monotonic()
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*wrapper, *command], stdout=quiet, stderr=quiet) as monitor:
        time.sleep(SETTLING_SECONDS)
        family = psutil.Process(monitor.pid).children(recursive=True)
        (job,) = (process for process in family if process.cmdline() == command)
        pauses = job.num_ctx_switches().voluntary
        cost = measure(monitor.pid, job.pid, MEASURED_SECONDS)
        pauses = job.num_ctx_switches().voluntary - pauses
        job.kill()
        seconds = time.monotonic() - began
        await_output(monitor)
    return Watched(cost, seconds, pauses)


def is_torn(stack: str) -> bool:
    """The job can only be in a0, a1, a2 and so on, or in b0, b1, b2."""
    calls = re.findall(r"[;:]([ab])(\d+)\b", stack)
    return any(call != (calls[0][0], str(depth)) for depth, call in enumerate(calls))


def weighed_stacks(folded: str) -> list[tuple[str, int]]:
    lines = (line.rpartition(" ") for line in folded.splitlines() if line and line[0] != "#")
    return [(stack, int(weight)) for stack, _, weight in lines]


def torn_share(stacks: Sequence[tuple[str, int]]) -> float:
    return sum(weight for stack, weight in stacks if is_torn(stack)) / sum(w for _, w in stacks)


def with_runvitals(shape: str, output: Path) -> Round:
    # The peers take no resource samples, and resources.py measures ours.
    options = ["--quiet", f"--stack-rate={RATE}", "--interval=1m"]
    watched = watch([RUNVITALS, "record", *options, "-o", output], shape)
    folded = subprocess.check_output([RUNVITALS, "export", "--format=folded", output], text=True)
    samples = summary_of(output)["recorder"]["stack_samples"]
    return Round(watched, samples, torn_share(weighed_stacks(folded)))


def with_py_spy(options: Sequence[str], shape: str, output: Path) -> Round:
    command = ["record", f"--rate={RATE}", "--format=raw", *options]
    watched = watch([PEERS / "py-spy", *command, "-o", output, "--"], shape)
    stacks = weighed_stacks(output.read_text(errors="replace"))
    return Round(watched, sum(count for _, count in stacks), torn_share(stacks))


def with_austin(shape: str, output: Path) -> Round:
    watched = watch([PEERS / "austin", f"--interval={1_000_000 // RATE}", "-o", output], shape)
    stacks = weighed_stacks(output.read_text(errors="replace"))
    return Round(watched, len(stacks), torn_share(stacks))


def named(peer: str) -> str:
    return subprocess.check_output([PEERS / peer, "--version"], text=True).strip()


OURS = "runvitals"
PY_SPY = named("py-spy")
AUSTIN = named("austin")
PROFILERS: dict[str, Callable[[str, Path], Round]] = {
    OURS: with_runvitals,
    PY_SPY: partial(with_py_spy, []),
    f"{PY_SPY} --nonblocking": partial(with_py_spy, ["--nonblocking"]),
    AUSTIN: with_austin,
}


def compare(shape: str) -> bool:
    print_heading(f"Sampling Python stacks: {SHAPES[shape]}")
    rounds: dict[str, list[Round]] = {name: [] for name in PROFILERS}
    for name in in_turns(list(PROFILERS), ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            rounds[name].append(PROFILERS[name](shape, Path(folder) / "output"))

    columns: dict[str, Callable[[Round], float]] = {
        "CPU µs a sample": lambda each: each.microseconds_a_sample,
        "Samples a second": lambda each: each.samples_a_second,
        "Torn, %": lambda each: 100 * each.torn_share,
        "Pauses of the job a second": lambda each: each.watched.job_pauses / MEASURED_SECONDS,
    }
    print_table(
        ["Profiler", *columns],
        [
            [name, *(spread(list(map(column, own))) for column in columns.values())]
            for name, own in rounds.items()
        ],
    )
    costs = {name: [each.microseconds_a_sample for each in own] for name, own in rounds.items()}
    torn = [100 * each.torn_share for each in rounds[OURS]]
    verdicts = [
        meets_target("py-spy's CPU time over ours", ratios(costs[PY_SPY], costs[OURS]), at_least=6),
        meets_target("austin's CPU time over ours", ratios(costs[AUSTIN], costs[OURS]), at_least=1),
        meets_target("our torn stacks, %", torn, at_most=1),
    ]
    return all(verdicts)


if __name__ == "__main__":
    outcomes = [compare(shape) for shape in SHAPES]
    sys.exit(0 if all(outcomes) else 1)
