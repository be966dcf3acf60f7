"""Reads the recordings in tests/replay with the built program. tests/scenarios made them."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import weakref
from pathlib import Path

from harness import PACKAGES, PROGRAM, ROOT, with_clock

RECORDINGS = ROOT / "tests/replay"
DAY = 86_400


class Replay:
    """A copy of one recording in a temporary folder, read with the clock stopped.

    It is read a day after it was made. With `running`, it is cut back to the moment that its
    scenario noted and read at that moment, so that the program takes the job to be running.
    """

    recordings = RECORDINGS
    program = PROGRAM
    packages = PACKAGES

    def __init__(self, name, running=False):
        self.name = name
        self.truth = json.loads((self.recordings / name / "truth.json").read_text())
        self.folder = Path(tempfile.mkdtemp(prefix="replay-")).resolve()
        weakref.finalize(self, shutil.rmtree, self.folder)
        if running:
            self.now = self.truth["running"]["at"]
            self.copy_in(name, self.truth["running"]["sizes"], written_at=self.now)
        else:
            self.now = self.truth["kept_at"] + DAY
            self.copy_in(name)

    def copy_in(self, name, sizes=None, written_at=None):
        """Puts a recording in the folder. `sizes` says how much to take of which files."""
        source = self.recordings / name
        written_at = written_at or self.truth["kept_at"]
        (self.folder / name).mkdir()
        for file in sizes or [path.name for path in source.glob("*.vitals")]:
            copy = self.folder / name / file
            copy.write_bytes((source / file).read_bytes()[: sizes[file] if sizes else None])
            os.utime(copy, (written_at, written_at))

    def while_running(self):
        return type(self)(self.name, running=True)

    def execute(self, *command, **variables):
        clock = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(self.now))
        fixed = {"TZ": "UTC", "LC_ALL": "C.UTF-8", "NO_FAKE_STAT": "1"}
        return subprocess.run(
            [*with_clock(clock), *command],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": self.packages, **fixed, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )

    def text(self, command, *options):
        done = self.execute(self.program, command, self.name, *options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def summary(self, *options):
        return json.loads(self.text("summary", "--json", *options))
