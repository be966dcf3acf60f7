"""Fits a line to noisy points. It needs only Python, and is the job that the manual records.

It has faults to find: it waits for its data, and it fails with no workers or with a batch that is
larger than the validation set.
"""

from __future__ import annotations

import argparse
import multiprocessing
import random
import time

Batch = list[tuple[float, float]]

TRAINING_POINTS = 1536
VALIDATION_POINTS = 64


def load_batch(size: int) -> Batch:
    time.sleep(0.075)  # Stands in for reading and decoding.
    inputs = [random.gauss(0, 1) for _ in range(size)]
    return [(x, 3 * x + random.gauss(0, 0.1)) for x in inputs]


def forward(slope: float, batch: Batch) -> list[float]:
    time.sleep(0.003)  # Stands in for a real model.
    return [slope * x - y for x, y in batch]


def backward(errors: list[float], batch: Batch) -> float:
    time.sleep(0.005)
    return sum(error * x for error, (x, _) in zip(errors, batch)) / len(batch)


def evaluate(slope: float, batch_size: int) -> float:
    batches = [load_batch(batch_size) for _ in range(VALIDATION_POINTS // batch_size)]
    errors = [error**2 for batch in batches for error in forward(slope, batch)]
    return sum(errors) / len(errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args()

    slope = 0.0
    sizes = [options.batch_size] * (TRAINING_POINTS // options.batch_size)
    with multiprocessing.Pool(options.workers) as pool:
        for batch in pool.imap(load_batch, sizes):
            slope -= 0.5 * backward(forward(slope, batch), batch)
        pool.close()
        pool.join()
    print(f"validation loss {evaluate(slope, options.batch_size):.3f}")


if __name__ == "__main__":
    main()
