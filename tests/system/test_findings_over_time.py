"""Leaks and hangs. These jobs mostly sleep, so all of them run at once."""

import os
import signal

import pytest
from findings import Planted, ids, line_of, planted, the
from gpu_sim import GpuSim
from harness import MIB, Workspace

LEAK_SECONDS = 20
GROWING = {
    "leak": planted("leak_in_a_child"),
    "leak-and-save": planted("leak_and_save"),
    "warm-up": planted("warm_up"),
    "quick-sawtooth": planted("sawtooth", 30),
    "slow-sawtooth": planted("sawtooth", 120),
    "file-cache": planted("fill_the_file_cache"),
    "descriptor-leak": planted("open_files", 1000),
    "many-descriptors": planted("open_files", 180),
}
WORK = "i=0; while [ $i -lt 400000 ]; do i=$((i+1)); done"
PAUSING = {
    "hang": planted("hang"),
    "hang-while-polling": planted("hang_while_polling"),
    "hang-in-a-pipeline": ["sh", "-c", '"$@" | cat', "-", *planted("hang")],
    "hang-in-a-shell": ["sh", "-c", f"{WORK}; exec sleep 1000"],
    "pause": planted("pause_and_go_on"),
    "quiet-progress": planted("alternate_quietly"),
    "prompt": planted("prompt"),
    "server": planted("serve"),
    "threaded-server": planted("serve_in_a_thread"),
    "suspended": planted("suspend"),
    "lost-worker": planted("lose_a_worker"),
    "shell-prompt": ["sh", "-c", f"{WORK}; read line"],
    "never-worked": ["sleep", "1000"],
}


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("findings"))
    started = {name: Planted(rv, name, *command) for name, command in GROWING.items()}
    for name, period in {"gpu-leak": 10_000, "gpu-sawtooth": 50}.items():
        sim = GpuSim.create(rv.folder / f"{name}-driver")
        sim.add_gpu(utilization=90)
        started[name] = Planted(rv, name, *planted("leak_on_the_gpu", period), env=sim.environment)
    for name, command in PAUSING.items():
        options = ("--hang-after", "3s", "--status-file", f"{name}.status")
        started[name] = Planted(rv, name, *command, options=options)
    yield started
    rv.close()


@pytest.mark.parametrize("name", ["hang", "hang-in-a-pipeline"])
def test_a_hang_is_said_at_once_with_its_stack(jobs, name):
    job = jobs[name].job
    assert job.stderr.readline() == "runvitals: critical: hang\n"
    assert any("in   wait_for_peer (" in line for line in iter(job.stderr.readline, ""))
    found = jobs[name].finding("hang")
    assert found["active"]
    assert (found["evidence"]["function"], found["evidence"]["line"]) == (
        "wait_for_peer",
        line_of("one.recv(1)"),
    )
    assert [frame["function"] for frame in found["evidence"]["stack"]] == [
        "<module>",
        "hang",
        "wait_for_peer",
    ]


def test_the_status_file_is_kept_current_in_place(jobs):
    planted_job = jobs["hang"]
    status = planted_job.rv.folder / "hang.status"
    planted_job.live(lambda live: "critical: hang" in status.read_text())
    inode = status.stat().st_ino
    planted_job.job.terminate()
    assert ids(planted_job.finish()) == ["hang", "terminated"]
    assert "Ended by SIGTERM" in status.read_text()
    assert (status.stat().st_ino, status.stat().st_size <= 4096) == (inode, True)


def test_polling_is_no_progress(jobs):
    assert (
        jobs["hang-while-polling"].finding("hang")["evidence"]["function"] == "hang_while_polling"
    )


def test_a_job_that_is_not_python_can_hang(jobs):
    assert "stack" not in jobs["hang-in-a-shell"].finding("hang")["evidence"]


def test_the_death_that_leaves_a_pool_waiting_is_named(jobs):
    summary = jobs["lost-worker"].live(lambda live: "hang" in ids(live))
    assert the(summary, "killed")["evidence"]["function"] == "die_soon"


def test_a_hang_that_passed_stays_a_finding(jobs):
    os.kill(jobs["pause"].finding("hang")["evidence"]["pid"], signal.SIGUSR1)
    found = the(jobs["pause"].live(lambda live: not the(live, "hang")["active"]), "hang")
    assert found["severity"] == "warning"
    assert found["end_seconds"] - found["start_seconds"] >= 3


@pytest.mark.parametrize(
    "name",
    [
        "quiet-progress",
        "prompt",
        "server",
        "threaded-server",
        "suspended",
        "shell-prompt",
        "never-worked",
    ],
)
def test_working_quietly_or_waiting_for_input_is_no_hang(jobs, name):
    assert ids(jobs[name].after(LEAK_SECONDS - 5)) == []


def test_a_descriptor_leak_names_the_process_the_rate_and_the_limit(jobs):
    summary = jobs["descriptor-leak"].live(lambda live: live["state"] == "finished")
    assert sorted(ids(summary)) == ["descriptor-leak", "failed"]
    evidence = the(summary, "descriptor-leak")["evidence"]
    assert (evidence["pid"], evidence["limit"]) == (summary["processes"][0]["pid"], 256)
    assert evidence["growth_per_second"] == pytest.approx(20, rel=0.25)


def test_twenty_seconds_of_growth_is_a_leak(jobs):
    jobs["leak"].after(LEAK_SECONDS + 2)
    child = int(jobs["leak"].job.line())
    summary = jobs["leak"].finish()
    evidence = the(summary, "memory-leak")["evidence"]
    assert (evidence["pid"], evidence["function"]) == (child, "compute")
    assert evidence["growth_bytes_per_second"] == pytest.approx(2e6, rel=0.15)
    assert 0 < evidence["seconds_left"] < evidence["limit_bytes"] / 1.7e6
    assert jobs["leak"].printed.index("memory-leak") < jobs["leak"].printed.index("CPU cores")
    assert ids(jobs["leak"].rv.summary("leak", "--ignore", "memory-leak")) == []


def test_a_leak_that_rests_during_a_last_save_is_still_told(jobs):
    summary = jobs["leak-and-save"].live(lambda live: live["state"] == "finished")
    assert not the(summary, "memory-leak")["active"]


def test_a_leak_on_a_gpu_is_found(jobs):
    evidence = the(jobs["gpu-leak"].after(LEAK_SECONDS + 2), "memory-leak")["evidence"]
    assert (evidence["gpu"], evidence["limit_bytes"]) == (0, 32 << 30)
    assert evidence["growth_bytes_per_second"] == pytest.approx(100 * MIB, rel=0.15)
    assert "pid" in evidence


@pytest.mark.parametrize(
    "name",
    [
        "warm-up",
        "quick-sawtooth",
        "slow-sawtooth",
        "file-cache",
        "many-descriptors",
        "gpu-sawtooth",
    ],
)
def test_growth_that_stops_or_returns_is_no_leak(jobs, name):
    jobs[name].after(LEAK_SECONDS + 2)
    assert ids(jobs[name].finish()) == []
