"""Usage: call_chains.py CPU_SECONDS SHAPE...

For each shape in turn, alternates two call chains, a0..a39 and b0..b39. A stack that mixes them
cannot exist. The chains are called by a function named after the shape:

  plain      functions that return at once
  through_c  the same, each called through a C function
  recursive  one function a chain, a0 or b0, that calls itself
  lasting    as plain, but the innermost call spins for 100 µs
"""

import functools
import sys
import time

DEPTH = 40

ALTERNATE = """
def {shape}(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(100):
            a0()
            b0()
"""


def spin():
    end = time.perf_counter() + 100e-6
    while time.perf_counter() < end:
        pass


def define_chain(scope, letter, shape):
    if shape == "recursive":
        exec(f"def {letter}0(left={DEPTH - 1}):\n return left and {letter}0(left - 1)", scope)
        return
    innermost = "spin()" if shape == "lasting" else "None"
    for depth in range(DEPTH):
        name = f"{letter}{depth}"
        body = f"{letter}{depth + 1}()" if depth < DEPTH - 1 else innermost
        exec(f"def {name}():\n return {body}", scope)
        if shape == "through_c":
            scope[name] = functools.partial(scope[name])


def define(shape):
    scope = {"time": time, "spin": spin}
    define_chain(scope, "a", shape)
    define_chain(scope, "b", shape)
    exec(ALTERNATE.format(shape=shape), scope)
    return scope[shape]


for alternate in list(map(functools.cache(define), sys.argv[2:])):
    alternate(float(sys.argv[1]))
