"""Usage: timed_training.py OUTPUT nothing|traceml|RUNVITALS

Trains a small network on every CPU, in short turns with its monitor on and off. Writes how much
slower each turn with it was than its partner, in percent.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import math
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import torch

PR_SET_PTRACER = 0x59616D61
TURN_SECONDS = 0.05
# With more, a recording would be past its start, when stacks are sampled fastest.
PAIRS = 200


class Training:
    def __init__(self) -> None:
        layers = [one for _ in range(4) for one in (torch.nn.Linear(256, 256), torch.nn.ReLU())]
        self.model = torch.nn.Sequential(*layers, torch.nn.Linear(256, 10))
        # The weights stay as they are, and so does the time that a step takes.
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0)
        self.inputs, self.labels = torch.randn(128, 256), torch.randint(10, (128,))

    def steps_a_second(self, seconds: float, monitor: Monitor) -> float:
        began, steps = time.monotonic(), 0
        while (passed := time.monotonic() - began) < seconds:
            with monitor.around_step(self.model):
                self.optimizer.zero_grad()
                loss = torch.nn.functional.cross_entropy(self.model(self.inputs), self.labels)
                torch.autograd.backward(loss)
                self.optimizer.step()
            steps += 1
        return steps / passed


class Monitor:
    """Does nothing, so its slowdown is the method's own error."""

    is_on = True

    def switch(self, on: bool) -> None:
        self.is_on = on

    def around_step(self, model: torch.nn.Module) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()

    def end(self) -> None:
        pass


class TraceMl(Monitor):
    """Its background thread and its aggregator run in all turns, so only its hooks are timed."""

    def __init__(self) -> None:
        import traceml_ai

        traceml_ai.init(mode="auto")
        self.trace_step = traceml_ai.trace_step

    def around_step(self, model: torch.nn.Module) -> contextlib.AbstractContextManager[object]:
        return self.trace_step(model) if self.is_on else contextlib.nullcontext()


class Runvitals(Monitor):
    """It is stopped between its turns. What fell due meanwhile is done in the next, against it."""

    def __init__(self, program: str, folder: str) -> None:
        # Under Yama, this lets a child read our stacks.
        ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getpid()))
        self.recorder = subprocess.Popen([program, "attach", "-q", "-o", folder, str(os.getpid())])
        self.processes: list[psutil.Process] = []

    def switch(self, on: bool) -> None:
        if not self.processes:
            root = psutil.Process(self.recorder.pid)
            self.processes = [root, *root.children(recursive=True)]
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGCONT if on else signal.SIGSTOP)

    def end(self) -> None:
        self.switch(True)
        self.recorder.terminate()
        self.recorder.wait()


def main(output: Path, name: str) -> None:
    training = Training()
    training.steps_a_second(1, Monitor())
    known = {"nothing": Monitor, "traceml": TraceMl}
    monitor = known[name]() if name in known else Runvitals(name, str(output.parent / "run"))
    percents = []
    try:
        training.steps_a_second(1, monitor)
        for _ in range(PAIRS):
            rates = {}
            for on in random.sample([True, False], 2):
                monitor.switch(on)
                rates[on] = training.steps_a_second(TURN_SECONDS, monitor)
            percents.append(100 * math.log(rates[False] / rates[True]))
    finally:
        monitor.end()
    output.write_text(json.dumps(percents))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
