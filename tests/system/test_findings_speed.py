"""Why a job is slow, with no GPU."""

import os
import sys

import pytest
from findings import Planted, ids, planted, the
from harness import JOBS, Workspace

ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))
TRAININGS = {
    "2:0:cpu": ("too-few-workers", "decode"),
    "2:1:cpu": ("too-few-workers", "decode"),
    "1:2:cpu": ("slow-workers", "decode"),
    "2:1:disk": ("slow-storage", "read_sample"),
}


@pytest.fixture(scope="module")
def trainings(tmp_path_factory):
    rv = Workspace(tmp_path_factory.mktemp("trainings"))
    job = rv.spawn(sys.executable, JOBS / "starved_training.py", *TRAININGS)
    found = {}
    for number, name in enumerate(TRAININGS):
        watcher = rv.start("attach", "-o", number, job.line())
        job.say()
        live = rv.wait_for_summary(lambda live: live["duration_seconds"] > 3, number)
        found[name] = live
        job.say()
        watcher.finish()
    yield found
    rv.close()


@pytest.mark.alone
@pytest.mark.parametrize("name", TRAININGS)
def test_input_bound_tells_its_causes_apart(trainings, name):
    assert ids(trainings[name]) == ["input-bound"]
    found = the(trainings[name], "input-bound")
    assert (found["evidence"]["cause"], found["evidence"]["function"]) == TRAININGS[name]
    assert found["evidence"]["workers"] == int(name.split(":")[1])
    assert (found["severity"], found["evidence"]["share"] > 0.7) == ("warning", True)


def test_a_program_that_only_hands_out_tasks_is_not_input_bound(rv):
    assert ids(Planted(rv, "run", *planted("hand_out_tasks")).after(3)) == []


@pytest.mark.alone
@pytest.mark.parametrize("stack_rate", [100, 0], ids=["with stacks", "without"])
def test_waiting_for_storage_is_found(rv, stack_rate):
    run = Planted(rv, "run", *planted("read_blocks"), options=("--stack-rate", stack_rate))
    evidence = run.finding("io-bound")["evidence"]
    assert evidence.get("function") == ("read_blocks" if stack_rate else None)
    assert evidence["read_bytes"] > 0


def test_reading_from_the_file_cache_is_not_io_bound(rv):
    job = ("sh", "-c", "head -c 8000000 /dev/zero >data; while :; do cat data >/dev/null; done")
    assert ids(Planted(rv, "run", *job).after(3)) == []


def test_far_more_threads_than_cpus_are_found(rv):
    found = Planted(rv, "run", *ONE_CPU, *planted("spinners", 6)).finding("cpu-oversubscribed")
    assert (found["evidence"]["limit_cores"], found["evidence"]["function"]) == (1, "compute")
    assert found["evidence"]["runnable_threads"] == pytest.approx(6, abs=1.5)


def test_a_few_more_threads_than_cpus_are_usual(rv):
    assert ids(Planted(rv, "run", *ONE_CPU, *planted("spinners", 2)).after(4)) == []
