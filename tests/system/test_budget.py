"""On a job too large for its CPU budget, the recorder samples less often and says so."""

import json

import pytest
from harness import PROGRAM, python

FEWER_SAMPLES = "sampled this job less often"
FEWER_STACKS = "sampled Python stacks less than twice a second"

CROWD = """
    import contextlib, json, mmap, os, select, sys
    import runvitals
    options = json.loads(sys.argv[1])
    with contextlib.nullcontext() if options is None else runvitals.watch(**options):
        for _ in range(800):
            if os.fork() == 0:
                while not select.select([0], [], [], 0.3)[0]:
                    mmap.mmap(-1, 1, mmap.MAP_PRIVATE)[0] = 1  # So that it has to be read.
                os._exit(0)
        print("ready")
        os.read(0, 1)
"""


def start_crowd(rv, way, **options):
    if way == "watch":
        job = rv.spawn(*python(CROWD, json.dumps(options)))
    else:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        job = rv.spawn(PROGRAM, "record", "-q", *flags, *python(CROWD, "null"))
    assert job.line() == "ready"
    return job


def says(summary, words):
    return any(words in notice for notice in summary["recorder"]["notices"])


def ticks_a_second(summary):
    # A sample that is late for want of a CPU counts as missed, and one that is left out does not.
    recorder = summary["recorder"]
    return (recorder["samples"] + recorder["missed_samples"]) / summary["duration_seconds"]


@pytest.mark.parametrize("way", ["record", "watch"])
def test_hundreds_of_processes_are_sampled_less_often_with_notices(rv, way):
    job = start_crowd(rv, way)
    rv.wait_for_summary(lambda live: says(live, FEWER_SAMPLES) and says(live, FEWER_STACKS))
    rv.wait_for_summary(lambda live: ticks_a_second(live) < 8)
    assert job.finish().returncode == 0
    summary = rv.summary()
    assert ticks_a_second(summary) < 9


# A watch hands its options to the parser that `record` uses.
def test_rates_that_were_given_are_kept_whatever_they_cost(rv):
    job = start_crowd(rv, "watch", interval=0.1, stack_rate=5)
    rv.wait_for_summary(lambda live: live["recorder"]["cpu_seconds"] > 0.6)
    assert job.finish().returncode == 0
    summary = rv.summary()
    assert not says(summary, FEWER_SAMPLES) and not says(summary, FEWER_STACKS)
    assert ticks_a_second(summary) >= 9
