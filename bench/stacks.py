"""The cost and the truth of sampling Python stacks at 100 Hz, beside other profilers."""

from __future__ import annotations

import json
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

import psutil
from support.monitors import JOBS, PEERS, ROOT, RUNVITALS, Cost, measure, summary_of
from support.results import (
    conclude,
    figure,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    ratios,
    spread,
)
from support.samplers import Words, running

RATE = 100
ROUNDS = 3
SETTLING_SECONDS = 2
MEASURED_SECONDS = 3
LONGEST_JOB_SECONDS = 20
SCRIPT = ROOT / "tests/system/jobs/call_chains.py"
# The first is 40 frames deep nearly always. The second changes all the time, and is 20 on average.
SHAPES = {"lasting": "calls that last 100 µs", "plain": "calls that return at once"}
# How many times ours py-spy's cost must be, and the aim.
TARGETS = {"lasting": (8, 12), "plain": (5, 7)}
# The peers take no resource samples, and resources.py measures ours.
OUR_OPTIONS = ["--quiet", f"--stack-rate={RATE}", "--interval=1m"]
FAMILY_SIZE = 9
# Ranks, and loader workers for each.
TRAINING_JOBS = {"one trainer with 4 workers": (1, 4), "2 ranks with 2 workers each": (2, 2)}
TRAINING_SECONDS = 8
# A later stretch is longer, so that it includes what is done only twice a minute.
LATE_START, LATE_SECONDS = 120, 30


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


def watch(wrapper: Sequence[str | Path], shape: str, tries: int = 3) -> Watched:
    command = [sys.executable, str(SCRIPT), str(LONGEST_JOB_SECONDS), shape]
    began = time.monotonic()
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*wrapper, *command], stdout=quiet, stderr=quiet) as monitor:
        time.sleep(SETTLING_SECONDS)
        # austin gives up now and then, when it looks before Python has started.
        if monitor.poll() is not None and tries > 1:
            print(f"{wrapper[0]} ended early, and is started again.", file=sys.stderr)
            return watch(wrapper, shape, tries - 1)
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
    watched = watch([RUNVITALS, "record", *OUR_OPTIONS, "-o", output], shape)
    folded = subprocess.check_output([RUNVITALS, "export", "--format=folded", output], text=True)
    samples = summary_of(output)["recorder"]["stack_samples"]
    return Round(watched, samples, torn_share(weighed_stacks(folded)))


def with_py_spy(shape: str, output: Path) -> Round:
    command = ["record", f"--rate={RATE}", "--format=raw"]
    watched = watch([PEERS / "py-spy", *command, "-o", output, "--"], shape)
    stacks = weighed_stacks(output.read_text(errors="replace"))
    return Round(watched, sum(count for _, count in stacks), torn_share(stacks))


def with_austin(shape: str, output: Path) -> Round:
    watched = watch([PEERS / "austin", f"--interval={1_000_000 // RATE}", "-o", output], shape)
    stacks = weighed_stacks(output.read_text(errors="replace"))
    return Round(watched, len(stacks), torn_share(stacks))


def with_pyinstrument(shape: str, _: Path) -> Round:
    """It works inside the job, so its cost is the CPU time that it adds to fixed work."""
    program = ROOT / "bench/support/in_job_profiler.py"
    result = json.loads(
        subprocess.check_output([sys.executable, program, SCRIPT, shape, str(RATE)])
    )
    cost = Cost(result["seconds"], result["added_cpu_seconds"], pss_bytes=0, private_bytes=0)
    stacks = [(stack, 1) for stack in result["stacks"]]
    return Round(Watched(cost, cost.seconds, result["pauses"]), len(stacks), torn_share(stacks))


def named(peer: str) -> str:
    return subprocess.check_output([PEERS / peer, "--version"], text=True).strip()


OURS = "runvitals"
PY_SPY = named("py-spy")
AUSTIN = named("austin")
PROFILERS: dict[str, Callable[[str, Path], Round]] = {
    OURS: with_runvitals,
    PY_SPY: with_py_spy,
    AUSTIN: with_austin,
    named("pyinstrument").partition(",")[0]: with_pyinstrument,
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
        "Pauses of the job a second": lambda each: (
            each.watched.job_pauses / each.watched.cost.seconds
        ),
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
    py_spy, austin = (ratios(costs[peer], costs[OURS]) for peer in (PY_SPY, AUSTIN))
    job = SHAPES[shape]
    must, aim = TARGETS[shape]
    verdicts = [
        meets_target(
            f"py-spy's CPU a stack sample over ours, {job}", py_spy, at_least=must, aim=aim
        ),
        meets_target(f"austin's over ours, {job}", austin, at_least=1),
        meets_target(f"our torn stacks, %, {job}", torn, at_most=1),
    ]
    return all(verdicts)


def watch_family(wrapper: Sequence[str | Path]) -> tuple[Cost, float]:
    """Also returns for how long the workers lived."""
    with running(wrapper, [JOBS / "forked_workers.py"]) as job:
        began = time.monotonic()
        time.sleep(SETTLING_SECONDS)
        cost = job.measure(MEASURED_SECONDS)
        return cost, time.monotonic() - began


def family_with_runvitals(output: Path) -> tuple[Cost, float]:
    # New processes are found by resource samples, so these count against it here.
    options = ["--quiet", f"--stack-rate={RATE}", "--interval=1s"]
    cost, _ = watch_family([RUNVITALS, "record", *options, "-o", output])
    summary = summary_of(output)
    return cost, summary["recorder"]["stack_samples"] / summary["duration_seconds"]


def family_with_py_spy(output: Path) -> tuple[Cost, float]:
    options = [f"--rate={RATE}", "--format=raw", "--subprocesses", "--idle"]
    cost, seconds = watch_family([PEERS / "py-spy", "record", *options, "-o", output, "--"])
    stacks = weighed_stacks(output.read_text(errors="replace"))
    of_workers = sum(count for stack, count in stacks if ";process " in stack)
    return cost, min(of_workers / (FAMILY_SIZE - 1) / seconds, RATE)


def compare_on_family() -> bool:
    print_heading(f"Sampling Python stacks: {FAMILY_SIZE} processes")
    profilers = {OURS: family_with_runvitals, PY_SPY: family_with_py_spy}
    costs: dict[str, list[float]] = {name: [] for name in profilers}
    rates: dict[str, list[float]] = {name: [] for name in profilers}
    for name in in_turns(list(profilers), ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            cost, rate = profilers[name](Path(folder) / "output")
        costs[name].append(1e6 * cost.cores / rate)
        rates[name].append(rate)
    print_table(
        ["Profiler", "CPU µs a sample of all", "Samples a second"],
        [[name, spread(costs[name]), spread(rates[name])] for name in profilers],
    )
    claim = f"py-spy's CPU a stack sample over ours, {FAMILY_SIZE} processes"
    return meets_target(claim, ratios(costs[PY_SPY], costs[OURS]), at_least=6, aim=12)


def train(ranks: int, workers: int, skipped: float, seconds: float) -> tuple[Cost, float]:
    """Also returns the trainers' stacks a second. Both leave out the imports."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        script: Words = [JOBS / "short_training.py", str(ranks), str(workers)]
        with running([RUNVITALS, "record", "--quiet", "-o", folder], script) as job:
            time.sleep(skipped)
            since = time.monotonic() - began
            cost = job.measure(seconds)
        window = [f"--since={since:.2f}s", f"--until={since + cost.seconds:.2f}s"]
        summary = summary_of(Path(folder), *window)
    return cost, summary["recorder"]["stack_rate_hz"]


def sample_short_training() -> bool:
    print_heading("Short PyTorch jobs, at the default rate")
    percents: dict[str, list[float]] = {name: [] for name in TRAINING_JOBS}
    rates: dict[str, list[float]] = {name: [] for name in TRAINING_JOBS}
    for name in in_turns(list(TRAINING_JOBS), ROUNDS):
        cost, rate = train(*TRAINING_JOBS[name], 0, TRAINING_SECONDS)
        percents[name].append(100 * cost.cores)
        rates[name].append(rate)
    first = next(iter(TRAINING_JOBS))
    cost, rate = train(*TRAINING_JOBS[first], LATE_START, LATE_SECONDS)
    print_table(
        ["Job", "Everything on, % of a core", "Stacks a second of each trainer"],
        [
            *([name, spread(percents[name]), spread(rates[name])] for name in TRAINING_JOBS),
            [f"{first}, after {LATE_START} s", figure(100 * cost.cores), figure(rate)],
        ],
    )
    verdicts = [
        meets_target(f"stacks a second, {name}", own, at_least=12, aim=25)
        for name, own in rates.items()
    ]
    return all(verdicts)


if __name__ == "__main__":
    outcomes = [compare_on_family(), *map(compare, SHAPES), sample_short_training()]
    conclude(all(outcomes))
