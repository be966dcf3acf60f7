"""Jobs that wait for data, a disk or a CPU. Record these on a quiet machine, one at a time."""

import os

from scenarios.scenario import planted, script

ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))
REREAD = "head -c 8000000 /dev/zero >data; while :; do cat data >/dev/null; done"


def trains(rv, cpus, workers, kind):
    job = rv.spawn(*script("starved_training.py", cpus, workers, kind))
    watcher = rv.start("attach", "-o", "run", job.line())
    rv.live(lambda live: True)
    job.say()
    rv.record_until(8)
    rv.note_running()
    job.finish()
    watcher.finish()


def trains_beside_a_gpu(rv, utilization):
    (gpu,) = rv.add_gpus(utilization=utilization)
    job = rv.spawn(*script("starved_training.py", 2, 1, "cpu"))
    pid = int(job.line())
    gpu.hold(pid, 1 << 30, utilization)
    watcher = rv.start("attach", "-o", "run", pid)
    rv.live(lambda live: True)
    job.say()
    rv.record_until(8)
    job.finish()
    watcher.finish()


def runs(rv, *command, seconds=8):
    job = rv.start_job(*command)
    rv.record_until(seconds)
    rv.note_running()
    return job


def runs_to_its_end(rv, *command):
    runs(rv, *command).finish()


def rereads_a_cached_file(rv):
    runs(rv, "sh", "-c", REREAD, seconds=4)


SCENARIOS = {
    "loader-without-workers": (trains, 2, 0, "cpu"),
    "loader-with-one-worker": (trains, 2, 1, "cpu"),
    "loader-short-of-cpus": (trains, 1, 2, "cpu"),
    "loader-on-slow-storage": (trains, 2, 1, "disk"),
    "loader-keeps-up": (trains, 2, 1, "light"),
    "loader-starves-a-gpu": (trains_beside_a_gpu, 20),
    "loader-beside-a-busy-gpu": (trains_beside_a_gpu, 98),
    "hands-out-tasks": (runs_to_its_end, *planted("hand_out_tasks")),
    "disk-reads": (runs_to_its_end, "--stack-rate=100", *planted("read_blocks")),
    "disk-reads-without-stacks": (runs_to_its_end, "--stack-rate=0", *planted("read_blocks")),
    "cached-reads": (rereads_a_cached_file,),
    "six-spinners-on-a-cpu": (runs_to_its_end, *ONE_CPU, *planted("spinners", 6)),
    "two-spinners-on-a-cpu": (runs_to_its_end, *ONE_CPU, *planted("spinners", 2)),
}
