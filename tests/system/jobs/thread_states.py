"""Keeps a thread in each of the scheduler's states until standard input closes."""

import ctypes
import os
import sys
import tempfile
import threading

libc = ctypes.CDLL(None)  # Its calls release the GIL.
lock = ctypes.c_int()
libc.pthread_spin_init(ctypes.byref(lock), 0)
libc.pthread_spin_lock(ctypes.byref(lock))


def compete_for_one_cpu():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    libc.pthread_spin_lock(ctypes.byref(lock))


def wait_uninterruptibly(fifo):
    # The kernel holds the caller of vfork in the state of a wait for disk.
    actions = [(os.POSIX_SPAWN_OPEN, 0, fifo, os.O_RDONLY, 0)]
    os.waitpid(os.posix_spawnp("true", ["true"], os.environ, file_actions=actions), 0)


with tempfile.TemporaryDirectory() as folder:
    fifo = os.path.join(folder, "fifo")
    os.mkfifo(fifo)
    child = os.fork()
    if child == 0:
        wait_uninterruptibly(fifo)
        os._exit(0)
    for number in range(2):
        threading.Thread(target=compete_for_one_cpu, name=f"rival {number}", daemon=True).start()
    sys.stdin.read()
    open(fifo, "w").close()
    os.waitpid(child, 0)
