"""How much a recording at defaults slows a PyTorch loop that keeps every CPU busy.

One process trains throughout, in short turns: recorded, alone, and alone again. The difference
between the last two is the noise. Each recorded turn is the start of a new recording, when stacks
are sampled fastest.
"""

from __future__ import annotations

import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.monitors import JOBS, RUNVITALS, summary_of
from support.results import (
    conclude,
    figure,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    spread,
)

ROUNDS = 12
STUDENT_T = 2.2  # For 95% of means of that many rounds.
WARM_UP_SECONDS = 0.3
TURN_SECONDS = 1
RECORDED, ALONE, ALONE_AGAIN = "Recorded", "Alone", "Alone again"


def train(job: subprocess.Popen[str], seconds: float) -> float:
    assert job.stdin is not None and job.stdout is not None
    print(seconds, file=job.stdin, flush=True)
    return float(job.stdout.readline())


def take_turn(job: subprocess.Popen[str]) -> float:
    train(job, WARM_UP_SECONDS)
    return train(job, TURN_SECONDS)


def take_recorded_turn(job: subprocess.Popen[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen([RUNVITALS, "attach", "-q", "-o", folder, str(job.pid)]) as recorder:
            rate = take_turn(job)
            recorder.terminate()
        if not summary_of(Path(folder))["recorder"]["stack_samples"]:
            sys.exit("runvitals read no stacks; see `runvitals doctor`.")
    return rate


def main() -> bool:
    print_heading("A PyTorch training loop")
    rates: dict[str, list[float]] = {RECORDED: [], ALONE: [], ALONE_AGAIN: []}
    command = [sys.executable, str(JOBS / "timed_training.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        take_turn(job)
        for name in in_turns(list(rates), ROUNDS):
            rates[name].append(take_recorded_turn(job) if name == RECORDED else take_turn(job))

    def slowdown(name: str) -> tuple[float, float]:
        """The mean, in percent, and half the width of its 95% interval."""
        percents = [100 * math.log(alone / own) for alone, own in zip(rates[ALONE], rates[name])]
        return statistics.mean(percents), STUDENT_T * statistics.stdev(percents) / math.sqrt(ROUNDS)

    slowdowns = {name: " ± ".join(map(figure, slowdown(name))) for name in (RECORDED, ALONE_AGAIN)}
    print_table(
        ["Turn", "Steps a second", "Slower than alone, %"],
        [[name, spread(own), slowdowns.get(name, "")] for name, own in rates.items()],
    )
    noise = slowdown(ALONE_AGAIN)[1]
    claim = "slowdown of a PyTorch loop, %, against the noise"
    return meets_target(claim, [slowdown(RECORDED)[0]], at_most=noise)


if __name__ == "__main__":
    conclude(main())
