"""Parks threads in stacks of many shapes, and prints what Python itself says of each as JSON.

The main thread then holds the GIL until standard input closes.
"""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time

gate, _ = os.pipe()


def park():
    os.read(gate, 1)


def generator():
    yield park()


def delegating_generator():
    yield from generator()


async def coroutine():
    park()


async def awaiting_coroutine():
    await coroutine()


def recurse(depth):
    return recurse(depth - 1) if depth else park()


class Loader:
    def __init__(self, parks=False):
        if parks:
            park()

    def __getitem__(self, index):
        return sorted([index], key=lambda _: park())


def warmed_up_constructor():
    for count in range(2000):
        Loader(count == 1999)


def defined(name, file, lines_before=0):
    scope = {"park": park}
    filler = " x = [1, 2, len('a')]\n\n" * lines_before
    exec(compile(f"def {name}():\n{filler}" + "\n" * 300 + " park()", file, "exec"), scope)
    return scope[name]


class Subclass(threading.Thread):
    def run(self):
        self.attribute_added_late = 1
        park()


class WithOwnDictionary(threading.Thread):
    def run(self):
        vars(self).update({f"extra{number}": number for number in range(40)})
        park()


def frames_of(frame):
    frames = []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.insert(0, [name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    return frames


def is_parked(thread):
    frame = sys._current_frames()[thread.ident]
    return frame.f_code is park.__code__ and frame.f_lineno > park.__code__.co_firstlineno


def hold_gil():
    ctypes.PyDLL(None).read(0, ctypes.create_string_buffer(1), 1)


targets = {
    "generators": lambda: list(delegating_generator()),
    "coroutines": lambda: asyncio.run(awaiting_coroutine()),
    "deep": lambda: recurse(700),
    "through C": lambda: Loader()[0],
    "constructor": warmed_up_constructor,
    "long function": defined("long", "long.py", lines_before=400),
    "données": defined("entraîner", "/données/é.py"),
    "训练 🚀": defined("训练", "/🚀/训练.py"),
}
threads = [threading.Thread(target=target, name=name) for name, target in targets.items()]
threads += [Subclass(name="subclass"), WithOwnDictionary(name="own dictionary")]
for thread in threads:
    thread.daemon = True
    thread.start()
while not all(map(is_parked, threads)):
    time.sleep(0.01)

frames = sys._current_frames()
truth = {each.name: [each.native_id, frames_of(frames[each.ident])] for each in threads}
has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
print(json.dumps({"threads": truth, "has_gil": has_gil}), flush=True)
hold_gil()
