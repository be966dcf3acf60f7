"""What tests of jobs with many ranks share: launchers, their variables, and jobs to run."""

import time

from findings import ids, the
from harness import JOBS

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
# A task that prints its pid, and runs each line of its input.
TASK_CODE = "import os, sys; print(os.getpid()); [exec(line) for line in sys.stdin]"


def on_loopback(port):
    return ["--master-addr=127.0.0.1", f"--master-port={port}"]


def slurm_variables(rank, host, ranks):
    return {
        "SLURM_JOB_ID": "7",
        "SLURM_STEP_ID": "0",
        "SLURM_PROCID": str(rank),
        "SLURM_NTASKS": str(ranks),
        "RUNVITALS_HOST": host,
    }


def trainers(summary):
    return sorted(one["rank"] for one in summary["processes"] if one["role"] == "trainer")


class Training:
    """Runs jobs/ranked_training.py after each launcher's command. The first must have rank 0."""

    def __init__(self, rv, *launchers, jobs=JOBS):
        self.rv = rv
        script = [jobs / "ranked_training.py", rv.folder / "order"]
        self.processes = [rv.spawn(*launcher, *script, env=LOOPBACK) for launcher in launchers]
        self.process = self.processes[0]
        assert self.process.line() == ""

    def order(self, word):
        (self.rv.folder / "draft").write_text(word)
        (self.rv.folder / "draft").rename(self.rv.folder / "order")
        assert self.process.line() == word

    def finding(self, finding):
        # A tight loop would starve the ranks.
        live = self.rv.wait_for_summary(lambda live: finding in ids(live) or time.sleep(0.3))
        return the(live, finding)

    def said(self, heading):
        """The finding that is printed under `heading`, up to its advice."""
        lines = iter(self.process.stderr.readline, "")
        assert any(line.startswith(heading) for line in lines)
        words = []
        while not (line := next(lines)).lstrip().startswith("->"):
            words += line.split()
        return " ".join(words)
