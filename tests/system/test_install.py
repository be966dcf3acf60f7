"""Each way to install gives a program that works away from the checkout."""

import json
import subprocess
import sys
import venv

import pytest
from cpp_project import build_with_package
from findings import ids, the
from harness import BUILD, JOBS, ROOT, Workspace
from migration import Examples, tensorboard_and_csv

from monitoring import Endpoint

# The same compiler calls as the tests' own build, so that ccache already has their results.
REUSE_THE_BUILD = {
    "CCACHE_BASEDIR": str(ROOT),
    "CXX": "c++",  # pip would choose g++, which ccache takes for another compiler.
    "CMAKE_ARGS": "-DRUNVITALS_STRICT=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
}
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def call(rv, *command, **env):
    done = subprocess.run(
        command, cwd=rv.folder, env={**rv.env, **env}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def check_notices(prefix):
    folder = prefix / "share/doc/runvitals"
    assert "Apache License" in (folder / "LICENSE").read_text()
    assert "The runvitals authors" in (folder / "NOTICE").read_text()
    notices = (folder / "THIRD_PARTY_NOTICES").read_text()
    # The holders of CLI11, fmt, nlohmann-json and protozero.
    for holder in ("Cincinnati", "Zverovich", "Lohmann", "Mapbox"):
        assert holder in notices
    if (prefix / "libexec/runvitals").exists():
        assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices


def test_cmake_installs_the_program(rv):
    call(rv, sys.executable, "-m", "cmake", "--install", BUILD, "--prefix", "prefix")
    assert "exit code 0" in call(rv, "prefix/bin/runvitals", "record", "true").stderr
    check_notices(rv.folder / "prefix")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A virtual environment that holds the wheel and nothing else."""
    rv = Workspace(tmp_path_factory.mktemp("wheel"))
    build = ("-m", "pip", "wheel", "--no-build-isolation", "-Cbuild-dir=build/wheel", ROOT)
    call(rv, sys.executable, *build, **REUSE_THE_BUILD)
    (wheel,) = rv.folder.glob("*.whl")
    assert "-cp39-abi3-" in wheel.name
    venv.create(rv.folder / "venv")
    call(rv, sys.executable, "-m", "pip", "--python", "venv", "install", "--no-index", wheel)
    return rv.folder / "venv"


def test_the_wheel_installs_the_native_program_and_records_pytorch(rv, installed):
    program = installed / "bin/runvitals"
    assert program.read_bytes().startswith(b"\x7fELF")
    assert (installed / "share/bash-completion/completions/runvitals").exists()
    check_notices(installed)

    inside = "import runvitals as r; run = r.watch().start(); r.step(); print(run.summary())"
    alone = {"PYTHONPATH": "", "PATH": "/nowhere"}
    assert "1 step." in call(rv, installed / "bin/python", "-c", inside, **alone).stdout
    (package,) = installed.glob("lib/*/site-packages/runvitals")
    assert (package / "py.typed").exists()
    build_with_package(rv, package)

    call(rv, program, "record", sys.executable, JOBS / "small_training.py")
    summary = json.loads(call(rv, program, "summary", "--json").stdout)
    roles = [process["role"] for process in summary["processes"] if process["role"]]
    assert ids(summary, "warning") == []
    assert roles == ["trainer", "loader worker", "loader worker"]
    assert summary["metrics"]["memory_bytes"]["max"] < summary["metrics"]["rss_bytes"]["max"] / 2


def test_the_wheel_passes_the_check_that_a_release_makes(rv, installed):
    done = call(rv, installed / "bin/python", ROOT / "scripts/smoke.py", PYTHONPATH="")
    assert done.stdout.endswith("smoke: runvitals works here\n")


def test_the_wheel_serves_metrics_where_the_system_has_no_library_for_it(rv, installed):
    (rv.folder / "libmicrohttpd.so.12").touch()
    env = {"LD_LIBRARY_PATH": str(rv.folder), "CONDA_PREFIX": ""}
    job = rv.spawn(installed / "bin/runvitals", "record", "--prometheus", "0", "cat", env=env)
    assert Endpoint.announced_by(job).scrape().value("job_processes") == 1


def test_an_example_runs_from_the_wheel(rv, installed):
    tensorboard_and_csv(Examples(rv, installed / "bin/python", has_gpus=True))


@pytest.mark.alone
def test_the_demo_finds_its_fault_and_the_advice_helps(rv):
    def demo(*options):
        runs = str(rv.folder / "runvitals-runs")
        return call(
            rv,
            ROOT / "scripts/demo",
            "--steps=300",
            *options,
            RUNVITALS_DIR=runs,
            **REUSE_THE_BUILD,
        )

    done = demo()
    assert "step 300: accuracy" in done.stdout
    assert "warning: input-bound" in done.stderr
    assert the(rv.summary(), "input-bound")["evidence"]["function"] == "blur_with_loops"
    assert (rv.folder / "runvitals-runs/demo/report.html").exists()
    assert "blur_with_loops" in demo("--vectorized").stdout
    cpu_seconds = [rv.summary(run)["totals"]["cpu_seconds"] for run in ("demo", "demo-vectorized")]
    assert cpu_seconds[1] < cpu_seconds[0]
