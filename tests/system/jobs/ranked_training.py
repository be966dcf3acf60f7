"""Data-parallel training, in which rank 1 goes wrong as a file says.

Its argument is that file, which holds "slow", "hang", "die" or "stop". Rank 0 prints each
of those once it has taken effect. With no such file the job is healthy.
"""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

ORDERS = ["", "slow", "hang", "die", "stop"]


def augment(inputs):
    time.sleep(0.15)  # The slow line.
    return inputs


def fetch_lock():
    time.sleep(1000)  # The hung line.


def agreed_order(rank):
    path = Path(sys.argv[1])
    order = torch.tensor(ORDERS.index(path.read_text()) if rank == 0 and path.exists() else 0)
    dist.broadcast(order, 0)
    return ORDERS[order]


def train(rank):
    model = DistributedDataParallel(torch.nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    data = TensorDataset(torch.randn(4096, 64), torch.randint(10, (4096,)))
    loader = DataLoader(data, batch_size=16, num_workers=1, persistent_workers=True)
    told = None
    while True:
        for inputs, labels in loader:
            order = agreed_order(rank)
            if rank == 0 and order != told:
                print(told := order, flush=True)
            if order == "stop":
                return
            if rank == 1 and order == "slow":
                augment(inputs)
            if rank == 1 and order == "hang":
                fetch_lock()
            if rank == 1 and order == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.05)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()


if __name__ == "__main__":
    torch.set_num_threads(1)
    if "RANK" in os.environ:
        dist.init_process_group("gloo")
    else:
        dist.init_process_group(
            "gloo",
            init_method=Path(f"meeting-{os.environ['SLURM_JOB_ID']}").absolute().as_uri(),
            rank=int(os.environ["SLURM_PROCID"]),
            world_size=int(os.environ["SLURM_NTASKS"]),
        )
    train(dist.get_rank())
    dist.destroy_process_group()
