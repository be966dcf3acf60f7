"""Why a job ended, and what it left behind or asked for in vain."""

import os
import resource
import signal

import pytest
from findings import Planted, ids, line_of, planted, the
from harness import MIB, python, wait_until

IN_A_SHELL = ("sh", "-c", '"$@"; exit $?', "-")


def without_core_dumps():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def await_stacks(run, function, count=1):
    def seen():
        folded = run.rv.run("export", run.name, "--format", "folded", status=None).stdout
        return sum(function in line for line in folded.splitlines()) >= count

    wait_until(seen)


def end_with(rv, number, wrapper=()):
    run = Planted(rv, "run", *wrapper, *planted("wait_to_die"), preexec_fn=without_core_dumps)
    pid = int(run.job.line())
    await_stacks(run, "wait_to_die")
    os.kill(pid, number)
    return pid, run.finish()


@pytest.mark.parametrize("wrapper", [(), IN_A_SHELL], ids=["alone", "in a shell"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_killed_job_is_named_with_its_last_stack(rv, number, wrapper):
    pid, summary = end_with(rv, number, wrapper)
    assert ids(summary) == ["killed"]
    (found,) = summary["findings"]
    assert (found["evidence"]["pid"], found["evidence"]["signal"]) == (pid, number)
    assert found["evidence"]["function"] == "wait_to_die"
    assert ("unknown" in found["message"]) == (number == signal.SIGKILL)


@pytest.mark.parametrize("wrapper", [(), IN_A_SHELL], ids=["alone", "in a shell"])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_request_to_stop_is_only_information(rv, number, wrapper):
    _, summary = end_with(rv, number, wrapper)
    assert (ids(summary), ids(summary, "warning")) == (["terminated"], [])


@pytest.mark.parametrize(
    ("number", "finding"), [(signal.SIGKILL, "killed"), (signal.SIGUSR1, "failed")]
)
def test_the_first_rank_to_die_is_named_and_not_those_torn_down(rv, number, finding):
    run = Planted(rv, "run", *planted("ranks"))
    for _ in range(3):
        run.job.line()
    live = run.live(lambda live: [p["rank"] for p in live["processes"]] == [None, 0, 1, 2])
    os.kill(live["processes"][2]["pid"], number)
    run.live(lambda live: live["processes"][2]["end_seconds"])
    summary = run.finish()
    assert ids(summary) == [finding]
    assert the(summary, finding)["evidence"]["rank"] == 1


def test_a_failure_is_not_blamed_on_harmless_deaths_around_it(rv):
    run = Planted(rv, "run", *IN_A_SHELL, *planted("fail_beside_harmless_deaths"))
    run.job.say()
    await_stacks(run, "check_batch")
    summary = run.finish()
    assert ids(summary) == ["failed"]
    evidence = the(summary, "failed")["evidence"]
    assert (evidence["pid"], evidence["exit_code"]) == (summary["processes"][1]["pid"], 1)
    assert evidence["function"] == "check_batch"
    assert evidence["line"] in (line_of("bad batch") - 1, line_of("bad batch"))


@pytest.mark.parametrize("code", [0, 1])
def test_a_job_that_catches_a_request_to_stop_has_not_failed(rv, code):
    run = Planted(rv, "run", *planted("stop_on_request", code))
    run.job.line()
    run.job.terminate()
    assert ids(run.finish()) == ["terminated"]


@pytest.mark.parametrize(
    ("signals", "code", "finding"),
    [
        ([signal.SIGUSR1], 1, "failed"),
        ([signal.SIGUSR1], 0, "terminated"),
        ([signal.SIGUSR1, signal.SIGTERM], 1, "terminated"),
    ],
    ids=["failure", "success", "order to stop"],
)
def test_a_warning_signal_excuses_no_failure(rv, signals, code, finding):
    job = python(f"""
        import signal, sys
        caught = [signal.SIGUSR1, signal.SIGTERM]
        signal.pthread_sigmask(signal.SIG_BLOCK, caught)
        print("ready", flush=True)
        for _ in range({len(signals)}):
            signal.sigwait(caught); print("saved", flush=True)
        sys.stdin.read(); sys.exit({code})
    """)
    run = Planted(rv, "run", *job)
    assert run.job.line() == "ready"
    for number in signals:
        run.job.send_signal(number)
        assert run.job.line() == "saved"
    assert ids(run.finish()) == [finding]


@pytest.mark.parametrize(
    "script",
    [
        'sleep 100 & trap "kill $!; wait $!" EXIT; "$@"; exit $?',
        'sh -c "sleep 0.3; exit 1"; "$@"; exit $?',
        '"$@"; status=$?; sleep 1.6; exit $status',
        '"$@" | cat',
    ],
    ids=["beside a helper", "after a tolerated failure", "before a clean-up", "in a pipe"],
)
def test_a_failure_is_traced_through_a_shell_script(rv, script):
    run = Planted(rv, "run", "bash", "-c", script, "-", *planted("fail_when_told"))
    pid = int(run.job.line())
    await_stacks(run, "check_batch")
    summary = run.finish()
    assert ids(summary) == ["failed"]
    assert the(summary, "failed")["evidence"]["pid"] == pid


def test_a_child_killed_on_purpose_is_no_finding(rv):
    run = Planted(rv, "run", *planted("kill_a_child_on_purpose"))
    run.live(lambda live: len(live["processes"]) == 2)
    assert ids(run.finish()) == []


def test_a_dead_recorder_gives_no_verdict(rv):
    run = Planted(rv, "run", "cat")
    run.after(0.2)
    os.kill(run.job.helper("rv-recorder"), signal.SIGKILL)
    assert ids(run.live(lambda live: live["state"] == "interrupted")) == []


def test_a_survivor_is_named_but_not_a_helper_that_follows_its_parent(rv):
    job = python("""
        import multiprocessing, sys
        from subprocess import DEVNULL, Popen
        lock = multiprocessing.get_context("spawn").Lock()
        if sys.argv[1] == "leave":
            print(Popen(["sleep", "600"], stdout=DEVNULL, stderr=DEVNULL).pid)
    """)
    assert ids(rv.record(*job, "stay")) == []
    survivor = int(rv.run("record", "-q", *job, "leave").stdout)
    os.kill(survivor, signal.SIGKILL)
    assert [one["pid"] for one in the(rv.summary(), "survivors")["evidence"]["processes"]] == [
        survivor
    ]


def test_a_loader_worker_that_hung_survives_but_its_idle_sibling_does_not(rv):
    job = python("""
        import os, signal, time, torch
        class Data(torch.utils.data.Dataset):
            def __len__(self): return 1000
            def __getitem__(self, index):
                if index == 40:
                    print(os.getpid(), flush=True)
                    signal.pause()
                return index
        for _ in torch.utils.data.DataLoader(Data(), num_workers=2):
            time.sleep(0.03)
    """)
    run = Planted(rv, "run", *job, options=("--hang-after", "3s"))
    stuck = int(run.job.line())
    try:
        run.live(lambda live: "hang" in ids(live) and the(live, "hang")["evidence"]["pid"] == stuck)
        run.job.terminate()
        summary = run.live(lambda live: live["state"] == "finished")
    finally:
        os.kill(stuck, signal.SIGKILL)
    assert [one["pid"] for one in the(summary, "survivors")["evidence"]["processes"]] == [stuck]


@pytest.mark.parametrize(
    ("mebibytes", "code", "is_oversized"),
    [(4096, 0, True), (256, 0, False), (4096, 1, False)],
    ids=["oversized", "snug", "failed"],
)
def test_a_request_is_judged_only_from_a_whole_run(rv, mebibytes, code, is_oversized):
    job = python(f"""
        import mmap, sys
        own = b"x" * (100 << 20)
        with open("data", "w+b") as data:
            data.write(own)
            mapped = mmap.mmap(data.fileno(), 0)
        mapped.find(b"y")
        print(); sys.stdin.read(); sys.exit({code})
    """)  # fmt: skip
    asked = {"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": str(mebibytes)}
    run = Planted(rv, "run", *job, env=asked)
    run.job.line()
    live = run.live(
        lambda live: (
            live["duration_seconds"] > 1 and live["metrics"]["mapped_file_bytes"]["max"] > 100 * MIB
        )
    )
    assert ids(live) == []
    summary = run.finish()
    assert ("oversized-request" in ids(summary)) == is_oversized
    if is_oversized:
        found = the(summary, "oversized-request")
        suggested = found["evidence"]["suggested_memory_bytes"] // MIB
        assert 1.2 * 200 < suggested <= 320
        assert f"`--mem={suggested}M` on each node" in found["advice"]
        assert ids(rv.summary("run", "--since", "0.5")) == []
