"""Findings about GPUs, on the simulated driver."""

import pytest
from findings import Planted, ids, line_of, planted, the
from gpu_job import figure
from gpu_sim import NOT_SUPPORTED, GpuSim
from harness import GIB, MIB, Workspace

THERMAL = 0x20
POWER_CAP = 0x4


def start(rv, name, *command, gpus=1, prepare=None, env=None, **values):
    sim = GpuSim.create(rv.folder / f"{name}-driver")
    devices = [sim.add_gpu(**values) for _ in range(gpus)]
    if prepare:
        prepare(*devices)
    run = Planted(rv, name, *command, env={**sim.environment, **(env or {})})
    run.gpus = devices
    return run


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """These need some seconds each, and sleep through them, so they run at once."""
    rv = Workspace(tmp_path_factory.mktemp("gpu-findings"))
    slow, quick = planted("checkpoints", 0.8), planted("checkpoints", 0.05)
    given = {"CUDA_VISIBLE_DEVICES": "0,1"}
    neighbour = rv.spawn("cat").pid
    yield {
        "idle": start(rv, "idle", *slow),
        "busy": start(rv, "busy", *quick),
        "shared": start(rv, "shared", *slow, prepare=lambda gpu: gpu.hold(neighbour, 2 * GIB, 40)),
        "unmeasured": start(
            rv,
            "unmeasured",
            *slow,
            prepare=lambda gpu: gpu.fail("nvmlDeviceGetUtilizationRates", NOT_SUPPORTED),
        ),
        "notebook": start(rv, "notebook", *planted("idle_notebook")),
        "not-given": start(rv, "not-given", *quick, gpus=2),
        "unused": start(rv, "unused", *quick, gpus=2, env=given),
        "hot": start(rv, "hot", *quick, throttle_reasons=THERMAL, temperature=88),
        "capped": start(rv, "capped", *quick, throttle_reasons=POWER_CAP),
    }
    rv.close()


def test_idle_time_is_split_by_what_the_trainer_ran(jobs):
    jobs["idle"].after(7)
    summary = jobs["idle"].finish()
    assert ids(summary) == ["gpu-idle"]
    found = the(summary, "gpu-idle")
    cause = found["evidence"]["causes"][0]
    assert (cause["function"], cause["line"]) == ("save_checkpoint", line_of("# Saving."))
    assert found["evidence"]["share"] == pytest.approx(0.4, abs=0.1)
    assert cause["share"] > 0.6 * found["evidence"]["share"]
    assert found["end_seconds"] - found["start_seconds"] == pytest.approx(0.8, abs=0.4)


@pytest.mark.parametrize(
    "name", ["busy", "shared", "unmeasured", "notebook", "not-given", "capped"]
)
def test_near_misses_stay_silent(jobs, name):
    jobs[name].after(7)
    summary = jobs[name].finish()
    assert (len(summary["gpus"]), ids(summary)) == (1, [])


def test_a_gpu_that_was_given_and_never_used_is_named(jobs):
    assert ids(jobs["unused"].after(3)) == []
    evidence = the(jobs["unused"].finish(), "gpu-unused")["evidence"]
    assert (evidence["gpu"], evidence["used_gpus"]) == (1, 1)


def test_a_hot_gpu_is_named(jobs):
    evidence = jobs["hot"].finding("gpu-throttled")["evidence"]
    assert (evidence["cause"], evidence["temperature_celsius"]) == ("thermal", 88)


@pytest.mark.parametrize(
    ("own", "others", "is_full"), [(20, 11, True), (31.5, 0, True), (20, 0, False)]
)
def test_a_failure_says_how_full_the_gpu_was_and_with_whose_memory(rv, own, others, is_full):
    run = start(rv, "run", *planted("fail_when_told"), utilization=90)
    pid = int(run.job.line())
    run.gpus[0].hold(pid, int(own * GIB))
    if others:
        run.gpus[0].hold(rv.spawn("cat").pid, others * GIB)
    run.live(
        lambda live: (
            figure(live, "job_memory_bytes")
            and figure(live, "other_jobs_memory_bytes") == others * GIB
        )
    )
    summary = run.finish()
    assert ids(summary) == ["gpu-memory-full"] * is_full + ["failed"]
    assert the(summary, "failed")["evidence"]["gpu_headroom_bytes"] == (32 - own - others) * GIB
    if is_full:
        evidence = the(summary, "gpu-memory-full")["evidence"]
        assert (evidence["job_memory_bytes"], evidence["other_jobs_memory_bytes"]) == (
            own * GIB,
            others * GIB,
        )


def test_a_pool_that_is_filled_at_once_is_no_fault(rv):
    run = start(rv, "run", *planted("wait_to_die"), utilization=90)
    run.gpus[0].hold(int(run.job.line()), int(31.5 * GIB))
    held = run.live(lambda live: figure(live, "job_memory_bytes"))["duration_seconds"]
    assert ids(run.after(held + 1.5)) == []


@pytest.mark.parametrize(
    ("xid", "advice"), [(79, "another node"), (31, "CUDA_LAUNCH_BLOCKING"), (45, None)]
)
def test_a_fault_is_told_by_its_kind(rv, xid, advice):
    run = start(rv, "run", *planted("wait_to_die"), utilization=90)
    run.gpus[0].hold(int(run.job.line()), GIB)
    run.live(lambda live: figure(live, "job_memory_bytes"))
    run.gpus[0].xid(xid)
    live = run.live(lambda live: live["events"])
    assert ids(live) == (["gpu-fault"] if advice else [])
    if advice:
        assert advice in the(live, "gpu-fault")["advice"]


@pytest.mark.parametrize("strays", [True, False])
def test_ranks_that_also_hold_the_first_gpu_are_named(rv, strays):
    run = start(rv, "run", *planted("ranks"), gpus=3, utilization=90)
    live = run.live(lambda live: [p["rank"] for p in live["processes"]] == [None, 0, 1, 2])
    pids = [process["pid"] for process in live["processes"][1:]]
    for gpu, pid in zip(run.gpus, pids):
        gpu.hold(pid, 8 * GIB, 90)
    for pid in pids[1:] if strays else []:
        run.gpus[0].hold(pid, 500 * MIB)
    held = 8 * GIB + 1000 * MIB * strays
    live = run.live(
        lambda live: (
            figure(live, "job_memory_bytes", gpu=2) and figure(live, "job_memory_bytes") == held
        )
    )
    assert ids(live) == ["stray-context"] * strays
    if strays:
        evidence = the(live, "stray-context")["evidence"]
        assert [one["rank"] for one in evidence["processes"]] == [1, 2]
        assert (evidence["gpu"], evidence["memory_bytes"]) == (0, 1000 * MIB)
