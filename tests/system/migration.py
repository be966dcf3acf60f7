"""What each example of docs/migration.md must give, with two simulated GPUs and with none."""

import json
import os
import re
import sysconfig

from gpu_sim import GpuSim
from harness import GIB, JOBS, ROOT, python
from offline import OFFLINE
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

EXAMPLES = ROOT / "examples"


class Examples:
    """Runs them with another Python's runvitals, and this one's frameworks."""

    def __init__(self, rv, interpreter, has_gpus):
        self.rv, self.interpreter, self.has_gpus = rv, interpreter, has_gpus
        self.env = dict(OFFLINE)
        if has_gpus:
            sim = GpuSim.create(rv.folder / "sim")
            sim.add_gpu(utilization=80, memory_unlisted=8 * GIB)
            sim.add_gpu(utilization=10, memory_unlisted=2 * GIB)
            self.env |= sim.environment
        self.env["PYTHONPATH"] = f"{sysconfig.get_path('purelib')}{os.pathsep}{JOBS.parent}"

    def run(self, *arguments):
        process = self.rv.spawn(self.interpreter, *arguments, env=self.env)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert "MonitoringWarning" not in errors
        return output, errors


def memory_of_a_block(examples):
    devices = ["cuda:1"] if examples.has_gpus else []
    printed, logged = examples.run(EXAMPLES / "memory_of_a_block.py", *devices)
    cpu, *gpus = printed.splitlines()
    initial, mean, final, peak = map(int, re.findall(r"\d+", cpu))
    assert max(initial, final) < mean < peak
    # Only the two workers hold data, and a busy machine may run them in turn.
    assert 100 <= peak - initial < 240
    on_gpu = "GPU 1 memory in MB: initial 2048, mean 2048, final 2048, max 2048"
    assert gpus == [on_gpu] * examples.has_gpus
    assert logged.count("{'memory_bytes': ") >= 2
    assert (f"'gpu1_memory_used_bytes': {2 * GIB}" in logged) == examples.has_gpus


def peaks_of_a_process(examples):
    on_gpu = """
        import os, gpu_sim
        data = b"x" * 2**27
        gpu = gpu_sim.GpuSim.inherited().gpu(0)
        gpu.hold(os.getpid(), 3 * 2**30, 60)
        reading = "nvmlDeviceGetProcessUtilization"
        gpu.wait_for_calls(reading, len(gpu.callers(reading)) + 2)
    """
    command = python(on_gpu) if examples.has_gpus else []
    peaks = json.loads(examples.run(EXAMPLES / "peaks_of_a_process.py", *command)[0])
    assert peaks["cpu_percent"] > 0
    assert 128 <= peaks["memory_mb"] < 160
    expected = (60, 3072) if examples.has_gpus else (None, None)
    assert (peaks["gpu_percent"], peaks["gpu_memory_mb"]) == expected


def tensorboard_and_csv(examples):
    table = json.loads(examples.run(EXAMPLES / "tensorboard_and_csv.py")[0])
    figures = {gpu: (row["Load_Percent"], row["MaxMemUtil_Percent"]) for gpu, row in table.items()}
    assert figures == ({"GPU0": (80, 25), "GPU1": (10, 6.25)} if examples.has_gpus else {})
    tags = EventAccumulator(str(examples.rv.folder / "logs/runvitals")).Reload().Tags()["scalars"]
    assert {"CPU/Load_Percent", "CPU/MemUtil_Percent"} <= set(tags)
    assert ("GPU1/Load_Percent" in tags) == examples.has_gpus


def ignite_gpu_info(examples):
    summary, bar = examples.run(EXAMPLES / "ignite_gpu_info.py")
    assert "200 steps" in summary
    shown = set(re.findall(r"gpu:(\d \w+)\(%\)=(\d+)", bar))
    expected = {("0 mem", "25"), ("0 util", "80"), ("1 mem", "6"), ("1 util", "10")}
    assert shown == (expected if examples.has_gpus else set())


def streamlit_panel(examples):
    code = f"""
        import json
        from streamlit.testing.v1 import AppTest
        app = AppTest.from_file({str(EXAMPLES / "streamlit_panel.py")!r}).run(timeout=120)
        assert not app.exception, app.exception
        charts = app.sidebar.get("vega_lite_chart")
        print(json.dumps([len(charts), app.get("html")[0].proto.body, app.json[-1].value]))
    """
    charts, calls, state = json.loads(examples.run(*python(code)[1:])[0])
    assert charts == examples.has_gpus
    assert all(name in calls for name in ("analyse", "load_model", "attend"))
    assert "When Mary" in json.loads(state)["prompt"]


CHECKS = [
    memory_of_a_block,
    peaks_of_a_process,
    tensorboard_and_csv,
    ignite_gpu_info,
    streamlit_panel,
]
