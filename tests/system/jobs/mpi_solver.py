"""An mpi4py loop whose shape the argument names. It ends once the file `stop` exists."""

import os
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def relax(seconds):
    time.sleep(seconds)


def solve(slow_rank):
    while True:
        relax(0.2 if world.rank == slow_rank else 0.05)
        if world.allreduce(os.path.exists("stop")):
            return


def hand_out_tasks():
    """Rank 0 only waits for the others, which is no fault."""
    stopped = 0
    while world.rank == 0 and stopped < world.size - 1:
        stopped += world.recv()
    while world.rank != 0 and not stopped:
        relax(0.05)
        world.send(stopped := os.path.exists("stop"), 0)


if sys.argv[1] == "tasks":
    hand_out_tasks()
else:
    solve(int(sys.argv[1]))
