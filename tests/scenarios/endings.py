"""Jobs that end in each way, leave processes behind, or ask for too much."""

import os
import signal

from findings import ids
from harness import MIB

from scenarios.scenario import IN_A_SHELL, planted, python


def signalled(rv, number, wrapper=()):
    job = rv.start_job(*wrapper, *planted("wait_to_die"))
    rv.truth["pid"] = int(job.line())
    rv.await_stack("wait_to_die")
    os.kill(rv.truth["pid"], number)
    job.finish()


def rank_dies(rv, number):
    job = rv.start_job(*planted("ranks"))
    for _ in range(3):
        job.line()
    live = rv.live(lambda live: [one["rank"] for one in live["processes"]] == [None, 0, 1, 2])
    os.kill(live["processes"][2]["pid"], number)
    rv.live(lambda live: live["processes"][2]["end_seconds"])
    job.finish()


def fails_beside_harmless_deaths(rv):
    job = rv.start_job(*IN_A_SHELL, *planted("fail_beside_harmless_deaths"))
    rv.record_until(1)
    job.say()
    rv.await_stack("check_batch")
    rv.record_for(5)
    job.finish()
    rv.note_line("line", "bad batch")


def catches_a_request_to_stop(rv, code):
    job = rv.start_job(*planted("stop_on_request", code))
    job.line()
    job.terminate()
    job.finish()


def catches_signals(rv, signals, code):
    saves = python(f"""
        import signal, sys
        caught = [signal.SIGUSR1, signal.SIGTERM]
        signal.pthread_sigmask(signal.SIG_BLOCK, caught)
        print("ready")
        for _ in range({len(signals)}):
            signal.sigwait(caught); print("saved")
        sys.stdin.read(); sys.exit({code})
    """)
    job = rv.start_job(*saves)
    job.line()
    for number in signals:
        job.send_signal(number)
        job.line()
    job.finish()


def fails_in_a_script(rv, script):
    job = rv.start_job("bash", "-c", script, "-", *planted("fail_when_told"))
    rv.truth["pid"] = int(job.line())
    rv.await_stack("check_batch")
    job.finish()


def kills_a_child(rv):
    job = rv.start_job(*planted("kill_a_child_on_purpose"))
    rv.live(lambda live: len(live["processes"]) == 2)
    job.finish()


def outlives_a_crash(rv):
    job = rv.start_job(*planted("outlive_a_child"))
    rv.truth["pid"] = int(job.line())
    rv.await_stack("wait_to_die")
    os.kill(rv.truth["pid"], signal.SIGSEGV)
    rv.record_for(2)
    job.finish()


def loses_its_recorder(rv):
    job = rv.start_job("cat")
    rv.record_until(1)
    os.kill(job.helper("rv-recorder"), signal.SIGKILL)
    rv.live(lambda live: live["state"] == "interrupted")


def starts_helpers(rv, leaves_one):
    # The lock starts multiprocessing's resource tracker, which ends just after its parent.
    job = python(f"""
        import multiprocessing
        from subprocess import DEVNULL, Popen
        lock = multiprocessing.get_context("spawn").Lock()
        if {leaves_one}:
            print(Popen(["sleep", "600"], stdout=DEVNULL, stderr=DEVNULL).pid)
    """)
    printed = rv.run("record", "-o", "run", *job).stdout
    rv.truth["survivors"] = list(map(int, printed.split()))


def loader_worker_hangs(rv):
    loads = python("""
        import os, signal, time, torch
        class Data(torch.utils.data.Dataset):
            def __len__(self): return 1000
            def __getitem__(self, index):
                if index == 40:
                    print(os.getpid())
                    signal.pause()
                return index
        for _ in torch.utils.data.DataLoader(Data(), num_workers=2):
            time.sleep(0.03)
    """)
    job = rv.start_job(*loads, options=("--hang-after=3s", "--stack-rate=5"))
    rv.truth["pid"] = int(job.line())
    rv.live(lambda live: "hang" in ids(live))
    rv.record_for(3)
    rv.note_running()
    job.terminate()
    rv.live(lambda live: live["state"] == "finished")


def requests_memory(rv, mebibytes, code):
    holds = python(f"""
        import mmap, sys
        own = b"x" * (100 << 20)
        with open("data", "w+b") as data:
            data.write(own)
            mapped = mmap.mmap(data.fileno(), 0)
        mapped.find(b"y")
        print(len(own) + len(mapped)); sys.stdin.read(); sys.exit({code})
    """)
    job = rv.start_job(*holds, env={"SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": str(mebibytes)})
    rv.truth["held_bytes"] = int(job.line())
    rv.record_until(1.5)
    rv.live(lambda live: live["metrics"]["mapped_file_bytes"]["max"] > 100 * MIB)
    rv.note_running()
    job.finish()


SCENARIOS = {
    "sigkill": (signalled, signal.SIGKILL),
    "sigkill-in-a-shell": (signalled, signal.SIGKILL, IN_A_SHELL),
    "sigsegv": (signalled, signal.SIGSEGV),
    "sigsegv-in-a-shell": (signalled, signal.SIGSEGV, IN_A_SHELL),
    "sigterm": (signalled, signal.SIGTERM),
    "sigterm-in-a-shell": (signalled, signal.SIGTERM, IN_A_SHELL),
    "sigint": (signalled, signal.SIGINT),
    "sigint-in-a-shell": (signalled, signal.SIGINT, IN_A_SHELL),
    "rank-killed": (rank_dies, signal.SIGKILL),
    "rank-failed": (rank_dies, signal.SIGUSR1),
    "failure-beside-harmless-deaths": (fails_beside_harmless_deaths,),
    "caught-sigterm-exit-0": (catches_a_request_to_stop, 0),
    "caught-sigterm-exit-1": (catches_a_request_to_stop, 1),
    "caught-sigusr1-exit-0": (catches_signals, [signal.SIGUSR1], 0),
    "caught-sigusr1-exit-1": (catches_signals, [signal.SIGUSR1], 1),
    "caught-sigusr1-and-sigterm": (catches_signals, [signal.SIGUSR1, signal.SIGTERM], 1),
    "failure-beside-a-helper": (
        fails_in_a_script,
        'sleep 100 & trap "kill $!; wait $!" EXIT; "$@"; exit $?',
    ),
    "failure-after-a-tolerated-one": (
        fails_in_a_script,
        'sh -c "sleep 0.3; exit 1"; "$@"; exit $?',
    ),
    "failure-before-a-clean-up": (fails_in_a_script, '"$@"; status=$?; sleep 1.6; exit $status'),
    "failure-in-a-pipe": (fails_in_a_script, '"$@" | cat'),
    "child-killed-on-purpose": (kills_a_child,),
    "child-crashes": (outlives_a_crash,),
    "recorder-killed": (loses_its_recorder,),
    "survivor": (starts_helpers, True),
    "helper-follows-its-parent": (starts_helpers, False),
    "loader-worker-hangs": (loader_worker_hangs,),
    "request-oversized": (requests_memory, 4096, 0),
    "request-snug": (requests_memory, 256, 0),
    "request-of-a-failed-job": (requests_memory, 4096, 1),
}
