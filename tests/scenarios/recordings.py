"""Runs that are there for the shape of the recording: marks, attempts, chunks and damage."""

from scenarios.many_ranks import start_task
from scenarios.scenario import planted, script


def trains_twice(rv):
    rv.add_gpus()
    for load_seconds in (0.005, 0.05):
        job = rv.start_job(*script("marked_training.py", load_seconds, 90))
        job.finish()


def trains_on_two_tasks(rv):
    rv.add_gpus(2)
    tasks = [
        start_task(
            rv, rank, "node0", 2, *script("marked_training.py", 0.01 + 0.02 * rank, 90),
            before=("env", f"LOCAL_RANK={rank}"),
        )
        for rank in range(2)
    ]  # fmt: skip
    rv.record_until(3)
    rv.note_running()
    for task in tasks:
        task.finish()


def runs_for_three_chunks(rv):
    rv.add_gpus()
    job = rv.start_job(*planted("checkpoints", 0.8), options=("--interval=1s", "--stack-rate=4"))
    rv.record_until(130)
    job.finish()


def is_damaged(rv):
    """Loses part of the second chunk, and the ending."""
    runs_for_three_chunks(rv)
    (file,) = rv.recording.glob("*.vitals")
    content = bytearray(file.read_bytes())
    middle = len(content) * 6 // 10
    content[middle : middle + 100] = b"\xff" * 100
    file.write_bytes(content[:-10])


SCENARIOS = {
    "marks": (trains_twice,),
    "marks-on-two-tasks": (trains_on_two_tasks,),
    "three-chunks": (runs_for_three_chunks,),
    "damaged": (is_damaged,),
}
