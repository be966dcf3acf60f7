import signal

import pytest
from gpu_job import GpuMachine
from harness import Workspace


def pytest_configure():
    # nohup and a script's `&` ignore these. Jobs inherit an ignored signal, but not a handler.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def rv(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.close()


@pytest.fixture
def machine(rv):
    gpu_machine = GpuMachine(rv)
    yield gpu_machine
    gpu_machine.close()
