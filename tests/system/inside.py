"""Runs Python that uses the package, and brings back what it found."""

import json
import textwrap

from harness import JOBS, PROGRAM, python

PRELUDE = f"""
import json, os, signal, sys, threading, time, warnings
import runvitals
sys.path[:0] = [{str(JOBS)!r}, {str(JOBS.parent)!r}]
MIB, GIB = 2**20, 2**30

def tell(*values):
    print(json.dumps(values, default=dict), flush=True)

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
"""


def job(code):
    return python(PRELUDE + textwrap.dedent(code))


def hear(process):
    return json.loads(process.line())


def ask(rv, code, *, wrapped=False, warns=False, **options):
    """What the job passed to tell(). Unless it `warns`, it must say nothing else."""
    wrapper = [PROGRAM, "record", "-q", "-o", "outer"] if wrapped else []
    process = rv.spawn(*wrapper, *job(code), **options)
    told = hear(process)
    done = process.finish()
    assert done.returncode == 0, done.stderr
    assert bool(done.stderr) == warns, done.stderr
    told += [done.stderr] if warns else []
    return told[0] if len(told) == 1 else told


def phases(summary):
    return {phase["name"]: phase for phase in summary["phases"]}
