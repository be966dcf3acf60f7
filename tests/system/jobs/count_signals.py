"""Prints its pid, and then the name of each signal that it gets."""

import os
import signal

WATCHED = {
    signal.SIGINT,
    signal.SIGHUP,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGWINCH,
    signal.SIGRTMIN,
    signal.SIGRTMAX,
}
signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
print(os.getpid(), flush=True)
while True:
    print(signal.Signals(signal.sigwait(WATCHED)).name, flush=True)
