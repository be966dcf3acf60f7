"""Usage: marked_training.py LOAD_SECONDS STEPS

Trains on the simulated GPU that its rank names, with steps, nested phases and a second thread.
"""

import os
import sys
import threading
import time

import runvitals
from gpu_sim import GIB, GpuSim

gpu = GpuSim.inherited().gpu(int(os.environ.get("LOCAL_RANK", 0)))


def load_batch():
    time.sleep(float(sys.argv[1]))


def forward():
    until = time.thread_time() + 0.005
    while time.thread_time() < until:
        pass


def backward():
    time.sleep(0.04)


def evaluate():
    gpu.hold(os.getpid(), 9 * GIB, 60)
    scores = b"x" * (40 << 20)
    time.sleep(0.4)
    gpu.hold(os.getpid(), 6 * GIB, 90)
    return len(scores)


def train():
    gpu.hold(os.getpid(), 6 * GIB, 90)
    for step in range(1, int(sys.argv[2]) + 1):
        with runvitals.phase("load"):
            load_batch()
        with runvitals.phase("train"):
            gpu.set(utilization=90, power_milliwatts=250_000)
            with runvitals.phase("forward"):
                forward()
            backward()
            gpu.set(utilization=30, power_milliwatts=120_000)
        runvitals.step()
        if step % 30 == 0:
            with runvitals.phase("evaluate"):
                evaluate()


threading.Thread(target=threading.Event().wait, name="logger", daemon=True).start()
train()
