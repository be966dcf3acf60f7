"""watch(), and what it gives back."""

import fcntl
import os
import shutil
import signal

import pytest
from harness import BUILD, MIB, PROGRAM, descendants, is_alive, wait_until
from inside import ask, hear, job
from stacks import interpreter

# The pids of the helpers that run in the job's folder, wherever they are in the tree.
HELPERS = """
def helpers(prefix="rv-"):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if open(f"/proc/{pid}/comm").read().startswith(prefix):
                found += [int(pid)] * (os.readlink(f"/proc/{pid}/cwd") == os.getcwd())
        except OSError:
            pass
    return found
"""


def with_helpers(code):
    return "\n".join("        " + line for line in HELPERS.split("\n")) + code


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_summary_covers_its_own_block(rv, wrapped):
    code = """
        spin(0.3)
        before = bytearray(b"x") * (200 * MIB)
        del before
        with runvitals.watch() as run:
            held = bytearray(b"x") * (80 * MIB)
            spin(0.2)
            midway = run.summary()
        spin(0.3)
        tell(run.summary(), midway, str(run.path), str(run.summary()), os.getpid())
    """
    summary, midway, path, text, pid = ask(rv, code, wrapped=wrapped)
    memory = summary["metrics"]["memory_bytes"]
    assert 0.19 < summary["totals"]["cpu_seconds"] < 0.48
    assert memory["final"] - memory["initial"] == pytest.approx(80 * MIB, abs=6 * MIB)
    assert memory["max"] < 150 * MIB
    assert [process["pid"] for process in summary["processes"]] == [pid]
    assert midway["state"] == "running"
    assert midway["metrics"]["memory_bytes"]["final"] > 80 * MIB
    assert "CPU cores" in text
    assert (path == str(rv.folder / "outer")) == wrapped
    assert summary.keys() == rv.summary(path).keys()


def test_an_empty_block_has_figures_and_load_gives_the_same(rv):
    code = """
        with runvitals.watch("a", interval="1h") as run:
            pass
        tell(run.summary(), runvitals.load(run.path), runvitals.load("a").summary(), run.latest())
    """
    summary, loaded, again, latest = ask(rv, code)
    assert summary["state"] == "finished"
    assert summary["metrics"]["memory_bytes"]["initial"] > MIB
    assert summary["metrics"]["cpu_cores"]["mean"] >= 0
    assert summary["recorder"]["notices"] == []
    assert summary == loaded == {**again, "directory": summary["directory"]}
    assert latest["memory_bytes"] == summary["metrics"]["memory_bytes"]["final"]


def test_the_job_is_left_as_it_was(rv):
    code = """
        signals = []
        signal.signal(signal.SIGCHLD, lambda *_: signals.append(1))
        environment = dict(os.environ)
        try:
            with runvitals.watch(interval=0.01) as run:
                during = helpers()
                try:
                    os.waitpid(-1, os.WNOHANG)
                except ChildProcessError:
                    raise KeyError("the job's own") from None
        except KeyError:
            runvitals.snapshot()
            tell(during, helpers(), signals, environment == os.environ, threading.active_count())
    """
    during, *after = ask(rv, with_helpers(code))
    assert len(during) >= 3
    assert after == [[], [], True, 1]


def test_a_job_that_adopts_orphans_neither_counts_nor_keeps_the_recorder(rv):
    code = """
        import ctypes
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
        with runvitals.watch() as outer, runvitals.watch("inner"):
            outer.sample()
        tell(outer.summary()["processes"], open(f"/proc/self/task/{os.getpid()}/children").read())
    """
    processes, children = ask(rv, code)
    assert (len(processes), children) == (1, "")


def test_sampling_goes_on_while_the_gil_is_held(rv):
    code = """
        import ctypes
        with runvitals.watch(interval="10ms") as run:
            before = run.latest()["elapsed_seconds"]
            ctypes.PyDLL(None).usleep(400_000)
            tell(run.latest()["elapsed_seconds"] - before, run.summary()["recorder"]["samples"])
    """
    advance, samples = ask(rv, code)
    assert advance > 0.1
    assert samples > 5


@pytest.mark.parametrize("end", ["killed", "exits", "execs"])
def test_the_recording_ends_by_itself_when_the_job_never_stops_it(rv, end):
    code = f"""
        runvitals.watch("a").start()
        if os.fork() == 0:
            signal.pause()
        runvitals.step()
        tell(helpers())
        input()
        if {end == "execs"}:
            os.execvp("cat", ["cat"])
    """
    process = rv.spawn(*job(with_helpers(code)))
    try:
        (helpers,) = hear(process)
        process.kill() if end == "killed" else process.say()
        wait_until(lambda: not any(map(is_alive, helpers)))
    finally:
        os.killpg(process.pid, signal.SIGKILL)
    summary = rv.summary("a")
    assert (summary["state"], summary["steps"]["count"]) == ("finished", 1)
    assert summary["exit"]["signal"] == (signal.SIGKILL if end == "killed" else None)


@pytest.mark.parametrize("harm", ["SIGKILL", "SIGSTOP"])
def test_a_harmed_recorder_costs_only_warnings(rv, harm):
    code = f"""
        warnings.simplefilter("error", runvitals.MonitoringWarning)
        with runvitals.watch() as run:
            os.kill(helpers("rv-recorder")[0], signal.{harm})
            samples = [run.sample() for _ in range(30)]
            latest = run.latest()
        tell(any(samples), latest, run.summary(), helpers())
    """
    sampled, latest, summary, left, said = ask(rv, with_helpers(code), warns=True)
    assert (sampled, left) == (False, [])
    assert latest["memory_bytes"] > 0
    assert summary["metrics"]["memory_bytes"]["max"] > 0
    assert said.count("does not answer") == 1


def test_a_forked_child_cannot_end_its_parents_watch(rv):
    code = """
        with runvitals.watch() as run:
            if (child := os.fork()) == 0:
                assert run.sample() == run.latest() == run.summary().to_dict() == {}
                with runvitals.watch() as own:
                    runvitals.step()
                sys.exit(own.summary()["steps"]["count"] + 6)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            sample = run.sample()
        tell(status, sample["steps"])
    """
    assert ask(rv, code) == [7, 1]


def test_watches_nest_and_overlap_on_threads(rv):
    code = """
        def block(index):
            with runvitals.watch() as runs[index]:
                together.wait()
                assert runs[index].sample()
                together.wait()

        runs, together = {}, threading.Barrier(4)
        threads = [threading.Thread(target=block, args=[index]) for index in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]

        with runvitals.watch() as outer:
            runvitals.step()
            with runvitals.watch() as joined, runvitals.watch("own") as own:
                runvitals.step()
            runvitals.step()
        tell(len({run.path for run in runs.values()}), joined.path == outer.path != own.path,
             [run.summary()["steps"]["count"] for run in (outer, joined, own)])
    """
    assert ask(rv, code) == [1, True, [3, 1, 1]]


def test_decorators_cover_functions_generators_and_coroutines(rv):
    code = """
        import asyncio
        watched = runvitals.watch("a")

        @watched
        @runvitals.phase("plain")
        def plain(depth):
            return plain(depth - 1) if depth else "done"

        @watched
        @runvitals.phase("generator")
        def generator():
            yield time.sleep(0.05)

        @watched
        @runvitals.phase("coroutine")
        async def coroutine():
            await asyncio.sleep(0.05)

        @runvitals.watch
        def bare():
            return bare.__name__

        calls = [lambda: plain(2), lambda: list(generator()), lambda: asyncio.run(coroutine())]
        tell([[call(), watched.summary()["phases"]] for call in calls], bare())
    """
    calls, name = ask(rv, code)
    assert [result for result, _ in calls] == ["done", [None], None]
    assert [phase["count"] for _, (phase,) in calls] == [3, 1, 1]
    assert min(phase["total_seconds"] for _, (phase,) in calls[1:]) >= 0.05
    assert name == "bare"


def start_wrapped(rv, code, **options):
    """The outer recorder samples only when the job asks, so the test picks the moments."""
    return rv.start("record", "-q", "-o", "outer", "-i", "1h", *job(code), **options)


def pids_in(summary):
    return [process["pid"] for process in summary["processes"]]


def test_another_process_is_watched_to_its_end(rv):
    other = rv.spawn(*job("held = bytearray(b'x') * (100 * MIB); tell(); input()"))
    hear(other)
    code = f"""
        with runvitals.watch() as outer:
            run = runvitals.watch(pid={other.pid}, interval=0.01).start()
            snapshot = runvitals.snapshot(pid={other.pid})
            # By now the outer recorder has adopted the watcher.
            assert outer.sample()
            os.kill({other.pid}, signal.SIGTERM)
            until(lambda: run.summary()["state"] == "finished")
            run.stop()
        tell(run.summary(), snapshot, os.getpid())
    """
    wrapper = start_wrapped(rv, code)
    summary, snapshot, pid = hear(wrapper)
    done = wrapper.finish()
    assert (done.returncode, done.stderr) == (0, "")
    assert pids_in(summary) == [other.pid]
    assert summary["metrics"]["memory_bytes"]["max"] > 100 * MIB
    assert snapshot["memory_bytes"] > 100 * MIB
    assert snapshot["cpu_cores"] < 0.5
    assert pids_in(rv.summary("outer")) == [pid]


def test_a_watcher_is_not_taken_for_the_job_before_its_exec(rv):
    # The library runs the program beside it, so this copy is one that no other test has open.
    for folder, file in ("bin", PROGRAM), ("lib", BUILD / "lib/librunvitals.so.1"):
        (rv.folder / folder).mkdir()
        shutil.copy(file, rv.folder / folder)
    code = """
        with runvitals.watch() as outer:
            starter = threading.Thread(target=lambda: tell(runvitals.snapshot()["processes"]))
            starter.start()
            input()
            tell(os.getpid(), outer.sample()["processes"])
            starter.join()
    """
    with open(rv.folder / "bin/runvitals") as program:
        # An exec of a file waits until the lease on it is given up. SIGURG is harmless.
        fcntl.fcntl(program, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(program, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        wrapper = start_wrapped(rv, code, env={"LD_LIBRARY_PATH": str(rv.folder / "lib")})
        wait_until(lambda: fcntl.fcntl(program, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        wrapper.say()
        pid, counted = hear(wrapper)
        # The watcher, and the child that starts it, were there to be seen.
        assert len(descendants(pid)) == 2
    assert hear(wrapper) == [1]
    done = wrapper.finish()
    assert (done.returncode, done.stderr) == (0, "")
    assert (counted, pids_in(rv.summary("outer"))) == (1, [pid])


@pytest.mark.parametrize("how", ["enabled=False", ""])
def test_a_disabled_watch_does_nothing(rv, how):
    code = f"""
        with runvitals.watch({how}) as run:
            runvitals.step()
            run.stop()
        tell(run.start().latest(), run.sample(), run.summary(), run.path, str(run.summary()))
    """
    told = ask(rv, code, env={} if how else {"RUNVITALS_DISABLE": "1"})
    assert told == [{}, {}, {}, None, "runvitals: nothing was recorded."]
    assert not list(rv.folder.iterdir())


def test_an_empty_summary_can_be_read_like_a_real_one(rv):
    code = """
        import pickle
        def read(real, empty):
            if isinstance(real, dict):
                assert empty == {}, real
                return {key: wrong for key in real if (wrong := read(real[key], empty[key]))}
            return None if empty in ([[]] if isinstance(real, list) else [None, {}]) else [empty]

        with runvitals.watch() as run:
            runvitals.step(), runvitals.step()
        off = runvitals.watch(enabled=False)
        empty = off.summary()
        forms = empty, empty.to_dict(), pickle.loads(pickle.dumps(empty))
        tell([read(run.summary().to_dict(), form) for form in forms],
             empty["metrics"]["memory_bytes"]["max"], off.latest()["memory_bytes"],
             bool(empty), "gpus" in empty, empty.get("gpus", 1))
    """
    assert ask(rv, code) == [[{}] * 3, None, None, False, False, 1]


def test_a_gpu_that_is_named_on_a_host_with_none_is_left_out(rv):
    code = """
        names = "cuda", "cuda:0", [0, 1], "mps", "GPU-5e3c"
        def gpus_of(name):
            with runvitals.watch(gpus=name, stack_rate=0) as run:
                return run.summary()["gpus"], run.latest()["processes"]
        tell(*map(gpus_of, names), runvitals.snapshot(gpus="cuda")["processes"])
    """
    assert ask(rv, code) == [[[], 1]] * 5 + [1]


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_watch_can_keep_only_its_summary(rv, wrapped):
    code = """
        with runvitals.watch(keep=False, interval="1h") as run:
            runvitals.step()
            page = run.report()
            with runvitals.watch() as kept:
                pass
        try:
            run.report()
        except ValueError as error:
            tell(run.summary(), str(run.summary()), run.path and run.path.name, bool(page.html),
                 str(error), os.listdir("tmp"), kept.summary()["directory"])
    """
    (rv.folder / "tmp").mkdir()
    told = ask(rv, code, wrapped=wrapped, env={"TMPDIR": str(rv.folder / "tmp")})
    summary, text, path, has_page, error, left, kept = told
    assert (summary["steps"]["count"], has_page, left) == (1, True, [])
    assert (path, "Run:" in text) == (("outer", True) if wrapped else (None, False))
    assert "kept only its summary" in error
    assert [str(file.parent) for file in rv.folder.rglob("*.vitals")] == [kept]
    assert len(list(rv.folder.rglob("report.html"))) == wrapped


@pytest.mark.parametrize("has_ended", [False, True])
def test_a_run_that_is_not_kept_is_removed_when_the_job_is_killed(rv, has_ended):
    code = f"""
        import subprocess
        other = subprocess.Popen("cat", stdin=subprocess.PIPE)
        run = runvitals.watch(keep=False, pid=other.pid).start()
        if {has_ended}:
            other.communicate()
            until(lambda: run.summary()["state"] == "finished")
        tell()
        input()
    """
    process = rv.spawn(*job(code), env={"TMPDIR": str(rv.folder)})
    hear(process)
    assert list(rv.folder.rglob("*.vitals"))
    process.kill()
    wait_until(lambda: not list(rv.folder.iterdir()))


def test_wrong_arguments_raise_at_once(rv):
    expected = {
        "watch(interval=0)": "ValueError: interval: 0 is out of range",
        "watch(interval=-1)": "ValueError: interval",
        "watch(interval=float('nan'))": "ValueError: interval",
        "watch(interval='soon')": "ValueError: interval",
        "watch(interval=[1])": "TypeError: interval must be a number",
        "watch(output=3)": "TypeError: output must be a path",
        "watch(output='a\\0b')": "ValueError: embedded null",
        "watch(pid=2**22)": "ValueError: there is no process",
        "watch(pid=-1)": "ValueError",
        "watch(gpus=1.5)": "TypeError: 1.5 does not name a GPU",
        "watch(gpus='cuda:99')": "ValueError: there is no GPU 'cuda:99'",
        "watch(gpus='cdua')": "ValueError: there is no GPU 'cdua'",
        "watch('a', keep=False)": "ValueError: output names a directory",
        "watch(name=3)": "TypeError: name must be text",
        "watch(name='x' * 2000)": "ValueError: the name has 2000 bytes",
        "watch(tags=['a=b'])": "TypeError: tags must be a mapping",
        "watch(tags={'a=b': 1})": "ValueError: 'a=b' cannot be a tag's key",
        "watch(tags=dict.fromkeys(range(500)))": "ValueError: a run has at most 100 tags",
        "watch(hang_after='x')": "ValueError: hang_after",
        "watch(on_sample=3)": "TypeError: on_sample",
        "watch(tensorboard_axis='x')": "ValueError: tensorboard_axis",
        "snapshot(pid=2**22)": "ValueError: there is no process",
        "load('nowhere')": "OSError: 'nowhere' is not a run",
        "load(attempt=0)": "ValueError: attempts count from 1",
        "phase(3)": "TypeError: a phase needs a name",
        "step(-1)": "ValueError: a step's number",
        "step('1')": "TypeError",
        "report_gpu_memory(0, -1)": "ValueError: an allocator's figures",
        "report_gpu_memory([0, 1], 1)": "ValueError: report one GPU",
    }
    code = f"""
        def error_of(call):
            try:
                eval("runvitals." + call)
            except Exception as error:
                return f"{{type(error).__name__}}: {{error}}"
        tell({{call: str(error_of(call))[:len(start)] for call, start in {expected}.items()}})
    """
    assert ask(rv, code) == expected
    assert not list(rv.folder.iterdir())


def test_with_nowhere_to_write_there_are_still_samples(rv):
    (rv.folder / "file").touch()
    code = """
        with runvitals.watch("file/a") as run:
            tell(run.path, run.summary(), run.sample()["processes"])
    """
    *told, said = ask(rv, code, warns=True, env={"TMPDIR": str(rv.folder / "file")})
    assert told == [None, {}, 1]
    assert said.count("nothing is recorded") == 1


def test_on_sample_gets_flat_numbers_and_cannot_harm_the_job(rv):
    code = """
        def log(sample):
            samples.append(sample)
            raise OSError("the logger is down")

        samples, rare = [], []
        with runvitals.watch(interval=0.01, on_sample=log) as run:
            with runvitals.watch(interval=0.01, on_sample=rare.append, log_every="1h"):
                until(lambda: len(samples) > 10 and rare)
        with runvitals.watch(on_sample=lambda _: threading.Event().wait()):
            pass
        tell(samples, run.latest(), len(rare))
    """
    samples, latest, rare, said = ask(rv, code, warns=True)
    times = [sample["elapsed_seconds"] for sample in samples]
    assert times == sorted(set(times))
    assert samples[-1] == latest
    assert {type(value) for value in latest.values()} == {int, float}
    assert {"time", "cpu_seconds", "memory_bytes", "host_memory_total_bytes"} <= latest.keys()
    assert rare == 2
    assert said.count("the logger is down") == 1


def test_a_block_becomes_a_data_frame_and_pickles(rv):
    code = """
        import pickle
        with runvitals.watch(interval="1h"):
            with runvitals.watch() as run:
                samples = [run.sample() for _ in range(3)]
        table = run.to_pandas()
        originals = [run, run.summary(), runvitals.phase(name="a", sync=True)]
        copy, figures, phase = pickle.loads(pickle.dumps(originals))
        tell(list(table.memory_bytes), [sample["memory_bytes"] for sample in samples],
             table.time.dtype.kind, copy.latest(), figures == run.summary().to_dict(),
             phase.name, phase.sync)
    """
    column, sampled, *rest = ask(rv, code)
    assert column[:-1] == sampled
    assert rest == ["M", {}, True, "a", True]


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.15"])
def test_one_build_serves_every_python(rv, version):
    code = """
        with runvitals.watch() as run, runvitals.phase("a"):
            for _ in range(100_000):
                runvitals.step()
        tell(run.summary()["steps"]["count"])
    """
    assert hear(rv.spawn(interpreter(version), *job(code)[1:])) == [100_000]


def test_a_signal_that_the_job_holds_back_is_not_taken_by_our_threads(rv):
    code = """
        from stub_cuda import StubCuda
        StubCuda(["GPU-0"]).install().use(0, 1, 2)
        with runvitals.watch(on_sample=lambda _: None, gpus="cpu"):
            runvitals.step()
            until(lambda: len(os.listdir("/proc/self/task")) == 3)
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            os.kill(os.getpid(), signal.SIGTERM)
            tell(list(before), signal.sigwait([signal.SIGTERM]))
    """
    assert ask(rv, code) == [[], signal.SIGTERM]


def test_a_watch_gives_up_at_once_when_descriptors_run_out(rv):
    code = """
        import resource
        warnings.simplefilter("always")
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        said, recorded = [], []
        warnings.showwarning = lambda message, *_: said.append(str(message))
        for limit in (*range(4, 16), 32):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            with runvitals.watch(stack_rate=0, gpus="cpu") as run:
                recorded.append(bool(run.path))
        tell(said, recorded)
    """
    said, recorded = ask(rv, code)
    assert (recorded[0], recorded[-1], len(said)) == (False, True, recorded.count(False))
    assert [text for text in said if "Too many open files" not in text] == []
