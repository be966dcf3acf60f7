"""Jobs that meet a real limit. They share one boot of the guest, and each takes a guest's `Run`."""

from findings import ids
from guest.runs import RUNVITALS, Run

CGROUPS = "/sys/fs/cgroup"
SET_UP = f"""
    hostname node0
    mount -t cgroup2 cgroup2 {CGROUPS}
    echo +cpu +io +memory >{CGROUPS}/cgroup.subtree_control
"""
SMALL_SHM = "unshare --mount sh -ec 'mount -t tmpfs -o size=8M shm /dev/shm; exec \"$@\"' -"
GROWS = """python3 -IS -c '
import time
def grow(kept):
    while True:
        kept.append(b"x" * (1 << 20))
        time.sleep(0.05)
grow([])'"""


def cgroup(run, *settings):
    folder = f"{CGROUPS}/{run.name}"
    pairs = (setting.split("=") for setting in settings)
    writes = "".join(f"; echo '{value}' >{folder}/{name}" for name, value in pairs)
    run.guest.run(f"mkdir {folder}{writes}")
    return folder


def spins(run, quota):
    run.record("spin", cgroups=cgroup(run, "memory.max=200M", f"cpu.max={quota} 100000"))
    run.wait_until(lambda live: live["duration_seconds"] > 10)
    run.finish()


def fills_the_file_cache(run):
    job = """
        dd if=/dev/zero of=/run/disk/data bs=1M count=96 status=none
        hold_memory 40M
        rm /run/disk/data
    """
    run.record(job, cgroups=cgroup(run, "memory.max=96M"))
    run.wait_until(lambda live: live["metrics"]["cgroup_memory_held_bytes"]["final"] > 40 << 20)
    run.finish()


def exhausts_memory(run):
    run.record("exhaust_memory", cgroups=cgroup(run, "memory.max=64M")).finish()


def one_of_two_tasks_exhausts_memory(run):
    record = f"WORLD_SIZE=2 {RUNVITALS} record -q -o {run.recording}"
    job = f"""
        RANK=0 {record} bash -c 'read -r _ <>gate; exit 1' &
        RANK=1 {record} dd if=/dev/zero of=/dev/null bs=300M count=1 || true
        wait
    """
    run.start(job, cgroups=cgroup(run, "memory.max=64M"))
    run.wait_until(lambda live: "oom-kill" in ids(live) and len(live["ranks"]) == 2)
    run.finish()


def outlives_an_oom_kill(run):
    run.start(f"hold; {GROWS} || hold", cgroups=cgroup(run, "memory.max=40M")).attach()
    run.wait_until(lambda live: live["processes"])
    run.guest.run(f"echo >{run.folder}/gate")
    run.wait_until(lambda live: "oom-kill" in ids(live))
    run.finish()
    run.wait_until(lambda live: live["state"] == "finished")


def is_killed_beside_a_neighbours_oom_kill(run):
    run.record("hold", cgroups=cgroup(run, "memory.max=200M"))
    run.wait_until(lambda live: live["processes"])
    with Run(run.guest) as neighbour:
        neighbour.start("exhaust_memory", cgroups=cgroup(neighbour, "memory.max=16M"))
    run.wait_until(lambda live: live["totals"]["host_oom_kills"] == 1)
    run.guest.run(f"kill -KILL $(<{run.folder}/job-pid)")
    run.wait()


def is_killed_with_its_recorder(run):
    # Writes to the shared folder would not survive the kill.
    shared, run.recording = run.recording, f"/run/disk/{run.name}"
    run.record(f"exec {GROWS}", cgroups=cgroup(run, "memory.max=64M", "memory.oom.group=1")).wait()
    run.guest.run(f"cp -r {run.recording} {shared}")


def maps_shared_memory(run, mebibytes):
    job = f"""exec python3 -IS -c '
import mmap
batch = open("/dev/shm/batch", "w+b")
batch.truncate({mebibytes} << 20)
pages = mmap.mmap(batch.fileno(), 0)
for _ in range({mebibytes}):
    pages.write(bytes(1 << 20))'"""
    run.record(job, before=SMALL_SHM).wait()


def fills_shared_memory_and_lives(run):
    run.record("hold; cat /dev/zero >/dev/shm/batch || hold", before=SMALL_SHM)
    run.wait_until(lambda live: live["duration_seconds"] > 1.5)
    run.guest.run(f"echo >{run.folder}/gate")
    run.wait_until(lambda live: live["metrics"]["dev_shm_used_bytes"]["final"] == 8 << 20)
    run.finish()


SCENARIOS = {
    "cpu-quota-too-small": (spins, 30_000),
    "cpu-quota-just-enough": (spins, 100_000),
    "file-cache-at-the-limit": (fills_the_file_cache,),
    "oom-kill": (exhausts_memory,),
    "oom-kill-of-one-task": (one_of_two_tasks_exhausts_memory,),
    "oom-kill-outlived": (outlives_an_oom_kill,),
    "oom-kill-of-a-neighbour": (is_killed_beside_a_neighbours_oom_kill,),
    "oom-kill-of-the-cgroup": (is_killed_with_its_recorder,),
    "shm-overfilled": (maps_shared_memory, 12),
    "shm-with-room": (maps_shared_memory, 6),
    "shm-filled": (fills_shared_memory_and_lives,),
}
