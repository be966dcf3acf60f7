"""Usage: python scripts/smoke.py

Tries the runvitals that is installed for this Python. It needs no other package. On Linux it must
record. Elsewhere every call must work and do nothing, with one warning.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
import warnings
from pathlib import Path

MIB = 1 << 20
JOB = f"""
import os, signal, time
def hold():
    return bytearray(b"x") * {200 * MIB}
held = hold()
time.sleep(2)
os.kill(os.getpid(), signal.SIGKILL)
"""


def use_the_library(records: bool) -> None:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        import runvitals

        @runvitals.phase("double")
        def double(number: int) -> int:
            return 2 * number

        with runvitals.watch("watched") as run:
            for number in range(3):
                with runvitals.phase("forward"):
                    assert double(number) == 2 * number
                runvitals.step()
        summary = run.summary()
        print(summary)
        sample = runvitals.snapshot()
    told = [str(one.message) for one in caught if one.category is runvitals.MonitoringWarning]

    assert len(told) == (0 if records else 1), told
    if records:
        assert summary["steps"]["count"] == 3
        assert sample["memory_bytes"] > MIB
    else:
        assert os.listdir() == []


def use_the_program() -> None:
    import runvitals

    program = Path(sysconfig.get_path("scripts"), "runvitals")
    options = ("-o", "recorded", "--allocations", "--prometheus", "0")
    command = [str(program), "record", *options, sys.executable, "-c", JOB]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    print(done.stderr)
    assert done.returncode == -9
    assert "runvitals: serving " in done.stderr

    summary = runvitals.load("recorded").summary()
    assert 200 * MIB < summary["metrics"]["memory_bytes"]["max"] < 260 * MIB
    largest = summary["memory_at_peak"][0]
    assert (largest["function"], round(largest["bytes"] / MIB, -1)) == ("hold", 200)
    assert "<module>" in [one["function"] for one in summary["hot_functions"]]
    subprocess.run([program, "report", "recorded"], check=True)
    assert Path("recorded/report.html").stat().st_size > 0


def main() -> None:
    records = sys.platform == "linux"
    start = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            use_the_library(records)
            if records:
                use_the_program()
        finally:
            # Windows cannot delete the current folder.
            os.chdir(start)
    print("smoke: runvitals works here" if records else "smoke: runvitals does nothing here")


if __name__ == "__main__":
    main()
