"""Trains a small network to tell bars from crosses in noisy pictures, with loader processes."""

from __future__ import annotations

import argparse
import multiprocessing
from functools import partial

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

SIDE = 24
BATCH_SIZE = 32
HIDDEN = 1536
SHAPES = 3


def draw(shape: int, random: np.random.Generator) -> Array:
    picture = random.normal(0, 0.6, (SIDE, SIDE)).astype(np.float32)
    row, column = random.integers(2, SIDE - 4, 2)
    if shape != 0:
        picture[row : row + 3, :] += 1
    if shape != 1:
        picture[:, column : column + 3] += 1
    return picture


def blur_with_loops(picture: Array) -> Array:
    blurred = picture.copy()
    for y in range(1, SIDE - 1):
        for x in range(1, SIDE - 1):
            blurred[y, x] = picture[y - 1 : y + 2, x - 1 : x + 2].sum() / 9
    return blurred


def blur_with_arrays(picture: Array) -> Array:
    blurred = picture.copy()
    rows = picture[:-2] + picture[1:-1] + picture[2:]
    blurred[1:-1, 1:-1] = (rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]) / 9
    return blurred


def load_batch(number: int, vectorized: bool) -> tuple[Array, NDArray[np.int64]]:
    random = np.random.default_rng(number)
    blur = blur_with_arrays if vectorized else blur_with_loops
    labels = random.integers(SHAPES, size=BATCH_SIZE)
    return np.stack([blur(draw(label, random)).ravel() for label in labels]), labels


class Network:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.first = random.normal(0, 0.05, (SIDE * SIDE, HIDDEN)).astype(np.float32)
        self.second = random.normal(0, 0.05, (HIDDEN, SHAPES)).astype(np.float32)

    def train_step(self, pictures: Array, labels: NDArray[np.int64]) -> float:
        hidden = np.maximum(pictures @ self.first, 0)
        scores = hidden @ self.second
        error = np.exp(scores - scores.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(labels)), labels] -= 1
        error *= 0.1 / len(labels)
        self.first -= pictures.T @ ((error @ self.second.T) * (hidden > 0))
        self.second -= hidden.T @ error
        return float((scores.argmax(axis=1) == labels).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--vectorized", action="store_true", help="blur without Python loops")
    options = parser.parse_args()

    network = Network()
    accuracies = []
    with multiprocessing.Pool(options.workers) as pool:
        load = partial(load_batch, vectorized=options.vectorized)
        for pictures, labels in pool.imap(load, range(options.steps)):
            accuracies.append(network.train_step(pictures, labels))
            if len(accuracies) % 100 == 0:
                print(f"step {len(accuracies)}: accuracy {np.mean(accuracies[-100:]):.0%}")
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
