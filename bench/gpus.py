"""The cost of recording 65 processes on 8 simulated GPUs, beside psutil with nvidia-ml-py."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Callable

from support.monitors import JOBS, ROOT, RUNVITALS, Cost, build, measure, summary_of
from support.results import (
    conclude,
    in_turns,
    meets_target,
    print_heading,
    print_table,
    ratios,
    spread,
)

sys.path.append(str(ROOT / "tests/system"))
from gpu_sim import GpuSim

ROUNDS = 3
SETTLING_SECONDS = 3
MEASURED_SECONDS = 10
GPUS = 8


def watch(wrapper: Sequence[str | Path], folder: Path, job: str = "gpu_ranks.py") -> Cost:
    sim = GpuSim.create(folder / "sim")
    for _ in range(GPUS):
        sim.add_gpu(utilization=90, has_gpm=1)
    command = [*wrapper, sys.executable, JOBS / job]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | sim.environment
    ) as monitor:
        assert monitor.stdout is not None
        job_pid = int(monitor.stdout.readline())
        time.sleep(SETTLING_SECONDS)
        cost = measure(monitor.pid, job_pid, MEASURED_SECONDS)
        monitor.communicate()
    if monitor.returncode != 0:
        raise subprocess.CalledProcessError(monitor.returncode, command)
    return cost


def with_runvitals(*options: str) -> Callable[[Path], Cost]:
    def run(folder: Path) -> Cost:
        cost = watch([RUNVITALS, "record", "--quiet", *options, "-o", folder / "run", "--"], folder)
        if len(summary_of(folder / "run")["gpus"]) != GPUS:
            sys.exit(f"runvitals did not record all {GPUS} GPUs.")
        return cost

    return run


def with_loop(folder: Path) -> Cost:
    return watch([sys.executable, ROOT / "bench/support/nvml_loop.py"], folder)


OURS = "runvitals, --stack-rate 0"
BASELINE = "psutil and nvidia-ml-py loop"
MONITORS = {
    OURS: with_runvitals("--stack-rate", "0"),
    "runvitals, with stacks": with_runvitals(),
    BASELINE: with_loop,
}


def main() -> bool:
    build("nvml_sim")
    print_heading("Sampling 65 processes on 8 simulated GPUs")
    percents: dict[str, list[float]] = {name: [] for name in MONITORS}
    for name in in_turns(list(MONITORS), ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            percents[name].append(100 * MONITORS[name](Path(folder)).cores)

    print_table(["Monitor", "% of a core"], [[name, spread(own)] for name, own in percents.items()])
    is_light = meets_target(
        "65 processes on 8 GPUs, no stacks, % of a core", percents[OURS], at_most=1
    )
    is_cheaper = meets_target(
        "the NVML loop's CPU time over ours",
        ratios(percents[BASELINE], percents[OURS]),
        at_least=10,
    )
    return is_light and is_cheaper


if __name__ == "__main__":
    conclude(main())
