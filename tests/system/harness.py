"""Runs the built program as a user would. Tests get a `Workspace` as the fixture `rv`."""

import contextlib
import csv
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/dev"
PROGRAM = BUILD / "bin/runvitals"
PACKAGES = BUILD / "python"  # Jobs import runvitals from here.
LIBFAKETIME = "/usr/$LIB/faketime/libfaketime.so.1"  # The loader fills in $LIB.
JOBS = Path(__file__).resolve().parent / "jobs"

MIB = 1 << 20
GIB = 1 << 30

# Variables that would change where a run goes, or what it is taken for.
AMBIENT = (
    "RUNVITALS_",
    "OTEL_",
    "SLURM_",
    "PBS_",
    "LSB_",
    "OMPI_",
    "CUDA_",
    "NVIDIA_",
    "RANK",
    "LOCAL_RANK",
    "PMI",
    "PET_",
)


def wait_until(condition, timeout=60):
    """Returns the first true result of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited condition never came true"
        time.sleep(0.03)
    return result


def python(code, *arguments):
    """The command that runs some Python, unbuffered."""
    return [sys.executable, "-u", "-c", textwrap.dedent(code), *map(str, arguments)]


def with_clock(setting, monotonic_too=False):
    """The words that run a command on a false clock, such as "+1h".

    The `faketime` command is not used: it fails if an earlier one with its pid was killed.
    """
    keeps_monotonic = [] if monotonic_too else ["FAKETIME_DONT_FAKE_MONOTONIC=1"]
    return ["env", f"LD_PRELOAD={LIBFAKETIME}", f"FAKETIME={setting}", *keeps_monotonic]


def descendants(pid):
    """Maps each living descendant's pid to its name, apart from the recorder's brief git."""
    found = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                with contextlib.suppress(OSError):
                    found[child] = Path(f"/proc/{child}/comm").read_text(errors="replace").strip()
                found.update(descendants(child))
    return {child: name for child, name in found.items() if name not in ("rv-git", "git")}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


class Running(subprocess.Popen):
    """A process that a test talks to, a line at a time."""

    def line(self):
        line = self.stdout.readline()
        assert line, f"it ended without the awaited line:\n{self.stderr.read()}"
        return line.rstrip("\n")

    def say(self, line=""):
        self.stdin.write(line + "\n")
        self.stdin.flush()

    def helper(self, name):
        """The pid of one of runvitals' own processes, such as rv-recorder."""
        return wait_until(lambda: [p for p, n in descendants(self.pid).items() if n == name])[0]

    def finish(self):
        """Closes its input and waits for it."""
        with contextlib.suppress(BrokenPipeError):
            self.stdin.close()
        self.stdin = None
        self.wait(timeout=120)
        return subprocess.CompletedProcess(
            self.args, self.returncode, self.stdout.read(), self.stderr.read()
        )


class Workspace:
    """A folder to run in, with its own runs."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {name: v for name, v in os.environ.items() if not name.startswith(AMBIENT)}
        self.env["PYTHONPATH"] = str(PACKAGES)
        self._started = []

    def _options(self, env, options):
        defaults = {"cwd": self.folder, "text": True, "errors": "replace"}
        return {**defaults, "env": {**self.env, **(env or {})}, **options}

    def run(self, *arguments, status=0, env=None, **options):
        """Runs runvitals, and checks its exit status unless that is None."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        command = [PROGRAM, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, **self._options(env, options))
        assert status is None or done.returncode == status, done.stderr
        return done

    def spawn(self, *command, env=None, **options):
        """Starts any command in a session of its own. What is left of it dies with the test."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = self._options(env, {**pipes, "start_new_session": True, **options})
        self._started.append(Running(list(map(str, command)), **options))
        return self._started[-1]

    def start(self, *arguments, **options):
        return self.spawn(PROGRAM, *arguments, **options)

    def record(self, *arguments, **options):
        """Records a job to its end, and returns the newest run's summary."""
        self.run("record", "-q", *arguments, **options)
        return self.summary()

    def summary(self, *arguments):
        return json.loads(self.run("summary", "--json", *arguments).stdout)

    def wait_for_summary(self, condition, *arguments):
        """Returns the first summary of a live run that meets `condition`."""

        def look():
            done = self.run("summary", "--json", *arguments, status=None)
            summary = json.loads(done.stdout) if done.returncode == 0 else None
            return summary if summary and summary["processes"] and condition(summary) else None

        return wait_until(look)

    def rows(self, *arguments):
        """The CSV export, as dictionaries of text."""
        text = self.run("export", "--format", "csv", *arguments).stdout
        return list(csv.DictReader(io.StringIO(text)))

    def close(self):
        for process in self._started:
            if process.poll() is None:
                for pid in [process.pid, *descendants(process.pid)]:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError), process:
                pass
