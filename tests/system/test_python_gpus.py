"""GPUs from inside the job, on the simulated driver and a stub of PyTorch's allocator."""

import csv

import pytest
from gpu_sim import GpuSim
from harness import GIB
from inside import ask, phases
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

SETTING = """
        from gpu_sim import GpuSim
        from stub_cuda import StubCuda
        gpus = [GpuSim.inherited().gpu(index) for index in range(3)]
"""


@pytest.fixture
def sim(rv):
    driver = GpuSim.create(rv.folder / "sim")
    for index in range(3):
        driver.add_gpu(utilization=10 * index)
    rv.env.update(driver.environment)
    return driver


def test_devices_are_named_as_the_job_names_them(rv, sim):
    code = """
        import torch, uuid
        os.environ["CUDA_VISIBLE_DEVICES"] = "2,0"

        def chosen(devices):
            try:
                with runvitals.watch(gpus=devices, stack_rate=0) as run:
                    pass
            except ValueError as error:
                return str(error)
            return [gpu["index"] for gpu in run.summary()["gpus"]]

        tell(
            [chosen(one) for one in (0, "1", "cuda", torch.device("cuda"), "cuda:0")],
            [chosen(one) for one in ("cuda:1,cuda:0", [1, torch.device("cuda:0")], "all", None)],
            [chosen(one) for one in ("cpu", torch.device("cpu"), [])],
            [chosen(one) for one in (gpus[1].uuid, uuid.UUID(gpus[1].uuid[4:]))],
            chosen("cuda:2"),
            torch.cuda.is_initialized(),
        )
    """
    single, both, none, by_uuid, error, initialized = ask(rv, SETTING + code)
    assert single == [[2], [0], [2], [2], [2]]
    assert both == [[0, 2]] * 4
    assert none == [[]] * 3
    assert by_uuid == [[1]] * 2
    assert f"'cuda:2'; the job's are cuda:0 (NVIDIA Sim 32GB, {sim.gpu(2).uuid}), cuda:1" in error
    assert not initialized


@pytest.mark.parametrize("wrapped", [False, True])
def test_both_ends_of_a_short_block_read_the_gpu_afresh(rv, sim, wrapped):
    code = """
        gpus[1].hold(os.getpid(), GIB)
        with runvitals.watch() as run:
            gpus[1].hold(os.getpid(), 7 * GIB)
            sample = run.sample()
            gpus[1].hold(os.getpid(), 3 * GIB)
        tell(run.summary()["gpus"], sample)
    """
    (gpu,), sample = ask(rv, SETTING + code, wrapped=wrapped)
    held = gpu["metrics"]["job_memory_bytes"]
    assert (held["initial"], held["max"], held["final"]) == (GIB, 7 * GIB, 3 * GIB)
    assert sample["gpu1_memory_used_bytes"] == 7 * GIB


def test_memory_splits_into_its_five_parts_in_every_output(rv, sim):
    stranger = rv.spawn("cat")
    sim.gpu(2).hold(stranger.pid, 11 * GIB)
    code = """
        cuda = StubCuda([gpus[2].uuid, gpus[0].uuid]).install()
        gpus[2].hold(os.getpid(), 20 * GIB)
        cuda.use(0, 9 * GIB, 19 * GIB, peak=12 * GIB, ooms=4)
        with runvitals.watch("a", tensorboard="logs") as run:
            cuda.use(0, 9 * GIB, 19 * GIB, peak=12 * GIB, ooms=6)
        tell(run.summary()["gpus"], str(run.summary()), runvitals.snapshot())
    """
    (gpu,), text, snapshot = ask(rv, SETTING + code)
    parts = {
        ("allocated_bytes", "MemAllocated_GB"): 9,
        ("allocator_cache_bytes", "MemCache_GB"): 10,
        ("context_bytes", "MemContext_GB"): 1,
        ("other_jobs_memory_bytes", "MemOtherJobs_GB"): 11,
        ("memory_free_bytes", "MemFree_GB"): 1,
    }
    (table,) = (rv.folder / "a").glob("*.csv")
    rows = {row["metric"]: row["value"] for row in csv.DictReader(table.read_text().splitlines())}
    events = EventAccumulator(str(rv.folder / "logs/runvitals")).Reload()
    for (name, tag), size in parts.items():
        assert gpu["metrics"][name]["mean"] == snapshot[f"gpu2_{name}"] == size * GIB
        assert float(rows[tag]) == events.Scalars(f"GPU2/{tag}")[-1].value == size
    assert gpu["metrics"]["peak_allocated_bytes"]["max"] == 12 * GIB
    assert gpu["totals"]["allocator_ooms"] == 2
    assert "allocator cache" in text
    assert "2 failed allocations" in text
    assert snapshot["gpu1_utilization_percent"] == 10
    assert "gpu0_allocated_bytes" not in snapshot


@pytest.mark.parametrize("poke", ["runvitals.step()", "runvitals.watch().start()"])
def test_cuda_that_starts_later_is_noticed(rv, sim, poke):
    code = f"""
        cuda = StubCuda([gpus[0].uuid]).install()
        {poke}
        gpus[0].hold(os.getpid(), 3 * GIB)
        cuda.use(0, GIB, 2 * GIB)

        def allocated():
            {poke if "step" in poke else "pass"}
            time.sleep(0.05)
            found = runvitals.load("outer")["gpus"] if os.path.exists("outer") else []
            return found and found[0]["metrics"]["allocated_bytes"]

        time.sleep(0.1)
        until(allocated)
        tell(allocated()["max"])
    """
    assert ask(rv, SETTING + code, wrapped=True) == GIB


def test_any_framework_reports_and_processes_are_summed(rv, sim):
    code = """
        import subprocess
        os.environ["CUDA_VISIBLE_DEVICES"] = "1"
        other = "import runvitals as r; r.report_gpu_memory('cuda:0', 100, 300); print(); input()"
        with runvitals.watch() as run:
            runvitals.report_gpu_memory(gpus[1].uuid, allocated=1000)
            runvitals.report_gpu_memory(5, allocated=1)
            child = subprocess.Popen([sys.executable, "-uc", other], stdin=-1, stdout=-1)
            child.stdout.readline()
            both = run.sample()
            child.communicate(b"\\n")
            tell(both, run.sample(), run.summary()["recorder"]["notices"])
    """
    both, alone, notices = ask(rv, SETTING + code)
    assert (both["gpu1_allocated_bytes"], alone["gpu1_allocated_bytes"]) == (1100, 1000)
    assert "gpu1_reserved_bytes" not in alone
    assert "'cuda:5', which is not one of the GPUs" in notices[0]


def test_sync_waits_only_for_devices_in_use(rv, sim):
    code = """
        cuda = StubCuda([gpus[0].uuid, gpus[1].uuid]).install()
        cuda.use(1, GIB, GIB)
        cuda.on_synchronize = lambda: time.sleep(0.05)
        with runvitals.watch(gpus="cuda") as run:
            with runvitals.phase("waits", sync=True), runvitals.phase("does not"):
                runvitals.step()
        by_phase, cuda.synchronized = cuda.synchronized, []
        with runvitals.watch(sync=True), runvitals.phase("any"):
            runvitals.step()
        runvitals.step()
        tell(run.summary(), by_phase, cuda.synchronized)
    """
    summary, by_phase, by_watch = ask(rv, SETTING + code)
    assert (by_phase, by_watch) == ([1] * 2, [1] * 5)
    assert phases(summary)["waits"]["total_seconds"] >= 0.05
    assert [gpu["index"] for gpu in summary["gpus"]] == [1]


def test_a_changed_allocator_costs_one_warning(rv, sim):
    code = """
        cuda = StubCuda([gpus[0].uuid]).install()
        cuda.use(0, GIB, GIB)
        cuda.stats[0] = {"renamed": 1}
        with runvitals.watch() as run:
            tell(run.sample()["processes"])
    """
    assert ask(rv, SETTING + code, warns=True)[1].count("cannot read PyTorch's allocator") == 1


def test_phases_share_out_the_gpus_work_and_energy(rv, sim):
    code = """
        with runvitals.watch(gpus=0, interval=0.02) as run:
            for name, load, watts, size in [("light", 5, 50, 1), ("heavy", 95, 300, 8)]:
                gpus[0].hold(os.getpid(), size * GIB, load)
                gpus[0].set(utilization=load, power_milliwatts=1000 * watts)
                run.sample()
                with runvitals.phase(name):
                    time.sleep(0.6)
                    run.sample()
        tell(run.summary())
    """
    summary = ask(rv, SETTING + code)
    for name, load, watts, size in [("light", 5, 50, 1), ("heavy", 95, 300, 8)]:
        phase = phases(summary)[name]
        assert phase["metrics"]["gpu_utilization_percent"]["p50"] == load
        assert phase["metrics"]["gpu_memory_bytes"]["max"] == size * GIB
        energy = watts * phase["total_seconds"]
        assert phase["totals"]["gpu_energy_joules"] == pytest.approx(energy, rel=0.2)
