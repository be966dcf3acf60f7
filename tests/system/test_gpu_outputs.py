"""GPU figures as people see them: the summaries, the CSV files and TensorBoard."""

import io

import pandas
import pytest
from gpu_job import figure, words
from gpu_sim import CURRENT_DRIVER, NOT_SUPPORTED
from harness import GIB, wait_until
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def gpu_scalars(folder):
    """Each GPU tag's points, as (step, value), by TensorBoard's own reader."""
    events = EventAccumulator(str(folder / "runvitals"), {"scalars": 0}).Reload()
    tags = [tag for tag in events.Tags()["scalars"] if tag.startswith("GPU")]
    return {tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in tags}


def test_every_figure_arrives_in_its_unit(rv, machine):
    gpu = machine.driver().add_gpu(utilization=80, memory_busy=17, memory_reserved=GIB)
    gpu.set(power_milliwatts=250_500, temperature=71, throttle_reasons=0x4)
    gpu.set(has_gpm=1, sm_active=61, sm_occupancy=33, tensor_active=44)
    job = machine.record()
    gpu.hold(job.pid, 24 * GIB, 55)
    job.wait_for("sm_active_percent", 61)
    summary = job.finish()

    assert summary["setup"]["driver"] == CURRENT_DRIVER
    expected = {
        "utilization_percent": 80,
        "memory_busy_percent": 17,
        "memory_used_bytes": 24 * GIB,
        "memory_free_bytes": 7 * GIB,
        "memory_total_bytes": 32 * GIB,
        "job_memory_bytes": 24 * GIB,
        "job_utilization_percent": 55,
        "other_jobs_memory_bytes": 0,
        "allocated_bytes": None,
        "reserved_bytes": None,
        "power_watts": 250.5,
        "power_limit_watts": 300,
        "temperature_celsius": 71,
        "sm_clock_hertz": 1.4e9,
        "memory_clock_hertz": 1.2e9,
        "power_throttled_percent": 100,
        "thermal_throttled_percent": 0,
        "hardware_throttled_percent": 0,
        "sm_active_percent": 61,
        "sm_occupancy_percent": 33,
        "tensor_active_percent": 44,
    }
    assert {metric: figure(summary, metric) for metric in expected} == expected
    table = pandas.read_csv(io.StringIO(rv.run("export", "--format", "csv").stdout))
    last = table.iloc[-2].replace({float("nan"): None})
    assert {metric: last[f"gpu0_{metric}"] for metric in expected} == expected

    seconds = table.dropna(subset="gpu0_energy_joules").elapsed_seconds
    drawn = 250.5 * (seconds.max() - seconds.min())
    assert summary["totals"]["gpu_energy_joules"] == pytest.approx(drawn, rel=0.3)
    assert "peak 75% of 32.0 GiB" in job.text


@pytest.mark.parametrize("count", [1, 2, 8])
def test_the_summary_of_any_number_of_gpus_fits_a_screen(machine, count):
    sim = machine.driver()
    name = "NVIDIA H100 80GB HBM3"
    for index in range(count):
        sim.add_gpu(name=name, utilization=90 + index, memory_unlisted=(index + 1) * GIB // 16)
    job = machine.record("--gpus", "all")
    sim.wait_for_calls("nvmlEventSetWait_v2", 3)
    summary = job.finish()
    text = machine.rv.run("summary", "--ignore", "failed").stdout
    for index in range(count):
        after_label = words(text).partition(f"GPU{index}")[2].partition("GPU")[0]
        assert name in after_label
        assert f"{90 + index}%" in after_label
    lines = text.splitlines()
    assert len(lines) <= 35
    assert max(map(len, lines)) <= 100
    assert summary["recorder"]["cpu_seconds"] > 0


def test_tensorboard_has_the_same_points_live_and_exported(rv, machine):
    sim = machine.driver()
    _, busy, mute = sim.add_gpu(), sim.add_gpu(utilization=61), sim.add_gpu()
    mute.fail("nvmlDeviceGetUtilizationRates", NOT_SUPPORTED)
    mute.fail("nvmlDeviceGetProcessUtilization", NOT_SUPPORTED)
    job = machine.record("--tensorboard", "live", "--log-every", "200ms")
    busy.hold(job.pid, 24 * GIB, 50)
    mute.hold(job.pid, 2 * GIB)
    wait_until((rv.folder / "live/runvitals").exists)
    wait_until(lambda: len(gpu_scalars(rv.folder / "live").get("GPU2/JobMem_GB", [])) > 1)
    job.finish()

    live = gpu_scalars(rv.folder / "live")
    assert {tag: points[-1][1] for tag, points in live.items()} == {
        "GPU1/Load_Percent": 61,
        "GPU1/MemUtil_Percent": 75,
        "GPU1/JobLoad_Percent": 50,
        "GPU1/JobMem_GB": 24,
        "GPU1/Power_W": 100,
        "GPU1/Temperature_C": 40,
        "GPU2/MemUtil_Percent": 6.25,
        "GPU2/JobMem_GB": 2,
        "GPU2/Power_W": 100,
        "GPU2/Temperature_C": 40,
    }
    rv.run("export", "--format", "tensorboard", "--log-every", "200ms", "-o", "later")
    assert gpu_scalars(rv.folder / "later") == live

    rows = rv.rows()
    assert {row["gpu2_utilization_percent"] for row in rows} == {""}
    assert {row["gpu2_job_utilization_percent"] for row in rows} == {""}
    assert rows[-2]["gpu2_memory_used_bytes"] == str(2 * GIB)


def test_the_aggregate_file_is_replaced_whole_while_the_job_runs(rv, machine):
    sim = machine.driver()
    sim.add_gpu(utilization=61, memory_total=3 * GIB, memory_unlisted=GIB)
    second = sim.add_gpu(utilization=20, memory_unlisted=GIB // 2)
    job = machine.record("--gpus", "all", "--log-every", "100ms")
    (path,) = wait_until(lambda: list(rv.folder.glob("*/*/aggregate_resource_usage.csv")))
    wait_until(lambda: "GPU1" in path.read_text())
    earlier = (
        b"gpu,metric,value\n"
        b"GPU0,Load_Percent,61.0\n"
        b"GPU0,MemUtil_Percent,33.33\n"
        b"GPU0,MaxLoad_Percent,61.0\n"
        b"GPU0,MaxMemUtil_Percent,33.33\n"
        b"GPU1,Load_Percent,20.0\n"
        b"GPU1,MemUtil_Percent,1.56\n"
        b"GPU1,MaxLoad_Percent,20.0\n"
        b"GPU1,MaxMemUtil_Percent,1.56\n"
    )
    with path.open("rb") as opened_earlier:
        second.set(utilization=100)
        wait_until(lambda: "GPU1,MaxLoad_Percent,100.0\n" in path.read_text())
        assert opened_earlier.read() == earlier

    mean = figure(job.finish(), "utilization_percent", "mean", gpu=1)
    assert 20 < mean < 100
    written = pandas.read_csv(path, index_col=["gpu", "metric"]).value
    assert written["GPU1", "Load_Percent"] == pytest.approx(mean, abs=0.011)
    assert path.read_text() == rv.run("export", "--format", "aggregate-csv").stdout


def test_the_aggregate_file_goes_where_it_is_asked_for(rv, machine):
    sim = machine.driver()
    sim.add_gpu(utilization=5)
    job = machine.record("--gpus", "0", "--aggregate-csv", "new/folder/usage.csv")
    sim.wait_for_calls("nvmlEventSetWait_v2", 2)
    job.finish()
    (path,) = (rv.folder / "new/folder").iterdir()
    assert path.name == "usage.csv"
    assert "GPU0,Load_Percent,5.0\n" in path.read_text()
    assert not any(rv.folder.rglob("aggregate_resource_usage.csv"))
