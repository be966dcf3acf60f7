"""Runs runvitals in the guest, on jobs written in bash."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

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
spin() { until released; do :; done; }
echo $$ >job-pid
"""


def install(guest: Guest, program: Path) -> None:
    guest.run(f"cp '{program}' {RUNVITALS}; chmod 755 {RUNVITALS}")


@dataclass
class Ending:
    status: int
    output: str
    # From the job's last act until runvitals had exited and let go of its output.
    delay_seconds: float | None


class Run:
    """One job in the background. It calls `hold`, `hold_memory` or `spin` to await `finish`."""

    def __init__(self, guest: Guest, name: str) -> None:
        self.guest = guest
        self.name = name
        self.folder = f"/run/{name}"
        self.recording = f"{self.folder}/recording"
        self.is_running = False

    def record(self, job: str, *, cgroups: str = "", before: str = "", options: str = "") -> Run:
        """`cgroups` are folders to run in, and `before` is a command that starts runvitals."""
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
            until [[ -s job-pid || -s ended ]]; do sleep 0.1; done
        """)
        self.is_running = True
        return self

    def attach(self) -> Run:
        self.guest.run(f"cd {self.folder}; {RUNVITALS} attach -o {self.recording} $(<job-pid) &")
        return self

    def finish(self) -> Ending:
        # The gate stays open meanwhile, for a job that has yet to reach it.
        return self.wait(first=": >released; exec 4<>gate; echo >&4")

    def wait(self, first: str = "") -> Ending:
        self.is_running = False
        report = self.guest.run(f"""
            cd {self.folder}; {first}
            until [[ -s ended ]]; do sleep 0.1; done
            echo $(<status) $(<ended) $([[ ! -e job-ended ]] || cat job-ended); cat output
        """)
        first_line, _, output = report.partition("\n")
        status, ended, *job_ended = first_line.split()
        delay = float(ended) - float(job_ended[0]) if job_ended else None
        return Ending(int(status), output, delay)

    def wait_for_output(self, text: str) -> None:
        self.guest.run(f"until grep -qF '{text}' {self.folder}/output; do sleep 0.2; done")

    def summary(self) -> Summary:
        summary: Summary = json.loads(
            self.guest.run(f"{RUNVITALS} summary --json {self.recording}")
        )
        return summary

    def wait_until(self, condition: Callable[[Summary], object]) -> Summary:
        """Polls the live summary. A figure that is not there yet counts as "not yet"."""
        deadline = time.monotonic() + 60
        while True:
            text = self.guest.run(f"{RUNVITALS} summary --json {self.recording} || true")
            try:
                summary: Summary = json.loads(text)
                if condition(summary):
                    return summary
            except (KeyError, TypeError, json.JSONDecodeError):
                pass
            if time.monotonic() > deadline:
                raise AssertionError(f"The summary never met the condition:\n{text}")
            time.sleep(0.2)
