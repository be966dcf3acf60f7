"""Cgroup version 1 beside a version 2 tree without controllers, as older clusters run it."""

import pytest
from guest.runs import Run, booted, needs_guest
from harness import MIB

pytestmark = [needs_guest, pytest.mark.slow]

CGROUPS = "/sys/fs/cgroup"
TREES = ["memory", "cpu,cpuacct", "unified"]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("guest")) as machine:
        if "\nmemory" not in machine.run("cat /proc/cgroups"):
            pytest.skip("this distribution's kernel has no version 1 memory controller")
        machine.run(f"""
            mount -t tmpfs cgroups {CGROUPS}; cd {CGROUPS}; mkdir {" ".join(TREES)}
            mount -t cgroup -o memory none memory
            mount -t cgroup -o cpu,cpuacct none cpu,cpuacct
            mount -t cgroup2 none unified
        """)
        yield machine


def make_cgroups(run, *, memory="-1", quota="-1"):
    """Makes a cgroup in each tree, with the limits on its parent, and returns their folders."""
    folders = " ".join(f"{CGROUPS}/{tree}/{run.name}/task" for tree in TREES)
    run.guest.run(f"""
        mkdir -p {folders}
        echo {memory} >{CGROUPS}/memory/{run.name}/memory.limit_in_bytes
        echo {quota} >{CGROUPS}/cpu,cpuacct/{run.name}/cpu.cfs_quota_us
    """)
    return folders


def test_an_ancestors_limits_throttling_and_oom_kill(guest):
    run = Run(guest)
    job = "hold_memory 32M & spin; exhaust_memory"
    run.record(job, cgroups=make_cgroups(run, memory="64M", quota="50000"))
    run.wait_until(
        lambda live: (
            live["metrics"]["cpu_throttled_percent"]["max"] > 80
            and live["metrics"]["cgroup_memory_held_bytes"]["max"] > 32 * MIB
            and abs(live["metrics"]["cgroup_cpu_cores"]["final"] - 0.5) < 0.05
        )
    )
    assert run.finish().status == 128 + 9
    summary = run.summary()
    assert summary["limits"] == {"memory_bytes": 64 * MIB, "cpu_cores": 0.5}
    assert summary["metrics"]["cpu_pressure_percent"]["max"] > 10
    assert summary["totals"]["oom_kills"] == 1


def test_no_limit_is_not_eight_exabytes(guest):
    run = Run(guest)
    assert run.record("true", cgroups=make_cgroups(run)).finish().status == 0
    assert run.summary()["limits"] == {"memory_bytes": None, "cpu_cores": 1}


def test_a_container_that_sees_only_its_own_cgroup_finds_the_limit_above(guest):
    run = Run(guest)
    own, tree = f"{CGROUPS}/memory/{run.name}/task", f"{CGROUPS}/memory"
    container = f"""unshare --mount sh -ec 'mount --bind {own} {tree}; exec "$@"' -"""
    run.record("true", cgroups=make_cgroups(run, memory="100M"), before=container)
    assert run.finish().status == 0
    assert run.summary()["limits"]["memory_bytes"] == 100 * MIB
