"""What each example of docs/migration.md must give, in each way of running it."""

import json
import os
import re
import sys
import sysconfig

from gpu_sim import GpuSim
from harness import GIB, JOBS, PACKAGES, PROGRAM, ROOT, python
from offline import OFFLINE
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

EXAMPLES = ROOT / "examples"


class Examples:
    """Runs them with some Python's runvitals, and this one's frameworks."""

    def __init__(self, rv, interpreter, has_gpus, is_wrapped=False, is_disabled=False):
        self.rv, self.is_wrapped, self.is_disabled = rv, is_wrapped, is_disabled
        self.has_gpus = has_gpus and not is_disabled  # Whether there should be figures of them.
        self.command = [PROGRAM, "record", "-q"] * is_wrapped + [interpreter]
        self.env = {**OFFLINE, "RUNVITALS_DISABLE": str(int(is_disabled))}
        if has_gpus:
            sim = GpuSim.create(rv.folder / "sim")
            sim.add_gpu(utilization=80, memory_unlisted=8 * GIB)
            sim.add_gpu(utilization=10, memory_unlisted=2 * GIB)
            self.env |= sim.environment
        packages = PACKAGES if interpreter == sys.executable else sysconfig.get_path("purelib")
        self.env["PYTHONPATH"] = f"{packages}{os.pathsep}{JOBS.parent}"

    def run(self, *arguments):
        process = self.rv.spawn(*self.command, *arguments, env=self.env)
        output, errors = process.communicate()
        assert process.returncode == 0, errors
        assert "MonitoringWarning" not in errors
        return output, errors


def memory_of_a_block(examples):
    printed, logged = examples.run(EXAMPLES / "memory_of_a_block.py", "cuda:1")
    if examples.is_disabled:
        assert (printed, logged) == ("CPU memory was not measured\n", "")
        return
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
    # Under `record` the driver has two readers, and each must see the process.
    on_gpu = f"""
        import collections, os, gpu_sim, harness
        data = b"x" * 2**27
        gpu = gpu_sim.GpuSim.inherited().gpu(0)
        gpu.hold(os.getpid(), 3 * 2**30, 60)
        calls = lambda: collections.Counter(gpu.callers("nvmlDeviceGetProcessUtilization"))
        before = calls()
        readers = lambda: sum(count >= 2 for count in (calls() - before).values())
        harness.wait_until(lambda: readers() == {1 + examples.is_wrapped})
    """
    command = python(on_gpu) if examples.has_gpus else []
    peaks = json.loads(examples.run(EXAMPLES / "peaks_of_a_process.py", *command)[0])
    if examples.is_disabled:
        assert set(peaks.values()) == {None}
        return
    assert peaks["cpu_percent"] > 0
    assert 128 <= peaks["memory_mb"] < 160
    expected = (60, 3072) if examples.has_gpus else (None, None)
    assert (peaks["gpu_percent"], peaks["gpu_memory_mb"]) == expected


def tensorboard_and_csv(examples):
    table = json.loads(examples.run(EXAMPLES / "tensorboard_and_csv.py")[0])
    figures = {gpu: (row["Load_Percent"], row["MaxMemUtil_Percent"]) for gpu, row in table.items()}
    assert figures == ({"GPU0": (80, 25), "GPU1": (10, 6.25)} if examples.has_gpus else {})
    written = [(examples.rv.folder / name).exists() for name in ("logs", "outputs")]
    assert written == [not examples.is_disabled] * 2
    if examples.is_disabled:
        return
    tags = EventAccumulator(str(examples.rv.folder / "logs/runvitals")).Reload().Tags()["scalars"]
    assert {"CPU/Load_Percent", "CPU/MemUtil_Percent"} <= set(tags)
    assert ("GPU1/Load_Percent" in tags) == examples.has_gpus


def ignite_gpu_info(examples):
    summary, bar = examples.run(EXAMPLES / "ignite_gpu_info.py")
    assert ("nothing was recorded" if examples.is_disabled else "200 steps") in summary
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
        trees = [tree.proto.body for tree in app.get("html")]
        print(json.dumps([len(charts), trees, [one.value for one in app.json]]))
    """
    charts, trees, (result, *states) = json.loads(examples.run(*python(code)[1:])[0])
    assert "Mary" in json.loads(result)
    if examples.is_disabled:
        assert (charts, trees, states) == (0, [], [])
        return
    (calls,), (state,) = trees, states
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
