"""Every command's help has examples, and they work as they are written."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from harness import BUILD, PROGRAM, python

# These run in the shell that they name.
SHELLS = {
    "completions zsh": ["zsh", "-fc", "autoload compinit; compinit -uD; eval $0"],
    "completions fish": ["fish", "--no-config", "-c", "eval $argv"],
}
QUICKER = {"--duration 10m": "--duration 0.1s", "torchrun --nproc-per-node 4": "python"}


def test_every_example_works(rv):
    runs = rv.folder / "runs"
    subprocess.run([BUILD / "bin/made_training", runs / "job", "8100", "300", "1", "1"], check=True)
    for name in ("baseline", "new", "nightly", "old-1", "old-2", "new-1", "new-2"):
        shutil.copytree(runs / "job", runs / name)
    shutil.copytree(runs / "job", rv.folder / "runvitals-runs/newest")
    for file in list((runs / "job").glob("attempt-1.*")):
        shutil.copy(file, file.with_name(file.name.replace("attempt-1", "attempt-2")))
    (rv.folder / "train.py").touch()
    job = rv.spawn(*python("print(); input()"))
    job.line()

    path = f"{PROGRAM.parent}:{Path(sys.executable).parent}:/usr/bin:/bin"
    commands = re.findall(r"^  (\w+) ", rv.run("--help").stdout, re.MULTILINE)
    # Those that make a run go last, so that the newest is the long one until then.
    for command in sorted(commands, key=lambda name: name in ("record", "attach")):
        examples = rv.run(command, "--help").stdout.partition("\nExamples:\n")[2].splitlines()
        assert examples, command
        for example in examples:
            line = re.sub(r"\b(4242|4711)\b", str(job.pid), example)
            for slow, quick in QUICKER.items():
                line = line.replace(slow, quick)
            shell = next((call for key, call in SHELLS.items() if key in line), ["bash", "-c"])
            done = rv.spawn(*shell, line, env={"PATH": path})
            output, errors = done.communicate()
            broke_a_budget = command == "check" and re.search(r"checks? failed\.$", output)
            assert done.returncode == (1 if broke_a_budget else 0), example + "\n" + errors
