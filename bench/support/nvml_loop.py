"""The usual hand-written monitor of a GPU job. Usage: nvml_loop.py COMMAND...

Ten times a second it reads each process's CPU time and RSS with psutil, and each GPU's utilization,
memory, power and processes with nvidia-ml-py. It keeps nothing.
"""

import sys
import time

import psutil
import pynvml
from psutil_loop import INTERVAL, sample


def main() -> int:
    pynvml.nvmlInit()
    gpus = [pynvml.nvmlDeviceGetHandleByIndex(i) for i in range(pynvml.nvmlDeviceGetCount())]
    job = psutil.Popen(sys.argv[1:])
    while job.poll() is None:
        sample(job, "rss")
        for gpu in gpus:
            pynvml.nvmlDeviceGetUtilizationRates(gpu)
            pynvml.nvmlDeviceGetMemoryInfo(gpu)
            pynvml.nvmlDeviceGetPowerUsage(gpu)
            pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)
        time.sleep(-time.monotonic() % INTERVAL)
    return int(job.returncode)


if __name__ == "__main__":
    sys.exit(main())
