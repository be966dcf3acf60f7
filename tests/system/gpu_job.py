"""A recorded job on the simulated driver. Tests get a `GpuMachine` as the fixture `machine`."""

import contextlib
import os
import signal
import time

from gpu_sim import CURRENT_DRIVER, GpuSim
from harness import descendants


def figure(summary, metric, statistic="final", gpu=0):
    """A figure of the summary's `gpu`-th GPU, or None if there is none."""
    if gpu >= len(summary["gpus"]):
        return None
    return (summary["gpus"][gpu]["metrics"][metric] or {}).get(statistic)


def notices(summary):
    return summary["recorder"]["notices"]


def words(text):
    """Undoes alignment and wrapping."""
    return " ".join(text.split())


class ShellJob:
    """A shell under `runvitals record`, which waits for the test."""

    def __init__(self, rv, options, env):
        self.rv = rv
        self.process = rv.start("record", *options, "sh", env=env)
        self.pid = self._ask("echo $$")
        self.children = []
        self.text = None  # What runvitals printed, once the job has ended.

    def _ask(self, line):
        self.process.say(line)
        return int(self.process.line())

    def fork(self, launcher=""):
        self.children.append(self._ask(f"{launcher} sleep 600 </dev/null >&- 2>&- & echo $!"))
        return self.children[-1]

    def end_child(self, pid):
        self._ask(f"kill {pid}; wait {pid}; echo $?")
        self.children.remove(pid)

    def helpers(self):
        return [
            pid for pid, name in descendants(self.process.pid).items() if name.startswith("rv-")
        ]

    def wait_for(self, metric, value, gpu=0):
        return self.rv.wait_for_summary(lambda live: figure(live, metric, gpu=gpu) == value)

    def finish(self):
        """Ends the job, checks that it ended as it would alone, and returns the summary."""
        began = time.monotonic()
        self.process.say("echo done; exit 7")
        done = self.process.finish()
        self.exit_seconds = time.monotonic() - began
        assert (done.returncode, done.stdout) == (7, "done\n"), done.stderr
        self.text = done.stderr
        return self.rv.summary()


class GpuMachine:
    def __init__(self, rv):
        self.rv = rv
        self._jobs = []

    def driver(self, version=CURRENT_DRIVER):
        """Gives every later command this driver."""
        sim = GpuSim.create(self.rv.folder / "sim", version)
        self.rv.env.update(sim.environment)
        return sim

    def record(self, *options, **env):
        self._jobs.append(ShellJob(self.rv, options, env))
        return self._jobs[-1]

    def close(self):
        for job in self._jobs:
            for pid in job.children:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
