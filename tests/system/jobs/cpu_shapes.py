"""Usage: cpu_shapes.py SHAPE

Uses CPU time in one of the ways that monitors miscount. Each process appends its own CPU time to
the file `truth` as it ends.
"""

import os
import signal
import sys
import threading
import time


def spin(seconds):
    while time.process_time() < seconds:
        pass


def leave():
    with open("truth", "a") as truth:
        truth.write(f"{os.getpid()} {time.process_time()}\n")
    os._exit(0)


def fork(body):
    pid = os.fork()
    if pid == 0:
        body()
        leave()
    return pid


def run(body):
    os.waitpid(fork(body), 0)


def workers():
    for pid in [fork(lambda: spin(0.6)) for _ in range(2)]:
        os.waitpid(pid, 0)


def short_children():
    for _ in range(40):
        # A child cannot count its own exit, which for one so brief is over 2% of its time.
        pid, _, usage = os.wait4(fork(lambda: spin(0.03)), 0)
        with open("truth", "a") as truth:
            truth.write(f"{pid} {usage.ru_utime + usage.ru_stime}\n")


def nested():
    run(lambda: (spin(0.3), run(lambda: (spin(0.3), run(lambda: spin(0.3))))))
    spin(0.4)


def until_all_have_ended(start):
    ended, alive = os.pipe()
    start()
    os.close(alive)
    os.read(ended, 1)


def daemons():
    for seconds in (0.8, 0.05, 0.05):
        until_all_have_ended(lambda s=seconds: run(lambda: (os.setsid(), fork(lambda: spin(s)))))
    spin(0.2)


def threads():
    for until in (0.4, 0.8, 1.2):
        thread = threading.Thread(target=spin, args=[until])
        thread.start()
        thread.join()


def unreaped():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Nobody is told what such a child used, so it waits until the recorder has seen it.
    until_all_have_ended(lambda: fork(lambda: (spin(1), print("spun", flush=True), input())))


print("ready", flush=True)
input()
globals()[sys.argv[1]]()
leave()
