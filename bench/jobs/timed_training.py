"""Trains a small network on every CPU. Answers each line of input, a number of seconds, with the
steps a second that it made in that time.
"""

import ctypes
import os
import sys
import time

import torch

PR_SET_PTRACER = 0x59616D61


def main() -> None:
    # Under Yama, this lets the recorder that its parent starts read its stacks.
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_ulong(os.getppid()))
    layers = [layer for _ in range(4) for layer in (torch.nn.Linear(256, 256), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(256, 10))
    # The weights stay as they are, and so does the time that a step takes.
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    inputs, labels = torch.randn(128, 256), torch.randint(10, (128,))
    for line in sys.stdin:
        began, steps = time.monotonic(), 0
        while (seconds := time.monotonic() - began) < float(line):
            optimizer.zero_grad()
            torch.autograd.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
            optimizer.step()
            steps += 1
        print(steps / seconds, flush=True)


if __name__ == "__main__":
    main()
