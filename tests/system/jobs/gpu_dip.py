"""Keeps the simulated GPU busy, but for one slow checkpoint, and then fails."""

import os
import sys
import time

import runvitals
from gpu_sim import GIB, GpuSim

gpu = GpuSim.inherited().gpu(0)


def train(seconds):
    gpu.set(utilization=90)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(0.02)
        runvitals.step()


def save_checkpoint():
    gpu.set(utilization=0)
    time.sleep(2.8)  # The dip.


gpu.hold(os.getpid(), 8 * GIB)
runvitals.report_gpu_memory(gpu.uuid, allocated=5 * GIB, reserved=7 * GIB)
with runvitals.phase("train"):
    train(2.5)
with runvitals.phase("save"):
    save_checkpoint()
with runvitals.phase("train"):
    train(1.5)
sys.exit(3)
