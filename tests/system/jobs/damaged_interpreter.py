"""Usage: damaged_interpreter.py CPU_SECONDS

Overwrites the state, frames and code of a thread that spins in C and never uses them again. Then
it repairs them, and waits in `repaired` until standard input closes.
"""

import ctypes
import gc
import os
import random
import sys
import threading
import time

WORD = ctypes.sizeof(ctypes.c_void_p)
libc = ctypes.CDLL(None)
ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
records = []  # The address and the size of each.
lock = ctypes.c_int()
libc.pthread_spin_init(ctypes.byref(lock), 0)
libc.pthread_spin_lock(ctypes.byref(lock))
listed = threading.Event()


def word_at(address):
    return ctypes.c_uint64.from_address(address)


def list_records(frame):
    if sys.version_info < (3, 11):
        records.append((id(frame), 120))
    else:  # The frame object points to the interpreter's own frame, after its header and f_back.
        records.append((word_at(id(frame) + object.__basicsize__ + WORD).value, 80))
    code = frame.f_code
    records.append((id(code), type(code).__basicsize__))


def victim(depth):
    list_records(sys._getframe())
    if depth:
        yield from victim(depth - 1) if depth % 2 else plain(depth - 1)
    records.append((ctypes.pythonapi.PyThreadState_Get(), 280 if sys.version_info[1] > 10 else 184))
    listed.set()
    libc.pthread_spin_lock(ctypes.byref(lock))


def plain(depth):
    list_records(sys._getframe())
    return list(victim(depth))


def damage(seconds):
    chance = random.Random(1)
    places = [start + offset for start, size in records for offset in range(0, size, WORD)]
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        saved = [(word, word.value) for word in map(word_at, chance.sample(places, 12))]
        for word, _ in saved:
            wild = chance.getrandbits(chance.randint(1, 64))
            word.value = chance.choice([wild, chance.choice(places), chance.choice(records)[0]])
        until = time.perf_counter() + 0.002
        while time.perf_counter() < until:
            pass
        for word, value in saved:
            word.value = value


def repaired():
    sys.stdin.read()


gc.disable()
# The victim must not ask for the GIL while its state is damaged.
sys.setswitchinterval(1000)
threading.Thread(target=plain, args=(6,), name="victim", daemon=True).start()
listed.wait()
print("ready", flush=True)
sys.stdin.readline()
damage(float(sys.argv[1]))
repaired()
os._exit(0)
