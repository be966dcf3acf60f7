"""Usage: short_training.py RANKS WORKERS

Trains a small transformer until it is killed. Prints its pid after the first step.
"""

import os
import sys
import tempfile

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset

WORDS, LENGTH, WIDTH = 1000, 32, 64


class Sentences(Dataset):  # type: ignore[type-arg]
    def __len__(self) -> int:
        return 10_000_000

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.tensor([hash(str(index * place)) % WORDS for place in range(LENGTH)])


def train(rank: int, ranks: int, workers: int, store: str, job: int) -> None:
    torch.set_num_threads(1)
    layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, batch_first=True)
    model: nn.Module = nn.Sequential(
        nn.Embedding(WORDS, WIDTH), nn.TransformerEncoder(layer, 2), nn.Linear(WIDTH, WORDS)
    )
    if ranks > 1:
        distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    for step, words in enumerate(DataLoader(Sentences(), 16, num_workers=workers)):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(words).flatten(0, 1), words.flatten())
        torch.autograd.backward(loss)
        optimizer.step()
        if step == rank == 0:
            print(job, flush=True)


def main() -> None:
    ranks, workers = map(int, sys.argv[1:])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        arguments = (ranks, workers, f"{folder}/store", os.getpid())
        if ranks == 1:
            train(0, *arguments)
        else:
            torch.multiprocessing.start_processes(train, arguments, ranks, start_method="fork")  # type: ignore[attr-defined,no-untyped-call]


if __name__ == "__main__":
    main()
