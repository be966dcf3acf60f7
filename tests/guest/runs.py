"""Runs runvitals in the guest, on jobs written in bash."""

from __future__ import annotations

import itertools
import json
import platform
import shlex
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import pytest
from harness import PROGRAM

from guest.machine import SHARED, Guest

Summary = dict[str, Any]

# The checkout may be where an unprivileged user cannot reach, so the program is copied here.
RUNVITALS = "/run/runvitals"

# What every job starts with. Its folder is the working directory.
JOB_PRELUDE = """
set -e
trap 'read -r now _ </proc/uptime; echo $now >job-ended' EXIT
released() { [[ -e released ]]; }
hold() { read -r _ <>gate; }
hold_memory() { dd if=/dev/zero bs=$1 count=1 status=none | hold; }
exhaust_memory() { exec dd if=/dev/zero of=/dev/null bs=300M count=1; }
spin() { until released; do :; done; }
echo $$ >job-pid
"""


# Starting `sleep` would take the emulator longer than the pause.
PAUSE = "{ read -rt 0.05 _ <>/run/silent || true; }"


needs_guest = pytest.mark.skipif(platform.machine() != "x86_64", reason="the guest is x86-64")


@contextmanager
def booted(folder: Path) -> Iterator[Guest]:
    """A guest with runvitals, and its disk at /run/disk."""
    with Guest(folder) as guest:
        guest.run(f"""
            install {shlex.quote(str(PROGRAM))} {RUNVITALS}
            mkfifo /run/silent
            mkdir /run/disk; mount -o errors=remount-ro /dev/vda /run/disk
        """)
        yield guest


@dataclass
class Ending:
    status: int
    output: str
    # From the job's last act until runvitals had exited and let go of its output.
    delay_seconds: float | None


class Run:
    """One job in the background. It calls `hold`, `hold_memory` or `spin` to await `finish`."""

    _numbers = itertools.count()

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        self.name = name = f"run{next(self._numbers)}"
        self.folder = f"/run/{name}"
        self.recording = f"{SHARED}/{name}"
        self.is_running = False

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *_: object) -> None:
        if self.is_running:
            self.finish()

    def record(self, job: str, *, cgroups: str = "", before: str = "", options: str = "") -> Run:
        """`cgroups` are folders to run in, and `before` is a command that starts runvitals."""
        # On an emulated CPU every job is too large for the recorder's budget.
        if not {"-i", "--interval"} & set(options.replace("=", " ").split()):
            options += " -i 100ms"
        wrapper = f"{before} {RUNVITALS} record -o {self.recording} {options} --"
        return self.start(job, cgroups=cgroups, before=wrapper)

    def start(self, job: str, *, cgroups: str = "", before: str = "") -> Run:
        (self.guest.folder / f"{self.name}.sh").write_text(JOB_PRELUDE + job)
        self.guest.run(f"""
            mkdir -m 777 {self.folder}; cd {self.folder}; mkfifo -m 666 gate
            echo "$(<{SHARED}/{self.name}.sh)" >job
            export TMPDIR=/run/tmp
            set +e
            {{
              {{
                (
                  for cgroup in {cgroups}; do echo 0 >$cgroup/cgroup.procs; done
                  exec {before} bash job
                )
                echo $? >status
              }} 2>&1 | cat >output
              read -r now _ </proc/uptime; echo $now >ended
            }} &
            until [[ -s job-pid || -s ended ]]; do {PAUSE}; done
        """)
        self.is_running = True
        return self

    def attach(self, *, before: str = "") -> Run:
        command = f"{before} {RUNVITALS} attach -q -o {self.recording} $(<job-pid)"
        self.guest.run(f"cd {self.folder}; {command} &")
        return self

    def finish(self) -> Ending:
        # The gate stays open meanwhile, for a job that has yet to reach it.
        return self.wait(first=": >released; exec 4<>gate; echo >&4")

    def wait(self, first: str = "") -> Ending:
        self.is_running = False
        report = self.guest.run(f"""
            cd {self.folder}; {first}
            until [[ -s ended ]]; do {PAUSE}; done
            echo $(<status) $(<ended) $([[ ! -e job-ended ]] || cat job-ended); cat output
        """)
        first_line, _, output = report.partition("\n")
        status, ended, *job_ended = first_line.split()
        delay = float(ended) - float(job_ended[0]) if job_ended else None
        return Ending(int(status), output, delay)

    def wait_for_output(self, text: str) -> None:
        self.guest.run(f"until [[ $(<{self.folder}/output) == *'{text}'* ]]; do {PAUSE}; done")

    def read(self, *arguments: str) -> str:
        """What a reading command prints. It runs outside the guest if it can, which is quicker."""
        if not self.recording.startswith(str(SHARED)):
            return self.guest.run(f"{RUNVITALS} {' '.join(arguments)} {self.recording} || true")
        command = [str(PROGRAM), *arguments, str(self.guest.folder / self.name)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    def summary(self) -> Summary:
        summary: Summary = json.loads(self.read("summary", "--json"))
        return summary

    def wait_until(self, condition: Callable[[Summary], object]) -> Summary:
        """Polls the live summary. A figure that is not there yet counts as "not yet"."""
        deadline = time.monotonic() + 60
        while True:
            text = self.read("summary", "--json")
            try:
                summary: Summary = json.loads(text)
                if condition(summary):
                    return summary
            except (KeyError, TypeError, json.JSONDecodeError):
                pass
            if time.monotonic() > deadline:
                raise AssertionError(f"The summary never met the condition:\n{text}")
            time.sleep(0.1)
