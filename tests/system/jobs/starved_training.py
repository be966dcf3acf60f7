"""Usage: starved_training.py CPUS:WORKERS:KIND...

Trains once for each argument, so that PyTorch is imported only once. Each training is a child that
prints its pid, waits for a line, and runs until the next.
"""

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
        self.load = {"cpu": decode, "disk": read_sample}[kind]

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        self.load()
        return torch.ones(8)


def train(workers, kind):
    model = torch.nn.Linear(8, 1)
    for batch in DataLoader(Samples(kind), batch_size=4, num_workers=workers):
        model(batch).sum().backward()
        if select.select([0], [], [], 0)[0]:
            return


BLOCK = mmap.mmap(-1, 4 << 20)
with open("data", "wb") as data:
    data.write(BLOCK)
    os.fsync(data.fileno())
torch.set_num_threads(1)
for argument in sys.argv[1:]:
    cpus, workers, kind = argument.split(":")
    if os.fork() == 0:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(cpus)])
        print(os.getpid(), flush=True)
        os.read(0, 1)
        train(int(workers), kind)
        os.read(0, 1)
        os._exit(0)
    os.wait()
