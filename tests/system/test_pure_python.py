"""Without its native part, as on a Mac or on Windows, the package does nothing and says so once."""

import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from harness import ROOT, python

SOURCES = {"PYTHONPATH": str(ROOT / "python"), "PYTHONDONTWRITEBYTECODE": "1"}

NOT_POSIX = """
import importlib.metadata, os, signal, sys
for name in "fork register_at_fork getuid uname environb sched_getaffinity".split():
    delattr(os, name)
for name in "pthread_sigmask SIG_BLOCK SIG_SETMASK SIGKILL SIGCHLD SIGPIPE".split():
    delattr(signal, name)
sys.modules.update(dict.fromkeys("fcntl resource termios pwd grp".split()))
sys.platform = "win32"
"""

EVERY_CALL = """
import pickle, threading, warnings
warnings.simplefilter("always")
import runvitals

@runvitals.watch
@runvitals.phase("outer", sync=True)
def work():
    return 7

options = dict(name="a", tags={"b": 1}, gpus="cuda", tensorboard="logs", on_sample=print, sync=True)
with runvitals.watch("run", **options) as run, pickle.loads(pickle.dumps(runvitals.phase("a"))):
    runvitals.step(), runvitals.step(2), runvitals.report_gpu_memory("cuda:0", 1)
    assert threading.active_count() == 1
assert (work(), run.start().path, run.stop(), run.report("r.html").path) == (7, None, None, None)
assert run.latest() == run.sample() == runvitals.snapshot() == {}
assert runvitals.read_aggregate_csv(run.path) == {}
for summary in run.summary(), runvitals.load(), runvitals.load("a").summary():
    assert (summary["metrics"]["memory_bytes"]["max"], summary["gpus"]) == (None, [])
print(run.summary())
"""


def warnings_of(rv, code, env):
    done = rv.spawn(*python(code), env=env).finish()
    assert (done.returncode, done.stdout) == (0, "runvitals: nothing was recorded.\n"), done.stderr
    return re.findall("MonitoringWarning: (.*)", done.stderr)


def test_every_call_works_without_posix(rv):
    (warning,) = warnings_of(rv, NOT_POSIX + EVERY_CALL, SOURCES)
    assert "it records only on Linux" in warning
    assert warnings_of(rv, NOT_POSIX + EVERY_CALL, {**SOURCES, "RUNVITALS_DISABLE": "1"}) == []
    assert not list(rv.folder.iterdir())


def test_on_linux_the_warning_says_what_is_wrong(rv):
    (warning,) = warnings_of(rv, EVERY_CALL, SOURCES)
    assert "has no native module" in warning
    shutil.copytree(ROOT / "python/runvitals", rv.folder / "runvitals")
    (rv.folder / "runvitals/_native.abi3.so").write_text("cut")
    (warning,) = warnings_of(rv, EVERY_CALL, SOURCES)
    assert "_native.abi3.so: file too short" in warning


def test_spawned_workers_do_not_repeat_the_warning(rv):
    (rv.folder / "job.py").write_text(
        """if True:
        import importlib.metadata, multiprocessing, sys
        sys.platform = "darwin"
        import runvitals
        runvitals.step()
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(runvitals.step)
        """
    )
    done = rv.spawn(sys.executable, "job.py", env=SOURCES).finish()
    assert (done.returncode, done.stderr.count("MonitoringWarning")) == (0, 1)


def test_the_command_knows_which_options_of_record_take_a_value(rv):
    from runvitals._command import _command_in

    listed = re.findall(r"^ +(-\w, ?)?(--[\w-]+)( [A-Z\[])?", rv.run("record", "-h").stdout, re.M)
    assert len(listed) > 15
    for short, long, value in listed:
        for option in {short[:2], long} - {"", "-h", "--help"}:
            words = [option, "host:80"] if value else [option]
            assert _command_in([*words, "job", "-x"]) == ["job", "-x"], option
    assert _command_in(["--otlp", "job"]) == ["job"]
    assert _command_in(["-oa", "-qo", "a", "--tag=a=b", "--", "-job"]) == ["-job"]


@pytest.mark.slow
def test_the_wheel_builds_with_no_compiler_and_its_command_runs_the_job(rv):
    def call(*command, **env):
        options = {"cwd": rv.folder, "capture_output": True, "text": True}
        return subprocess.run(command, env={**rv.env, "PYTHONPATH": "site", **env}, **options)

    pip = sys.executable, "-m", "pip"
    built = call(*pip, "wheel", "--no-build-isolation", ROOT, RUNVITALS_PURE="1", PATH="/nowhere")
    assert built.returncode == 0, built.stderr
    (wheel,) = rv.folder.glob("*-py3-none-any.whl")
    assert "runvitals/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert call(*pip, "install", "--no-index", "--no-compile", "-t", "site", wheel).returncode == 0

    program = "site/bin/runvitals"
    job = python("import runvitals; runvitals.step(); print(runvitals.__version__); exit(3)")
    done = call(program, "record", "-q", "--name", "a", *job)
    assert (done.returncode, done.stderr.count("nothing is recorded")) == (3, 1)
    assert f"runvitals {done.stdout}" == call(program, "--version").stdout
    assert done.stdout.strip() in rv.run("--version").stdout
    refused = call(program, "summary")
    assert (refused.returncode, "Linux" in refused.stderr) == (2, True)
