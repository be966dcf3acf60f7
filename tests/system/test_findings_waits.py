"""What a stuck job waits for, and ranks that raise or time out. See scenarios/waits.py."""

import sys

import pytest
from findings import ids, the
from harness import JOBS
from replay import Replay


@pytest.mark.parametrize(
    ("shape", "function", "said"),
    [
        ("deadlock", "deadlock", "a lock that thread `save` holds. Thread `save` was waiting in"),
        ("dead-process", "produce", "had died of `ValueError: ragged record`"),
        ("dead-thread", "produce", "Thread `produce` had died of `ValueError: ragged record`"),
        ("unread-pipe", "unread_pipe", "nobody reads the pipe"),
        ("file-lock", "file_lock", "cache.lock` that `python3`"),
        ("stuck-worker", "fetch", "was asleep in `fetch`"),
        (
            "tasks",
            "tasks.<locals>.refresh",
            "2 tasks awaited `Lock.acquire` in `tasks.<locals>.request`",
        ),
        ("openmp", "fit", "forked after its parent had used OpenMP"),
    ],
)
def test_a_wait_is_followed_to_its_end(shape, function, said):
    summary = Replay(f"stuck-{shape}").while_running().summary()
    assert ids(summary) == ids(summary, "critical") == ["hang"]
    found = the(summary, "hang")
    assert found["evidence"]["function"] == function
    assert said in found["message"]


def test_a_call_that_no_longer_returns_is_a_warning():
    found = the(Replay("stuck-endless-loop").while_running().summary(), "hang")
    assert (found["severity"], found["evidence"]["function"]) == ("warning", "draw")


def test_a_silent_peer_is_named_by_its_address():
    run = Replay("stuck-silent-peer")
    evidence = the(run.while_running().summary(), "hang")["evidence"]
    assert evidence["function"] == "silent_peer"
    assert f"127.0.0.1:{run.truth['port']}" in evidence["waits_for"]


def test_a_native_job_gets_its_deadlock_and_its_stack():
    found = the(Replay("stuck-native").while_running().summary(), "hang")
    assert "That is a deadlock." in found["message"]
    functions = [frame["function"] for frame in found["evidence"]["native_stack"]]
    assert "main" in functions
    assert any("pthread_mutex_lock" in function for function in functions)


@pytest.mark.parametrize(
    "shape", ["idle-loop", "idle-batcher", "slow-thread", "slow-pool", "slow-child"]
)
def test_a_server_or_a_wait_for_slow_work_is_no_hang(shape):
    summary = Replay(f"waiting-{shape}").while_running().summary()
    assert ids(summary) == []
    assert summary["duration_seconds"] >= 8


def test_the_live_alert_says_what_the_summary_says_of_a_killed_worker(rv):
    command = [sys.executable, JOBS / "stuck.py", "killed_worker"]
    job = rv.start("record", "--hang-after=2s", *command)
    assert job.stderr.readline() == "runvitals: critical: hang\n"
    words = []
    while not (line := job.stderr.readline()).startswith("    "):
        words += line.split()
    found = the(rv.wait_for_summary(lambda live: ids(live) == ["hang"]), "hang")
    cause = found["message"].partition("into the run. ")[2]
    assert "had died of SIGKILL" in cause
    assert " ".join(words).endswith(cause)


def test_a_loader_workers_error_is_told_through_its_rank_and_torchrun():
    summary = Replay("torchrun-rank-raises").summary()
    assert ids(summary, "warning") == ["failed"]
    found = the(summary, "failed")
    assert found["message"].startswith("A worker of rank 1 (pid ")
    evidence = found["evidence"]
    assert (evidence["error_type"], evidence["function"]) == ("KeyError", "__getitem__")


def test_one_cause_on_many_ranks_is_told_once():
    summary = Replay("every-rank-raises").summary()
    assert ids(summary) == ["failed"]
    assert "63 other ranks raised the same there" in the(summary, "failed")["message"]


@pytest.mark.parametrize("name", ["collective-times-out", "collective-is-aborted"])
def test_a_timeout_is_told_as_the_hang_before_it(name):
    summary = Replay(name).summary()
    assert ids(summary, "warning") == ids(summary, "critical") == ["hang"]
    evidence = the(summary, "hang")["evidence"]
    assert (evidence["rank"], evidence["function"]) == (3, "load")
    assert evidence["timed_out_rank"] in (0, 1, 2)


def test_gpus_that_a_hang_leaves_idle_are_no_finding_of_their_own():
    summary = Replay("hung-rank-leaves-gpus-idle").while_running().summary()
    assert ids(summary) == ["hang"]
    evidence = the(summary, "hang")["evidence"]
    assert (evidence["rank"], evidence["function"]) == (1, "load")


def test_a_rank_that_ends_well_after_a_failure_did_not_leave_early():
    evidence = the(Replay("rank-ends-after-a-failure").summary(), "failed")["evidence"]
    assert evidence["rank"] == 0
    assert "early_rank" not in evidence


def test_a_job_that_handles_a_stop_is_not_advised_to():
    def advice(code):
        return the(Replay(f"caught-sigterm-exit-{code}").summary(), "terminated")["advice"]

    assert "save a checkpoint" not in advice(0)
    assert "save a checkpoint" in advice(1)


def test_a_cuda_error_is_joined_with_who_held_the_memory():
    summary = Replay("gpu-out-of-memory-error").summary()
    assert ids(summary, "warning") == ["gpu-memory-full"]
    found = the(summary, "gpu-memory-full")
    assert "raised `RuntimeError: CUDA out of memory" in found["message"].split(". ")[0]
    assert "8.00 GiB by this job, 4.00 GiB by other jobs" in found["message"]
    assert (found["evidence"]["function"], found["evidence"]["probable"]) == ("forward", False)
