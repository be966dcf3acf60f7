"""An mpi4py loop whose shape the argument names. It ends once the file `stop` exists.

The solver leaves in truth.json how long each rank computed.
"""

import json
import os
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def relax(seconds):
    began = time.monotonic()
    time.sleep(seconds)
    return time.monotonic() - began


def solve(slow_rank):
    world.barrier()
    began = time.monotonic()
    relaxed, is_stopped = 0, False
    while not is_stopped:
        relaxed += relax(0.2 if world.rank == slow_rank else 0.05)
        is_stopped = world.allreduce(os.path.exists("stop"))
    truth = {"loop_seconds": time.monotonic() - began, "relax_seconds": world.gather(relaxed)}
    if world.rank == 0:
        with open("truth.json", "w") as file:
            json.dump(truth, file)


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
