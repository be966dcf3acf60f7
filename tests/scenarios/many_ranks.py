"""Jobs with several ranks: under torchrun or Open MPI, or with the variables that Slurm sets."""

import os
import shlex
import signal

from findings import ids
from harness import GIB, PROGRAM, with_clock
from ranks import LOOPBACK, MPIRUN, TASK_CODE, Training, on_loopback, slurm_variables
from slurm import free_ports

from scenarios.scenario import planted, python, script

TORCHRUN = ["python3", "-m", "torch.distributed.run"]
# At the usual rate, the stacks of importing PyTorch would be most of a recording.
FEW_STACKS = "--stack-rate=5"
RECORD = [PROGRAM, "record", "-o", "run"]
TASK = python(TASK_CODE)


def start_task(rv, rank, host, ranks, *command, before=()):
    return rv.spawn(*before, *RECORD, *command, env=slurm_variables(rank, host, ranks) | LOOPBACK)


def await_ranks(rv, count):
    return rv.live(lambda live: len(live["ranks"]) == count)


def rank_dies_under_two_agents(rv):
    meeting = ["--nnodes=2", *on_loopback(*free_ports(1))]
    agents = [
        [
            *("env", f"RUNVITALS_HOST=node{node}", *RECORD, FEW_STACKS, *TORCHRUN, *meeting),
            *(f"--node-rank={node}", f"--nproc-per-node={2 - node}"),
        ]
        for node in (0, 1)
    ]
    job = Training(rv, *agents, jobs=rv.folder)
    rv.record_for(8)
    rv.note_running()
    job.order("die")
    for agent in job.processes:
        agent.finish()


def rank_is_slow_and_then_hangs(rv):
    def task(rank):
        variables = slurm_variables(rank, f"node{rank // 2}", 3).items()
        options = ["--hang-after=3s", "--stack-rate=10"]
        return ["env", *(f"{name}={value}" for name, value in variables), *RECORD, *options]

    job = Training(rv, *([*task(rank), "python3"] for rank in range(3)), jobs=rv.folder)
    job.order("slow")
    rv.record_for(12)
    job.order("hang")
    rv.record_for(9)
    rv.note_running()
    for process in job.processes:
        process.terminate()
    for process in job.processes:
        process.finish()
    rv.note_line("slow_line", "The slow line", "ranked_training.py")
    rv.note_line("hung_line", "The hung line", "ranked_training.py")


def rank_runs_out_of_data(rv):
    trains = python("""
        import os, time, torch, torch.distributed as dist
        rank = int(os.environ["SLURM_PROCID"])
        dist.init_process_group("gloo", f"file://{os.getcwd()}/meeting", rank=rank, world_size=2)
        def train(batches):
            for _ in range(batches):
                time.sleep(0.05)
                dist.all_reduce(torch.ones(8))
        train(40 if rank == 1 else 41)
        time.sleep(1)
    """)
    for task in [start_task(rv, rank, f"node{rank}", 2, FEW_STACKS, *trains) for rank in (0, 1)]:
        task.finish()


def hangs_behind_heartbeats(rv):
    rank = python("""
        import os, time
        def wait_for_peer():
            time.sleep(1000)
        def read_lock():
            time.sleep(1000)
        print()
        read_lock() if os.environ["RANK"] == "2" else wait_for_peer()
    """)
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    launch = [*TORCHRUN, *meeting, "--nproc-per-node=3", "--no-python", *rank]
    rv.start_job(*launch, options=("--hang-after=2s", FEW_STACKS)).line()
    rv.record_for(12)
    rv.note_running()


def is_restarted(rv):
    rank = python("""
        import os, sys, time
        is_first_try = os.environ["TORCHELASTIC_RESTART_COUNT"] == "0"
        time.sleep(1000 if is_first_try and os.environ["RANK"] == "0" else 1)
        sys.exit(3 if is_first_try else 0)
    """)
    options = ["--nproc-per-node=2", "--max-restarts=1", "--monitor-interval=0.5", "--no-python"]
    rv.start_job(FEW_STACKS, *TORCHRUN, *options, *on_loopback(*free_ports(1)), *rank).finish()


def solves(rv, shape, has_recorder_for_each_rank=False):
    launcher, solver = [*MPIRUN, "-n", 3], script("mpi_solver.py", shape)
    if has_recorder_for_each_rank:
        job = rv.spawn(*launcher, *RECORD, *solver)
    else:
        job = rv.start_job(*launcher, *solver)
    await_ranks(rv, 3)
    rv.record_for(10)
    rv.note_running()
    (rv.folder / "stop").touch()
    job.finish()


def hangs_in_a_second_launch(rv):
    rank = python("import sys, time; time.sleep(float(sys.argv[1]))")
    launches = [
        shlex.join([*MPIRUN, "-n", str(count), *rank, seconds])
        for count, seconds in [(3, "1"), (2, "1000")]
    ]
    rv.start_job("sh", "-c", "; ".join(launches), options=("--hang-after=2s",))
    rv.live(lambda live: "hang" in ids(live))
    rv.record_for(3)
    rv.note_running()


def hangs_in_a_barrier(rv):
    rank = python("""
        import time
        from mpi4py import MPI
        def synchronize():
            MPI.COMM_WORLD.barrier()
        for _ in range(20):
            time.sleep(0.05)
            synchronize()
        if MPI.COMM_WORLD.rank == 1:
            time.sleep(1000)
        synchronize()
    """)
    rv.start_job(*MPIRUN, "-n", 3, *rank, options=("--hang-after=2s", FEW_STACKS))
    rv.live(lambda live: "hang" in ids(live))
    rv.record_for(3)
    rv.note_running()


def loses_a_node(rv):
    tasks = [start_task(rv, rank, f"node{rank}", 3, *TASK) for rank in range(3)]
    pids = [int(task.line()) for task in tasks]
    await_ranks(rv, 3)
    lost = tasks.pop(1)
    for pid in (lost.helper("rv-recorder"), lost.pid, pids[1]):
        os.kill(pid, signal.SIGKILL)
    rv.record_for(4)
    for task in tasks:
        task.say("sys.exit(1)")
        task.finish()


def has_a_wrong_clock(rv, skew):
    fake = with_clock(skew)
    tasks = [
        start_task(rv, rank, f"node{rank}", 3, *TASK, before=fake if rank == 1 else ())
        for rank in range(3)
    ]
    pids = [int(task.line()) for task in tasks]
    await_ranks(rv, 3)
    rv.note_running()
    os.kill(pids[1], signal.SIGKILL)
    tasks.pop(1).finish()
    for task in tasks:
        task.say("sys.exit(1)")
        task.finish()


def tasks_share_gpus(rv):
    gpus = rv.add_gpus(3)
    gpus[0].set(utilization=90)
    gpus[1].set(utilization=80)
    rv.env["CUDA_VISIBLE_DEVICES"] = "0,1,2"
    tasks = [start_task(rv, rank, "node0", 2, *TASK) for rank in range(2)]
    first, second = (int(task.line()) for task in tasks)
    gpus[0].hold(first, 8 * GIB, 90)
    gpus[1].hold(second, 8 * GIB, 80)
    gpus[0].hold(second, GIB // 2)
    rv.record_for(5)
    for task in tasks:
        task.finish()


def starts_a_rank_as_lightning_does(rv, code):
    first = python(f"""
        import os, subprocess, sys
        environment = {{**os.environ, "LOCAL_RANK": "1", "NODE_RANK": "0"}}
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.Popen(["sleep", "600"], env=environment, **quiet)
        sys.stdin.read()
        sys.exit({code})
    """)
    job = rv.start_job(*first)
    await_ranks(rv, 2)
    job.finish()


def every_task_leaks(rv):
    leaks = ["--interval=500ms", FEW_STACKS, *planted("leak")]
    tasks = [start_task(rv, rank, f"node{rank // 3}", 5, *leaks) for rank in range(5)]
    rv.record_until(30)
    rv.note_running()
    for task in tasks:
        task.finish()


SCENARIOS = {
    "torchrun-rank-killed": (rank_dies_under_two_agents,),
    "torchrun-hang": (hangs_behind_heartbeats,),
    "torchrun-restart": (is_restarted,),
    "rank-slow-then-hung": (rank_is_slow_and_then_hangs,),
    "rank-leaves-early": (rank_runs_out_of_data,),
    "mpi-straggler": (solves, 2, True),
    "mpi-even": (solves, -1),
    "mpi-coordinator": (solves, "tasks"),
    "mpi-second-launch-hangs": (hangs_in_a_second_launch,),
    "mpi-hang": (hangs_in_a_barrier,),
    "node-lost": (loses_a_node,),
    "clock-an-hour-ahead": (has_a_wrong_clock, "+1h"),
    "clock-an-hour-behind": (has_a_wrong_clock, "-1h"),
    "clock-seconds-ahead": (has_a_wrong_clock, "+8"),
    "tasks-share-gpus": (tasks_share_gpus,),
    "lightning-succeeds": (starts_a_rank_as_lightning_does, 0),
    "lightning-fails": (starts_a_rank_as_lightning_does, 1),
    "every-task-leaks": (every_task_leaks,),
}
