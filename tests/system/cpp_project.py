"""Builds the C++ example as a project of its own, outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

from harness import ROOT


def build_with_package(rv, prefix):
    """Returns the program, having checked that it records itself with nothing on PATH."""
    shutil.copytree(ROOT / "examples/cpp", rv.folder / "project")
    tools = Path(sys.executable).parent
    ninja = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}"]
    flags = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Wpedantic -Werror"
    for arguments in (
        ["project", *ninja, flags, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", "."],
    ):
        subprocess.run([tools / "cmake", *arguments], cwd=rv.folder, check=True)
    done = rv.spawn("./train", env={"PATH": "/nowhere"}).finish()
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("slope 3, holding 3")
    assert "20 steps: mean" in done.stdout
    return rv.folder / "train"
