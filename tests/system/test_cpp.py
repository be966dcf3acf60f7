"""The C and C++ interfaces, as installed."""

import subprocess
import sys

import pytest
from cpp_project import build_with_package
from harness import BUILD, ROOT
from inside import phases

MARKS_IN_C = """
#include <runvitals/runvitals.h>
int main(void) {
  runvitals_phase_end(runvitals_phase_begin("at once"));
  runvitals_step_numbered(41);
  return 0;
}
"""


@pytest.fixture
def prefix(rv):
    install = [sys.executable, "-m", "cmake", "--install", BUILD, "--prefix", "installed"]
    subprocess.run(install, cwd=rv.folder, check=True)
    return (rv.folder / "installed").rename(rv.folder / "moved")


def test_another_project_finds_the_package_and_records_itself(rv, prefix):
    program = build_with_package(rv, prefix)
    assert phases(rv.summary())["gradient"]["count"] == 20

    joined = rv.run("record", "-q", "-o", "outer", program)
    assert "runvitals:" not in joined.stderr
    assert rv.summary("outer")["steps"]["count"] == 20

    (prefix / "bin/runvitals").unlink()
    alone = rv.spawn(program, env={"PATH": "/nowhere"}).finish()
    assert (alone.returncode, alone.stdout) == (0, "slope 3, holding 0 MiB\n")
    assert alone.stderr.count("nothing is recorded: the runvitals program is neither") == 1


def test_the_first_marks_of_a_brief_c_program_arrive(rv):
    flags = ["-std=c99", "-pedantic", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}/lib"]
    compiler = ["cc", "-xc", "-", *flags, "-lrunvitals"]
    subprocess.run(compiler, input=MARKS_IN_C, text=True, cwd=rv.folder, check=True)
    summary = rv.record("./a.out", env={"LD_LIBRARY_PATH": f"{BUILD}/lib"})
    assert (summary["steps"]["count"], phases(summary)["at once"]["count"]) == (1, 1)
    assert summary["metrics"]["step_number"]["final"] == 41


def test_the_library_exports_only_the_c_interface():
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD / "lib/librunvitals.so"], text=True
    )
    header = (ROOT / "include/runvitals/runvitals.h").read_text()
    names = [line.split()[-1] for line in listing.splitlines()]
    assert "runvitals_step" in names
    assert [name for name in names if f" {name}(" not in header] == []
