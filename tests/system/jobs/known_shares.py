"""Usage: known_shares.py WORKLOAD CPU_SECONDS [SLEEPING_THREADS]

Divides its time between the functions `minor` and `major`, and prints as JSON how long each took
and how often the thread gave up its CPU.
"""

import asyncio
import ctypes
import json
import os
import resource
import select
import sys
import threading
import time

PR_SET_NAME = 15
clock = time.monotonic
spent = {"minor": 0.0, "major": 0.0}


def spin_until(moment):
    while clock() < moment:
        pass


def spin(seconds):
    spin_until(clock() + seconds)


def timed(name, action, argument):
    start = clock()
    action(argument)
    spent[name] += clock() - start


def minor(action, argument):
    timed("minor", action, argument)


def major(action, argument):
    timed("major", action, argument)


def descend(depth, action, *arguments):
    return descend(depth - 1, action, *arguments) if depth else action(*arguments)


def uneven_depths(end):
    """The deep stack is the harder to read, which must not cost it samples."""
    while time.thread_time() < end:
        minor(spin, 0.002)
        descend(60, major, spin, 0.005)


def periodic(end):
    """Keeps in step with the clock, at a period of 1 ms."""
    while time.thread_time() < end:
        start = clock() // 0.001 * 0.001
        minor(spin_until, start + 0.0003)
        major(spin_until, start + 0.001)


def bursts(end):
    while time.thread_time() < end:
        minor(spin, 0.002)
        major(time.sleep, 0.004)


def coroutines(end):
    async def task(function, seconds):
        while time.thread_time() < end:
            function(spin, seconds)
            await asyncio.sleep(0)

    async def both():
        await asyncio.gather(task(minor, 0.002), task(major, 0.005))

    asyncio.run(both())


def reused_code(end):
    """Each function is freed after one call, so that the next takes its address."""
    while time.thread_time() < end:
        for name, seconds in (("minor", 0.002), ("major", 0.005)):
            scope = {"timed": timed, "spin": spin}
            exec(f"def {name}(): timed('{name}', spin, {seconds})", scope)
            scope.pop(name)()


def spin_until_told(_):
    while not select.select([sys.stdin], [], [], 0)[0]:
        spin(0.001)
    sys.stdin.readline()


def change_depth_until_told(_):
    """Nearly every reading finds another depth, so the depths show how many there were."""
    while not select.select([sys.stdin], [], [], 0)[0]:
        descend(int(clock() * 50) % 150, spin, 0.001)
    sys.stdin.readline()


def two_phases(_):
    minor(spin_until_told, None)
    major(spin_until_told, None)


def sleep_then_work(_):
    minor(lambda _: sys.stdin.readline(), None)
    major(spin_until_told, None)


def in_loader_worker(_):
    """The trainer keeps moving, while its worker goes through two phases."""
    if (worker := os.fork()) == 0:
        ctypes.CDLL(None).prctl(PR_SET_NAME, b"pt_data_worker")
        spin_until_told(None)
        minor(change_depth_until_told, None)
        major(change_depth_until_told, None)
        return
    while os.waitpid(worker, os.WNOHANG)[0] == 0:
        time.sleep(0.002)
        spin(0.002)
    os._exit(0)


def sleep_for_ever(parked):
    parked.release()
    threading.Event().wait()


workload, seconds, sleepers = (*sys.argv[1:], "0")[:3]
parked = threading.Semaphore(0)
for _ in range(int(sleepers)):
    threading.Thread(target=descend, args=(100, sleep_for_ever, parked), daemon=True).start()
    parked.acquire()

# runvitals looks for new processes ten times a second.
time.sleep(0.3)
pauses = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
globals()[workload](time.thread_time() + float(seconds))
pauses = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - pauses
print(json.dumps({**spent, "pauses": pauses}))
