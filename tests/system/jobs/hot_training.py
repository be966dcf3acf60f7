"""Trains beside loader workers and idle threads, and prints its hot functions' CPU time."""

import json
import threading
import time

import torch


def decode(index):
    end = time.thread_time() + 0.008
    while time.thread_time() < end:
        sum(range(1000))
    return torch.full((64,), float(index))


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 320

    def __getitem__(self, index):
        start = time.thread_time()
        return decode(index), time.thread_time() - start


def train_step(model, batch):
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        model(batch).square().mean().backward()


def heartbeat():
    threading.Event().wait()


def train():
    model = torch.nn.Sequential(torch.nn.Linear(64, 1024), torch.nn.Linear(1024, 1024))
    spent = {"decode": 0.0, "train_step": 0.0}
    for batch, seconds in torch.utils.data.DataLoader(Pictures(), batch_size=8, num_workers=2):
        start = time.thread_time()
        train_step(model, batch)
        spent["train_step"] += time.thread_time() - start
        spent["decode"] += float(seconds.sum())
    print(json.dumps(spent))


torch.set_num_threads(1)
for _ in range(8):
    threading.Thread(target=heartbeat, daemon=True).start()
train()
