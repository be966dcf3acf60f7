"""Usage: tunable_training.py LOAD_SECONDS MEBIBYTES EXIT_CODE. It only sleeps, to be steady."""

import sys
import time

import runvitals


def load():
    time.sleep(float(sys.argv[1]))


def train():
    time.sleep(0.02)


held = b"x" * (int(sys.argv[2]) << 20)
for _ in range(60):
    with runvitals.phase("load\x1b[31m"):
        load()
    with runvitals.phase("train"):
        train()
    runvitals.step()
sys.exit(int(sys.argv[3]))
