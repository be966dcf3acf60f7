"""The `train.py` of docs/gpu-idle.md: its simulated GPU waits for the host after every step."""

import os
import time

import cuda_sim
from gpu_sim import GIB, GpuSim


def train_step():
    cuda_sim.launch(10, 0.006)
    cuda_sim.synchronize()


def compute_metrics():
    time.sleep(0.06)


cuda_sim.open(0, spins=False)
GpuSim.inherited().gpu(0).hold(os.getpid(), 8 * GIB, 100)
for _ in range(60):
    train_step()
    compute_metrics()
