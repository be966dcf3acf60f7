"""Forks 64 sleeping children, 8 of which hold a simulated GPU each, until standard input ends.

Prints its pid once they are running.
"""

import os
import sys

from gpu_sim import GIB, GpuSim

GPUS = 8
CHILDREN = 64


def main() -> None:
    children = []
    for _ in range(CHILDREN):
        children.append(os.fork())
        if children[-1] == 0:
            sys.stdin.read()
            os._exit(0)
    for index in range(GPUS):
        GpuSim.inherited().gpu(index).hold(children[index], 20 * GIB, 90)
    print(os.getpid(), flush=True)
    for child in children:
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
