import pytest
from harness import Workspace


@pytest.fixture
def rv(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.close()
