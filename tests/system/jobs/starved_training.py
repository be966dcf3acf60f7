"""Usage: starved_training.py CPUS WORKERS cpu|disk|light

Prints its pid once PyTorch is imported, waits for a line, and trains until its input ends. It
leaves in truth.json the share of that time which it spent waiting for batches.
"""

import json
import mmap
import os
import select
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset


def decode():
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass


def read_sample():
    direct = os.open("data", os.O_RDONLY | os.O_DIRECT)
    for _ in range(20):
        os.preadv(direct, [BLOCK], 0)
    os.close(direct)


class Samples(Dataset):
    def __init__(self, kind):
        self.load = {"cpu": decode, "disk": read_sample, "light": lambda: None}[kind]

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        self.load()
        return torch.ones(8)


def train(workers, kind):
    model = torch.nn.Linear(8, 1)
    began = asked = time.monotonic()
    waited = 0
    for batch in DataLoader(Samples(kind), batch_size=4, num_workers=workers):
        waited += time.monotonic() - asked
        for _ in range(500 if kind == "light" else 1):
            model(batch).sum().backward()
        if select.select([0], [], [], 0)[0]:
            break
        asked = time.monotonic()
    with open("truth.json", "w") as file:
        json.dump({"wait_share": waited / (time.monotonic() - began)}, file)


BLOCK = mmap.mmap(-1, 4 << 20)
with open("data", "wb") as data:
    data.write(BLOCK)
    os.fsync(data.fileno())
torch.set_num_threads(1)
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
print(os.getpid(), flush=True)
os.read(0, 1)
train(int(sys.argv[2]), sys.argv[3])
# PyTorch's slow shutdown would count as part of the run.
os._exit(0)
