"""Two processes with threads that wait, and a main thread that does what its input says."""

import multiprocessing
import os
import sys
import threading
import time

ODD_NAME = 'a;b "c" \\ <i>é\n\x1b[31m'


def park(arrived):
    arrived.release()
    time.sleep(3600)


def odd(arrived):
    park(arrived)


def compute():
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        pass


def rest():
    print("resting", flush=True)
    sys.stdin.readline()


def main():
    context = multiprocessing.get_context("fork")
    arrived = context.Semaphore(0)
    child = context.Process(target=park, args=[arrived], daemon=True)
    child.start()
    names = {"co_qualname": ODD_NAME} if sys.version_info >= (3, 11) else {}
    odd.__code__ = odd.__code__.replace(co_name=ODD_NAME, **names)
    for name, target in [("pool-0", park), ("pool-1", park), (ODD_NAME, odd)]:
        threading.Thread(target=target, name=name, args=[arrived], daemon=True).start()
    for _ in range(4):
        arrived.acquire()
    print(os.getpid(), child.pid, flush=True)
    compute()
    rest()


if __name__ == "__main__":
    main()
