"""Checks the simulated library through NVIDIA's own Python binding."""

import json
import os
import subprocess
import sys
import textwrap

import gpu_sim
import pytest
from gpu_sim import GIB, MIB, GpuSim


def ask(sim, code):
    """Runs code beside a started NVML, and returns what it leaves in `answer`."""
    program = "\n".join(
        [
            "import json, os, time, gpu_sim",
            "from pynvml import *",
            "nvmlInit()",
            "gpu = nvmlDeviceGetHandleByIndex(0)",
            "scripted = gpu_sim.GpuSim.inherited().gpu(0)",
            "def code_of(function, *arguments):",
            "    try: function(*arguments)",
            "    except NVMLError as error: return error.value",
            textwrap.dedent(code),
            "print(json.dumps(answer))",
        ]
    )
    environment = {**os.environ, **sim.environment}
    return json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))


@pytest.fixture
def sim(tmp_path):
    return GpuSim.create(tmp_path / "sim")


def test_figures_are_as_scripted(sim):
    gpu = sim.add_gpu(memory_reserved=GIB, utilization=80, memory_busy=17, throttle_reasons=4)
    gpu.set(ecc_corrected=7, has_gpm=1, sm_active=61, sm_occupancy=33, tensor_active=44)
    gpu.hold(os.getpid(), 2 * GIB, 55)
    gpu.hold(os.getppid(), MIB, lists="graphics", listed_as=77)
    answer = ask(
        sim,
        """
        request = c_nvmlGpmMetricsGet_t(version=NVML_GPM_METRICS_GET_VERSION, numMetrics=3)
        request.sample1 = nvmlGpmSampleGet(gpu, nvmlGpmSampleAlloc())
        time.sleep(0.11)
        request.sample2 = nvmlGpmSampleGet(gpu, nvmlGpmSampleAlloc())
        for metric, name in zip(request.metrics, ["SM_UTIL", "SM_OCCUPANCY", "ANY_TENSOR_UTIL"]):
            metric.metricId = globals()["NVML_GPM_METRIC_" + name]
        rates = nvmlDeviceGetUtilizationRates(gpu)
        lists = nvmlDeviceGetComputeRunningProcesses, nvmlDeviceGetGraphicsRunningProcesses
        answer = {
            "identity": [nvmlSystemGetDriverVersion(), nvmlDeviceGetUUID(gpu)],
            "used": [nvmlDeviceGetMemoryInfo(gpu, each).used for each in (None, nvmlMemory_v2)],
            "rates": [rates.gpu, rates.memory],
            "power": [nvmlDeviceGetPowerUsage(gpu), nvmlDeviceGetEnforcedPowerLimit(gpu)],
            "temperature": nvmlDeviceGetTemperature(gpu, NVML_TEMPERATURE_GPU),
            "clocks": [nvmlDeviceGetClockInfo(gpu, c) for c in (NVML_CLOCK_SM, NVML_CLOCK_MEM)],
            "reasons": nvmlDeviceGetCurrentClocksEventReasons(gpu),
            "ecc": nvmlDeviceGetTotalEccErrors(gpu, NVML_MEMORY_ERROR_TYPE_CORRECTED, 0),
            "lists": [[[p.pid, p.usedGpuMemory] for p in read(gpu)] for read in lists],
            "loads": [[s.pid, s.smUtil] for s in nvmlDeviceGetProcessUtilization(gpu, 0)],
            "activity": [metric.value for metric in nvmlGpmMetricsGet(request).metrics[:3]],
        }
        """,
    )
    assert answer == {
        "identity": [gpu_sim.CURRENT_DRIVER, gpu.uuid],
        "used": [3 * GIB + MIB, 2 * GIB + MIB],
        "rates": [80, 17],
        "power": [100_000, 300_000],
        "temperature": 40,
        "clocks": [1400, 1200],
        "reasons": 4,
        "ecc": 7,
        "lists": [[[os.getpid(), 2 * GIB]], [[77, MIB]]],
        "loads": [[os.getpid(), 55]],
        "activity": [61, 33, 44],
    }


def test_changes_faults_and_events_come_when_they_are_due(sim):
    gpu = sim.add_gpu()
    gpu.xid(13)
    answer = ask(
        sim,
        """
        events = nvmlEventSetCreate()
        nvmlDeviceRegisterEvents(gpu, nvmlEventTypeXidCriticalError, events)
        energy = nvmlDeviceGetTotalEnergyConsumption(gpu)
        scripted.set(utilization=90, after=3600)
        scripted.set(utilization=50, after=0.05)
        scripted.fail("nvmlDeviceGetPowerUsage", gpu_sim.GPU_IS_LOST)
        scripted.xid(31)
        time.sleep(0.05)
        answer = [
            nvmlDeviceGetUtilizationRates(gpu).gpu,
            nvmlDeviceGetTotalEnergyConsumption(gpu) - energy >= 5000,
            code_of(nvmlDeviceGetPowerUsage, gpu) == NVML_ERROR_GPU_IS_LOST,
            nvmlEventSetWait_v2(events, 0).eventData,
            code_of(nvmlEventSetWait_v2, events, 0) == NVML_ERROR_TIMEOUT,
        ]
        """,
    )
    assert answer == [50, True, True, 31, True]
    assert len(gpu.callers("nvmlDeviceGetTotalEnergyConsumption")) == 2


def test_a_divided_gpu_answers_only_through_its_slices(sim):
    part = sim.add_gpu().add_slice(2, memory_total=10 * GIB)
    answer = ask(
        sim,
        """
        part = nvmlDeviceGetMigDeviceHandleByIndex(gpu, 2)
        answer = [
            nvmlDeviceGetMigMode(gpu)[0] == NVML_DEVICE_MIG_ENABLE,
            code_of(nvmlDeviceGetMigDeviceHandleByIndex, gpu, 0) == NVML_ERROR_NOT_FOUND,
            code_of(nvmlDeviceGetMemoryInfo, gpu) == NVML_ERROR_NO_PERMISSION,
            nvmlDeviceGetUUID(part),
            nvmlDeviceGetMemoryInfo(part).total,
        ]
        """,
    )
    assert answer == [True, True, True, part.uuid, 10 * GIB]


@pytest.mark.parametrize(
    ("version", "exported"),
    [
        (gpu_sim.CURRENT_DRIVER, [True, True, True, True]),
        (gpu_sim.DRIVER_WITH_LONG_ENTRIES, [True, True, True, False]),
        (gpu_sim.DRIVER_WITH_V2_LISTS, [True, True, False, False]),
        (gpu_sim.DRIVER_WITH_V1_LISTS, [True, False, False, False]),
    ],
)
def test_older_drivers_lack_newer_functions(tmp_path, version, exported):
    sim = GpuSim.create(tmp_path / "sim", version)
    sim.add_gpu()
    code = """
        names = [f"nvmlDeviceGetComputeRunningProcesses{each}" for each in ("", "_v2", "_v3")]
        names.append("nvmlDeviceGetRunningProcessDetailList")
        answer = [hasattr(CDLL("libnvidia-ml.so.1"), name) for name in names]
        """
    assert ask(sim, code) == exported
