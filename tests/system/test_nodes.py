"""Several recorders of one job, each started with the variables that its launcher would set.

test_findings_ranks.py has what is found in such runs.
"""

import os
import shutil
import signal

import pytest
from findings import ids
from gpu_job import figure, notices
from harness import GIB, PROGRAM, python, wait_until, with_clock
from ranks import TASK_CODE, slurm_variables, trainers

TASK = python(TASK_CODE)


class Task:
    def __init__(self, rv, rank, host, ranks=2, output="run", before=(), **variables):
        environment = {**slurm_variables(rank, host, ranks), **variables}
        self.process = rv.spawn(*before, PROGRAM, "record", "-o", output, *TASK, env=environment)
        self.pid = int(self.process.line())


def await_ranks(rv, count, run="run"):
    return rv.wait_for_summary(lambda live: len(live["ranks"]) == count, run)


def test_files_gathered_from_disks_with_different_pasts_are_one_attempt(rv):
    rv.run("record", "-q", "-o", "second-disk", "true")
    for rank, disk in enumerate(["first-disk", "second-disk"]):
        task = Task(rv, rank, f"node{rank}", output=disk)
        await_ranks(rv, 1, disk)
        assert task.process.finish().returncode == 0
    assert "Only 1 of the job's 2 tasks is recorded here." in notices(rv.summary("first-disk"))[-1]

    shutil.copytree(rv.folder / "second-disk", rv.folder / "first-disk", dirs_exist_ok=True)
    summary = rv.summary("first-disk")
    assert (len(summary["attempts"]), trainers(summary)) == (2, [0, 1])
    assert [host["name"] for host in summary["hosts"]] == ["node0", "node1"]


def test_the_others_go_on_without_a_dead_node_and_print_one_summary(rv):
    tasks = [Task(rv, rank, f"node{rank}", ranks=3) for rank in range(3)]
    await_ranks(rv, 3)
    lost = tasks.pop(1)
    for pid in (lost.process.helper("rv-recorder"), lost.process.pid, lost.pid):
        os.kill(pid, signal.SIGKILL)
    live = rv.wait_for_summary(lambda live: ids(live) == ["killed"], "run")
    assert live["state"] == "running"

    for task in tasks:
        task.process.say("sys.exit(1)")
    printed = "".join(task.process.finish().stderr for task in tasks)
    assert printed.count("\nRun: ") == 1
    assert "It stops short on node1." in " ".join(printed.split())
    states = [host["state"] for host in rv.summary("run")["hosts"]]
    assert states == ["finished", "interrupted", "finished"]


@pytest.mark.parametrize("skew", ["+1h", "-1h"])
def test_a_task_with_a_wrong_clock_joins_the_same_attempt(rv, skew):
    Task(rv, 0, "node0")
    Task(rv, 1, "node1", before=with_clock(skew))
    live = await_ranks(rv, 2)
    assert [host["state"] for host in live["hosts"]] == ["running"] * 2
    assert len(live["attempts"]) == 1


def test_tasks_on_one_node_count_each_gpu_once_and_are_no_neighbours(rv, machine):
    sim = machine.driver()
    gpus = [sim.add_gpu(utilization=load) for load in (90, 80, 0)]
    given = {"CUDA_VISIBLE_DEVICES": "0,1,2"}
    tasks = [Task(rv, rank, "node0", **given) for rank in range(2)]
    gpus[0].hold(tasks[0].pid, memory=8 * GIB, utilization=90)
    gpus[1].hold(tasks[1].pid, memory=8 * GIB, utilization=80)
    gpus[0].hold(tasks[1].pid, memory=GIB // 2)
    rv.wait_for_summary(lambda live: figure(live, "job_memory_bytes") == 8.5 * GIB, "run")
    table = rv.folder / "run/aggregate_resource_usage.csv"
    wait_until(lambda: "GPU1,Load_Percent,80.0" in table.read_text())
    for task in tasks:
        task.process.finish()

    summary = rv.summary("run")
    assert [(gpu["index"], gpu["ownership"]) for gpu in summary["gpus"]] == [
        (index, "exclusive") for index in range(3)
    ]
    assert figure(summary, "other_jobs_memory_bytes") == 0
    assert table.read_text().count(",Load_Percent,") == 3


def test_recorders_with_no_launcher_join_under_a_job_name(rv):
    jobs = [
        rv.start("record", "-q", *TASK, env={"RUNVITALS_JOB": "sweep", "RUNVITALS_HOST": host})
        for host in ("head", "worker")
    ]
    rv.wait_for_summary(lambda live: len(live["hosts"]) == 2, "sweep")
    jobs.pop(0).finish()
    rv.run("record", "true", env={"RUNVITALS_JOB": "sweep", "RUNVITALS_HOST": "late"})
    assert len(rv.summary("sweep")["hosts"]) == 3
    jobs.pop().finish()
    rv.run("record", "true", env={"RUNVITALS_JOB": "sweep"})
    assert len(rv.summary("sweep")["attempts"]) == 2


def test_ranks_that_the_first_starts_as_lightning_does_are_known(rv):
    first = python("""
        import os, subprocess
        subprocess.run("cat", env={**os.environ, "LOCAL_RANK": "1", "NODE_RANK": "0"})
    """)
    rv.start("record", "-o", "run", *first)
    assert trainers(await_ranks(rv, 2)) == [0, 1]
