"""Whether the stacks are true: whole, in the right shares and in the right states."""

import json
import os
import platform
import re
import sys

import pytest
from harness import JOBS, PROGRAM
from stacks import (
    VERSIONS,
    State,
    interpreter,
    read_stacks,
    samples,
    seconds,
    wait_for_stacks,
    within,
)

CPUS = sorted(os.sched_getaffinity(0))
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
ONE_OF_EACH_KIND = ["3.10", "3.13"]  # Frames are on the heap until 3.10, and in chunks after it.


def record(rv, *command, rate=1000, job_cpu=CPUS[-1]):
    """By default the job has another CPU than runvitals, and so runs on while it is read."""
    options = ["--stack-rate", rate] if rate else []
    # On a busy machine both would lose time, and the shares would rest on fewer samples.
    priority = ["nice", "-n", "-15"] if os.geteuid() == 0 else []
    recorder = [*priority, "taskset", "-c", CPUS[0], PROGRAM, "record", "-q", "-o", "run", *options]
    done = rv.spawn(*recorder, "--", "taskset", "-c", job_cpu, *command).finish()
    assert done.returncode == 0, done.stderr
    return done.stdout, read_stacks(rv.folder / "run")


def is_torn(stack, shape):
    inner = stack.functions[stack.functions.index(shape) + 1 :]
    depths = [0] * 40 if shape == "recursive" else range(40)
    chains = ([*(f"{letter}{depth}" for depth in depths), "spin"] for letter in "ab")
    return not any(chain[: len(inner)] == inner for chain in chains)


@pytest.mark.alone
@pytest.mark.parametrize("version", VERSIONS)
def test_alternating_call_chains_are_not_torn(rv, version):
    fleeting = ["plain", "through_c", "recursive"]
    # Python 3.9's and 3.10's frames are trusted only after some sightings, so this part is longer.
    shapes = [*fleeting, *["lasting"] * 3]
    _, stacks = record(rv, interpreter(version), JOBS / "call_chains.py", 0.25, *shapes)

    taken = [(each, shape) for shape in fleeting for each in within(shape, stacks)]
    total = samples(each for each, _ in taken)
    assert total > 300
    assert samples(each for each, shape in taken if is_torn(each, shape)) < 0.01 * total
    # Stacks that were all cut short could not be torn.
    assert samples(each for each, _ in taken if len(each.frames) > 20) > 0.1 * total

    lasting = within("lasting", stacks)
    whole = [each for each in lasting if not each.shortened and not is_torn(each, "lasting")]
    assert samples(whole) >= 0.9 * samples(lasting) > 0


def share_error(output, stacks):
    truth = json.loads(output)
    minor, major = (seconds(within(name, stacks)) for name in ("minor", "major"))
    return abs(minor / (minor + major) - truth["minor"] / (truth["minor"] + truth["major"]))


@pytest.mark.alone
@pytest.mark.parametrize("version", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("workload", ["uneven_depths", "coroutines", "reused_code"])
def test_shares_are_within_three_points(rv, workload, version):
    output, stacks = record(rv, interpreter(version), JOBS / "known_shares.py", workload, 1.2)
    assert share_error(output, stacks) < 0.03


@pytest.mark.alone
def test_sampling_does_not_lock_onto_a_job_of_the_same_period(rv):
    output, stacks = record(rv, sys.executable, JOBS / "known_shares.py", "periodic", 2.5)
    # Chance alone gives an error of about 0.01 here, and locking would give 0.3 or more.
    assert share_error(output, stacks) < 0.04


@pytest.mark.alone
@pytest.mark.skipif((6, 6) <= KERNEL < (6, 12), reason="this scheduler delays a waking sampler")
def test_short_bursts_are_seen_on_a_cpu_shared_with_the_job(rv):
    command = [sys.executable, JOBS / "known_shares.py", "bursts", 0.5]
    output, stacks = record(rv, *command, job_cpu=CPUS[0])
    assert share_error(output, stacks) < 0.05

    on_cpu = [each for each in stacks if each.state == State.RUNNING]
    assert seconds(within("minor", on_cpu)) > 3 * seconds(within("major", on_cpu))


@pytest.mark.alone
def test_hundreds_of_threads_keep_their_shares_at_the_default_rate(rv):
    command = [sys.executable, JOBS / "known_shares.py", "two_phases", 0, 200]
    job = rv.start("record", "-q", "-o", "run", "--", *command)
    # The phases last for so many samples, whatever rate this machine can afford.
    wait_for_stacks(rv.folder / "run", lambda now: samples(within("minor", now)) >= 10)
    job.say()
    wait_for_stacks(rv.folder / "run", lambda now: samples(within("major", now)) >= 30)
    output, stacks = job.finish().stdout, read_stacks(rv.folder / "run")
    worker = within("two_phases", stacks)
    # Each end of a phase may give one sample to the wrong side.
    assert share_error(output, stacks) < 0.07
    assert json.loads(output)["pauses"] < samples(worker) / 2
    assert rv.summary("run")["recorder"]["stack_samples"] >= samples(worker)

    sleepers = [each for each in within("sleep_for_ever", stacks) if len(each.frames) > 100]
    assert len({each.tid for each in sleepers}) == 200
    assert seconds(sleepers) / 200 > 0.9 * seconds(worker)


def mean_span(function, stacks):
    taken = within(function, stacks)
    return seconds(taken) / max(samples(taken), 1)


@pytest.mark.alone
def test_the_rate_falls_while_a_job_sleeps_and_comes_back_when_it_works(rv):
    command = [sys.executable, JOBS / "known_shares.py", "sleep_then_work", 0]
    job = rv.start("record", "-q", "-o", "run", "--", *command)
    wait_for_stacks(rv.folder / "run", lambda now: mean_span("minor", now) > 0.05)
    job.say()

    # The round that sees the thread wake may give it some of the sleep, which must be a small part.
    def has_worked_enough(now):
        work = within("major", now)
        return samples(work) >= 50 and seconds(work) >= seconds(within("minor", now)) / 2

    wait_for_stacks(rv.folder / "run", has_worked_enough)
    output, stacks = job.finish().stdout, read_stacks(rv.folder / "run")
    assert mean_span("major", stacks) < mean_span("minor", stacks)
    assert share_error(output, stacks) < 0.04


@pytest.mark.alone
def test_a_worker_that_is_read_less_often_than_its_trainer_keeps_its_shares(rv):
    # The sleeping threads make a round of all threads too costly to take every time.
    command = [sys.executable, JOBS / "known_shares.py", "in_loader_worker", 0, 50]
    job = rv.start("record", "-q", "-o", "run", "--", *command)

    # A thread gets a sample also in the rounds that skip it.
    def readings(function, now):
        return len({len(each.frames) for each in within(function, now)})

    wait_for_stacks(rv.folder / "run", lambda now: within("spin_until_told", now))
    job.say()
    wait_for_stacks(rv.folder / "run", lambda now: readings("minor", now) >= 10)
    job.say()
    wait_for_stacks(rv.folder / "run", lambda now: readings("major", now) >= 40)
    output, stacks = job.finish().stdout, read_stacks(rv.folder / "run")
    assert share_error(output, stacks) < 0.07


@pytest.mark.alone
def test_each_state_is_told_apart(rv):
    job = rv.start("record", "-q", "-o", "run", "--", sys.executable, JOBS / "thread_states.py")
    stacks = wait_for_stacks(
        rv.folder / "run", lambda now: samples(within("compete_for_one_cpu", now)) > 200
    )
    job.finish()

    def share(state, among):
        return seconds(each for each in among if each.state == state) / seconds(among)

    rivals = within("compete_for_one_cpu", stacks)
    assert share(State.WAITING_FOR_CPU, rivals) > 0.4
    assert share(State.RUNNING, rivals) > 0.05
    assert seconds(each for each in rivals if each.holds_gil) < 0.05 * seconds(rivals)
    assert share(State.WAITING_FOR_DISK, within("wait_uninterruptibly", stacks)) > 0.9
    main = [each for each in stacks if each.pid == each.tid == rivals[0].pid]
    assert share(State.SLEEPING, [each for each in main if each.functions == ["<module>"]]) > 0.9


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14"])
def test_the_recorder_survives_a_damaged_interpreter(rv, version):
    command = [interpreter(version), JOBS / "damaged_interpreter.py", 0.5]
    job = rv.start("record", "-q", "-o", "run", "--stack-rate", 1000, "--", *command)
    assert job.line() == "ready"
    wait_for_stacks(rv.folder / "run", lambda now: within("victim", now))
    job.say()
    stacks = wait_for_stacks(rv.folder / "run", lambda now: within("repaired", now))
    assert job.finish().returncode == 0
    assert any(each.shortened for each in stacks if each.thread == "victim")
    assert rv.summary("run")["state"] == "finished"


@pytest.mark.alone
def test_a_pytorch_job_shows_its_hot_functions_with_no_options(rv):
    rv.run("record", "-q", "-o", "run", "--", sys.executable, JOBS / "data_loader.py")
    stacks = read_stacks(rv.folder / "run")

    workers = within("_worker_loop", stacks)
    assert len({each.pid for each in workers}) == 2
    busy = [each for each in workers if each.state != State.SLEEPING]
    assert samples(busy) > 30
    assert seconds(within("augment", busy)) > 0.6 * seconds(busy)

    # A forked worker's stack starts with the trainer's frames.
    trainer = [each for each in within("train", stacks) if each not in workers]
    assert within("train_step", trainer)
    waiting = [each for each in trainer if any("__next__" in name for name in each.functions)]
    assert seconds(waiting) > seconds(within("train_step", trainer))
