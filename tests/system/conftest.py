import pytest
from gpu_job import GpuMachine
from harness import Workspace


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
