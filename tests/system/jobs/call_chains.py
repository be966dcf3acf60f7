"""Usage: call_chains.py plain|through-c|recursive LEAF_MICROSECONDS

Alternates two call chains, a0..a39 and b0..b39, for ever. A stack that mixes them cannot exist.
Both end in `spin`, unless the time given for it is 0.
"""

import functools
import sys
import time

DEPTH = 40
shape, leaf_seconds = sys.argv[1], float(sys.argv[2]) / 1e6


def spin():
    end = time.perf_counter() + leaf_seconds
    while time.perf_counter() < end:
        pass


def define(letter):
    last = "spin()" if leaf_seconds else "None"
    if shape == "recursive":
        body = f"{letter}0(depth + 1) if depth < {DEPTH - 1} else {last}"
        exec(f"def {letter}0(depth=0):\n return {body}", globals())
        return
    for depth in range(DEPTH):
        name = f"{letter}{depth}"
        body = f"{letter}{depth + 1}()" if depth < DEPTH - 1 else last
        exec(f"def {name}():\n return {body}", globals())
        if shape == "through-c":
            globals()[name] = functools.partial(globals()[name])


def alternate(first, second):
    print("ready", flush=True)
    while True:
        first()
        second()


define("a")
define("b")
alternate(globals()["a0"], globals()["b0"])
