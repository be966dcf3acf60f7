"""Runs jobs/ranked_training.py under any launcher."""

import time

from findings import ids, the
from harness import JOBS

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def trainers(summary):
    return sorted(one["rank"] for one in summary["processes"] if one["role"] == "trainer")


def await_finding(rv, finding):
    # A tight loop would starve the ranks.
    return the(rv.wait_for_summary(lambda live: finding in ids(live) or time.sleep(0.3)), finding)


class Training:
    """Each launcher is a command that the script follows. Rank 0 must be the first one's."""

    def __init__(self, rv, *launchers):
        self.rv = rv
        script = [JOBS / "ranked_training.py", rv.folder / "order"]
        self.processes = [rv.spawn(*launcher, *script, env=LOOPBACK) for launcher in launchers]
        self.process = self.processes[0]
        assert self.process.line() == ""

    def order(self, word):
        (self.rv.folder / "draft").write_text(word)
        (self.rv.folder / "draft").rename(self.rv.folder / "order")
        assert self.process.line() == word

    def finding(self, finding):
        return await_finding(self.rv, finding)

    def said(self, heading):
        """The finding that is printed under `heading`, up to its advice."""
        lines = iter(self.process.stderr.readline, "")
        assert any(line.startswith(heading) for line in lines)
        words = []
        while not (line := next(lines)).lstrip().startswith("->"):
            words += line.split()
        return " ".join(words)
