"""Trains for six seconds on a DataLoader whose two workers are the bottleneck."""

import time

import torch


def augment(index):
    return torch.full((256,), float(sum(number * index % 7 for number in range(16_000))))


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        return augment(index)


def train_step(model, batch):
    model(batch).square().mean().backward()


def train():
    model = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(8)))
    end = time.monotonic() + 6
    for batch in torch.utils.data.DataLoader(Pictures(), batch_size=32, num_workers=2):
        train_step(model, batch)
        if time.monotonic() > end:
            break


torch.set_num_threads(1)
train()
