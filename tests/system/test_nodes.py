"""Several recorders of one job, each started with the variables that its launcher would set."""

import os
import shutil
import signal

import pytest
from findings import ids, the
from gpu_job import figure, notices
from harness import GIB, PROGRAM, python, wait_until
from ranks import trainers

# Runs each line of its input.
TASK = python("""
    import os, sys
    print(os.getpid())
    for line in sys.stdin:
        exec(line)
""")


class Task:
    def __init__(self, rv, rank, host, ranks=2, output="run", before=(), **variables):
        environment = {
            "SLURM_JOB_ID": "7",
            "SLURM_STEP_ID": "0",
            "SLURM_PROCID": str(rank),
            "SLURM_NTASKS": str(ranks),
            "RUNVITALS_HOST": host,
            **variables,
        }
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


def test_a_dead_node_is_named_and_the_rest_can_be_read(rv):
    tasks = [Task(rv, rank, f"node{rank}", ranks=3) for rank in range(3)]
    await_ranks(rv, 3)
    lost = tasks.pop(1)
    for pid in (lost.process.helper("rv-recorder"), lost.process.pid, lost.pid):
        os.kill(pid, signal.SIGKILL)
    since = rv.summary("run")["duration_seconds"]
    live = rv.wait_for_summary(lambda live: live["duration_seconds"] > since + 1.5, "run")
    assert (live["state"], ids(live)) == ("running", ["killed"])

    for task in tasks:
        task.process.say("sys.exit(1)")
    printed = "".join(task.process.finish().stderr for task in tasks)
    assert printed.count("\nRun: ") == 1
    assert "It stops short on node1." in " ".join(printed.split())
    summary = rv.summary("run")
    assert [host["state"] for host in summary["hosts"]] == ["finished", "interrupted", "finished"]
    assert ids(summary) == ["killed"]
    evidence = the(summary, "killed")["evidence"]
    assert (evidence["host"], evidence["rank"]) == ("node1", 1)


@pytest.mark.parametrize("skew", ["+1h", "-1h", "+8"])
def test_a_wrong_clock_makes_no_finding_and_hides_none(rv, skew):
    fake = ["faketime", "--exclude-monotonic", "-f", skew]
    first, last = Task(rv, 0, "node0", ranks=3), Task(rv, 2, "node2", ranks=3)
    skewed = Task(rv, 1, "node1", ranks=3, before=fake)
    live = await_ranks(rv, 3)
    assert [host["state"] for host in live["hosts"]] == ["running"] * 3
    assert ids(live) == []
    assert live["duration_seconds"] < 600

    os.kill(skewed.pid, signal.SIGKILL)
    skewed.process.finish()
    for task in (first, last):
        task.process.say("sys.exit(1)")
        task.process.finish()
    summary = rv.summary("run")
    assert ids(summary) == ["killed"]
    assert the(summary, "killed")["evidence"]["rank"] == 1


def test_tasks_on_one_node_count_each_gpu_once_and_are_no_neighbours(rv, machine):
    sim = machine.driver()
    gpus = [sim.add_gpu(utilization=load) for load in (90, 80, 0)]
    given = {"CUDA_VISIBLE_DEVICES": "0,1,2"}
    tasks = [Task(rv, rank, "node0", **given) for rank in range(2)]
    gpus[0].hold(tasks[0].pid, memory=8 * GIB, utilization=90)
    gpus[1].hold(tasks[1].pid, memory=8 * GIB, utilization=80)
    gpus[0].hold(tasks[1].pid, memory=GIB // 2)
    rv.wait_for_summary(
        lambda live: figure(live, "job_memory_bytes") == 8.5 * GIB and live["duration_seconds"] > 3,
        "run",
    )
    table = rv.folder / "run/aggregate_resource_usage.csv"
    wait_until(lambda: "GPU1,Load_Percent,80.0" in table.read_text())
    for task in tasks:
        task.process.finish()

    summary = rv.summary("run")
    assert [(gpu["index"], gpu["ownership"]) for gpu in summary["gpus"]] == [
        (index, "exclusive") for index in range(3)
    ]
    assert figure(summary, "other_jobs_memory_bytes") == 0
    assert summary["totals"]["gpu_energy_joules"] < 3.3 * 100 * summary["duration_seconds"]
    assert [one["gpu_utilization_percent"] for one in summary["ranks"]] == [90, 80]
    assert ids(summary, "warning") == ["gpu-unused", "stray-context"]
    assert the(summary, "gpu-unused")["evidence"]["gpu"] == 2
    assert the(summary, "stray-context")["evidence"]["processes"][0]["rank"] == 1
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


@pytest.mark.parametrize(("status", "expected"), [(0, []), (1, ["failed", "survivors"])])
def test_ranks_that_the_first_starts_as_lightning_does_may_finish_after_it(rv, status, expected):
    first = python(
        """
        import os, subprocess, sys
        environment = {**os.environ, "LOCAL_RANK": "1", "NODE_RANK": "0"}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        print(subprocess.Popen(["sleep", "600"], env=environment, **quiet).pid)
        sys.stdin.read()
        sys.exit(int(sys.argv[1]))
        """,
        status,
    )
    job = rv.start("record", "-o", "run", *first)
    second = int(job.line())
    try:
        assert trainers(await_ranks(rv, 2)) == [0, 1]
        job.finish()
    finally:
        os.kill(second, signal.SIGKILL)
    assert ids(rv.summary("run")) == expected
