"""Which Pythons are read, however they are started, and what is said of those that are not."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from harness import JOBS, PROGRAM, ROOT, python
from stacks import VERSIONS, State, interpreter, read_stacks, samples, wait_for_stacks, within

DEBIAN = "/usr/bin/python3"


def check_parked_threads(rv, *command):
    job = rv.start("record", "-q", "-o", "run", "--", *command, JOBS / "parked_threads.py")
    truth = json.loads(job.line())

    def settled(stacks):
        last = [each for each in within("hold_gil", stacks) if each.state == State.SLEEPING]
        return samples(last) >= 5

    wait_for_stacks(rv.folder / "run", settled)
    assert job.finish().returncode == 0
    stacks = read_stacks(rv.folder / "run")

    for name, (tid, frames) in truth["threads"].items():
        parked = [each for each in within("park", stacks) if each.tid == tid]
        usual = max(parked, key=lambda each: each.samples)
        assert (usual.thread, usual.frames) == (name, frames)
        assert (usual.state, usual.holds_gil, usual.shortened) == (State.SLEEPING, False, False)
    main = max(within("hold_gil", stacks), key=lambda each: each.samples)
    assert (main.thread, main.tid, main.holds_gil) == ("MainThread", main.pid, truth["has_gil"])


@pytest.mark.parametrize("version", VERSIONS)
def test_every_version_gives_the_stacks_that_python_itself_reports(rv, version):
    check_parked_threads(rv, interpreter(version))


def test_debians_stripped_python_in_a_venv_behind_a_shell(rv):
    subprocess.run([DEBIAN, "-m", "venv", "--without-pip", rv.folder / "venv"], check=True)
    check_parked_threads(rv, "sh", "-c", 'cat | venv/bin/python "$0" | cat')


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_shared_libpython_that_is_loaded_late_and_then_deleted(rv, version):
    home = interpreter(version).parents[1]
    shutil.copy(home / f"lib/libpython{version}.so.1.0", rv.folder / "libpython3.so")
    source = """
        #include <dlfcn.h>
        #include <unistd.h>
        int main(int count, char** arguments) {
          usleep(150000);
          void* library = dlopen("./libpython3.so", RTLD_NOW | RTLD_GLOBAL);
          unlink("libpython3.so");
          return ((int (*)(int, char**))dlsym(library, "Py_BytesMain"))(count, arguments);
        }
    """
    compiler = ["cc", "-x", "c", "-", "-o", rv.folder / "trainer", "-ldl"]
    subprocess.run(compiler, input=source, text=True, check=True)
    check_parked_threads(rv, "env", f"PYTHONHOME={home}", "./trainer")


FORK_AND_EXEC = """
import os, sys, threading

def stage(name):
    exec(f"def {name}(): os.read(0, 1)", globals())
    globals()[name]()

def fork():
    if os.fork() == 0:
        stage("forked")
        os._exit(0)
    os.wait()

name, *rest = sys.argv[1:]
stage(name)
if rest:
    os.execv(rest[0], [rest[0], sys.argv[0], *rest[1:]])
thread = threading.Thread(target=fork)
thread.start()
thread.join()
"""


def test_stacks_go_on_across_exec_and_fork(rv):
    (rv.folder / "job.py").write_text(FORK_AND_EXEC)
    # Debian's Python is loaded at a fixed address, so only its contents show that it is new.
    chain = ["first", DEBIAN, "second", interpreter("3.9"), "third"]
    job = rv.start("record", "-q", "-o", "run", "--", DEBIAN, "job.py", *chain)
    pids = []
    for stage in ("first", "second", "third", "forked"):
        stacks = wait_for_stacks(rv.folder / "run", lambda all, stage=stage: within(stage, all))
        pids.append(within(stage, stacks)[0].pid)
        job.say()
    assert job.finish().returncode == 0
    assert len(set(pids[:3])) == 1
    assert pids[3] != pids[0]


def test_a_thread_that_is_renamed_or_was_not_started_by_threading(rv):
    code = """
        import _thread, sys, threading, time
        def tick():
            while True: time.sleep(0.01)
        _thread.start_new_thread(tick, ())
        thread = threading.Thread(target=tick, name="before", daemon=True)
        thread.start()
        input()
        thread.name = "after"
        sys.stdin.read()
    """
    job = rv.start("record", "-q", "-o", "run", "--", *python(code))

    def names(stacks):
        return {each.thread for each in within("tick", stacks)}

    kernels_name = os.path.basename(sys.executable)
    wait_for_stacks(rv.folder / "run", lambda stacks: names(stacks) == {"before", kernels_name})
    job.say()
    wait_for_stacks(rv.folder / "run", lambda stacks: names(stacks) == {"after", kernels_name})
    assert job.finish().returncode == 0


def test_stacks_start_at_once_however_long_the_interval(rv):
    job = rv.start("record", "-q", "-o", "run", "-i", "10m", "--", *python("input()"))
    wait_for_stacks(rv.folder / "run", lambda stacks: within("<module>", stacks))
    job.say()
    assert job.finish().returncode == 0


def stack_notices(summary):
    return [notice for notice in summary["recorder"]["notices"] if "stacks" in notice]


def only_notice(rv, job, processes):
    """Waits until all the job's processes have been looked at, and lets it end."""
    rv.wait_for_summary(
        lambda now: len(now["processes"]) >= processes and stack_notices(now), "run"
    )
    done = job.finish()
    summary = rv.summary("run")
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert summary["metrics"]["memory_bytes"]["max"] > 0
    (notice,) = stack_notices(summary)
    return notice


# Three children, each of which waits for the end of its input.
FORK_THREE = """
for _ in range(3):
    if os.fork() == 0:
        os._exit(len(os.read(0, 1)))
for _ in range(3):
    os.wait()
print("done")
"""


def start_forks(rv, program, preparation=""):
    code = f"import ctypes, os\n{preparation}\n{FORK_THREE}"
    return rv.start("record", "-q", "-o", "run", "--", program, "-c", code)


def test_an_old_python_gives_one_notice_and_costs_no_samples(rv):
    notice = only_notice(rv, start_forks(rv, interpreter("3.8")), processes=4)
    assert "Python 3.8 or older is not supported" in notice
    assert "Use a release of CPython 3.9 to" in notice
    assert rv.summary("run")["recorder"]["stack_samples"] == 0


@pytest.mark.parametrize(
    ("number", "name"), [(0x036300F0, "Python 3.99"), (0x030D00B1, "beta of Python 3.13")]
)
def test_a_future_python_gives_one_notice(rv, number, name):
    change_version = f"""
version = ctypes.c_uint32.in_dll(ctypes.pythonapi, "Py_Version")
page = ctypes.addressof(version) & -os.sysconf("SC_PAGE_SIZE")
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), 1, 7) == 0
version.value = {number}
"""
    notice = only_notice(rv, start_forks(rv, interpreter("3.13"), change_version), processes=4)
    assert f"{name} is not supported" in notice
    assert "newer runvitals" in notice


def test_a_denied_read_gives_one_notice(rv):
    # A process that forbids core dumps can be read only with CAP_SYS_PTRACE.
    code = f"import ctypes, os\nassert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0\n{FORK_THREE}"
    unprivileged = (
        ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    )
    command = [PROGRAM, "record", "-q", "-o", "run", "--", DEBIAN, "-c", code]
    notice = only_notice(rv, rv.spawn(*unprivileged, *command), processes=4)
    assert "permission to read its memory was denied" in notice
    assert "SYS_PTRACE" in notice


def test_a_job_without_python_has_no_stacks_and_no_notice(rv):
    job = rv.start("record", "-q", "-o", "run", "--", "sh", "-c", "cat | cat")
    rv.wait_for_summary(lambda now: len(now["processes"]) == 3, "run")
    job.finish()
    summary = rv.summary("run")
    assert (summary["recorder"]["stack_samples"], stack_notices(summary)) == (0, [])


def test_the_layouts_match_the_interpreters_headers(tmp_path):
    script = ROOT / "scripts/python_layouts.py"
    subprocess.run([sys.executable, script, tmp_path, *map(interpreter, VERSIONS)], check=True)

    def contents(folder):
        return {path.name: path.read_text() for path in folder.iterdir()}

    assert contents(tmp_path) == contents(ROOT / "src/probes/python/layouts")
