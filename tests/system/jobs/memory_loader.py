"""Trains on a DataLoader whose workers copy the dataset by touching its reference counts.

Prints the kernel's exact account of the job's memory at its highest, as one line of JSON, and
holds still there until its standard input ends.
"""

import torch
from memory_shapes import report


class Captions(torch.utils.data.Dataset):
    def __init__(self):
        self.captions = [f"{number:0400}" for number in range(200_000)]

    def __len__(self):
        return len(self.captions) // 100

    def __getitem__(self, index):
        length = sum(len(caption) for caption in self.captions[index * 100 : index * 100 + 100])
        return torch.full((3, 64, 64), length / 40_000.0), index % 10


def main():
    torch.set_num_threads(1)
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 64 * 64, 10))
    loader = torch.utils.data.DataLoader(
        Captions(), batch_size=16, shuffle=True, num_workers=4, persistent_workers=True
    )
    for _ in range(4):
        for images, labels in loader:
            torch.nn.functional.cross_entropy(model(images), labels).backward()
    report()


if __name__ == "__main__":
    main()
