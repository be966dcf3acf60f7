"""`attach` follows a running tree, and leaves it running."""

import signal
import sys

import pytest
from harness import JOBS, descendants, is_alive, python, wait_until

HAS_WORKED = """
    import time
    while time.process_time() < 0.5: pass
    print("worked"); input()
"""


def test_it_follows_the_tree_to_its_end(rv):
    job = rv.spawn(sys.executable, "-S", JOBS / "cpu_shapes.py", "workers")
    job.line()
    watcher = rv.start("attach", job.pid)
    rv.wait_for_summary(lambda live: True)
    job.say()
    done = watcher.finish()
    assert (done.returncode, done.stdout) == (0, "")
    assert "is missed" in done.stderr
    summary = rv.summary()
    assert summary["command"][-1] == "workers"
    assert (summary["state"], summary["exit"]["code"]) == ("finished", 0)
    assert len(summary["processes"]) == 3
    assert summary["totals"]["cpu_seconds"] == pytest.approx(1.2, rel=0.05)


def test_what_came_before_is_not_counted(rv):
    job = rv.spawn(*python(HAS_WORKED))
    job.line()
    rv.run("attach", "-q", "--duration", "300ms", job.pid)
    summary = rv.summary()
    assert summary["totals"]["cpu_seconds"] < 0.05
    assert summary["duration_seconds"] >= 0.3
    assert summary["exit"] == {"code": None, "signal": None}
    assert job.poll() is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interruption_ends_the_recording_and_not_the_job(rv, number):
    job = rv.spawn("cat")
    watcher = rv.start("attach", "-q", job.pid)
    rv.wait_for_summary(lambda live: True)
    helpers = descendants(watcher.pid)
    watcher.send_signal(number)
    assert watcher.finish().returncode == (-number if number == signal.SIGKILL else 0)
    wait_until(lambda: not any(map(is_alive, helpers)))
    assert rv.summary()["state"] == "finished"
    job.say("still here")
    assert job.line() == "still here"


def test_a_child_is_followed_after_the_root_has_gone(rv):
    job = rv.spawn("sh", "-c", "exec 3<&0; cat <&3 & wait")
    watcher = rv.start("attach", "-q", job.pid)
    rv.wait_for_summary(lambda live: len(live["processes"]) == 2)
    job.kill()
    live = rv.wait_for_summary(lambda live: live["processes"][0]["end_seconds"])
    assert (live["state"], live["processes"][1]["end_seconds"]) == ("running", None)
    job.finish()
    assert watcher.finish().returncode == 0


def test_a_process_that_is_not_there_is_named(rv):
    assert "there is no process 4194304" in rv.run("attach", 4194304, status=1).stderr
    assert "not a process id" in rv.run("attach", "python", status=2).stderr
