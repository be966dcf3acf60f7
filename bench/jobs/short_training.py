"""Usage: short_training.py RANKS WORKERS

Trains a small transformer until standard input ends. Prints its pid after the first step.
"""

import os
import sys
import tempfile
import warnings

import torch
from forked_workers import input_ends_within
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset

WORDS, LENGTH, WIDTH = 1000, 32, 64
STEPS_PER_CHECK = 20


class Sentences(Dataset):  # type: ignore[type-arg]
    def __len__(self) -> int:
        return 10_000_000

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.tensor([hash(str(index * place)) % WORDS for place in range(LENGTH)])


def has_input_ended(ranks: int) -> bool:
    """All ranks must stop at the same step."""
    votes = torch.tensor(int(input_ends_within(0)))
    if ranks > 1:
        distributed.all_reduce(votes)
    return bool(votes)


def train(rank: int, ranks: int, workers: int, store: str) -> None:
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
            print(os.getpid(), flush=True)
        if step % STEPS_PER_CHECK == 0 and has_input_ended(ranks):
            return


def main() -> None:
    ranks, workers = map(int, sys.argv[1:])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    warnings.filterwarnings("ignore", "This DataLoader will create")
    with tempfile.TemporaryDirectory() as folder:
        children = []
        for rank in range(1, ranks):
            if (child := os.fork()) == 0:
                train(rank, ranks, workers, f"{folder}/store")
                os._exit(0)
            children.append(child)
        train(0, ranks, workers, f"{folder}/store")
        for child in children:
            os.waitpid(child, 0)
    print("{}")


if __name__ == "__main__":
    main()
