"""A real Jupyter kernel, whose cells are named by the numbers that the user sees."""

import contextlib
import json
import sys

from findings import the
from harness import PROGRAM
from jupyter_client import BlockingKernelClient, write_connection_file

WORK = """
def work():
    end = time.thread_time() + 0.3
    while time.thread_time() < end: pass
"""


@contextlib.contextmanager
def kernel(rv, *wrapper):
    """Gives a function that runs a cell, and returns its number and what it displayed."""
    file = str(rv.folder / "kernel.json")
    write_connection_file(file, ip=str(rv.folder / "k"), transport="ipc")
    command = *wrapper, sys.executable, "-m", "ipykernel_launcher", "-f", file
    process = rv.spawn(*command, env={"IPYTHONDIR": str(rv.folder)})
    client = BlockingKernelClient(connection_file=file)
    client.load_connection_file()
    client.start_channels(hb=False)
    client.wait_for_ready(timeout=60)

    def run(code):
        shown = {}
        keep = lambda message: shown.update(message["content"].get("data", {}))  # noqa: E731
        reply = client.execute_interactive(code, output_hook=keep, timeout=60)
        return reply["content"]["execution_count"], shown

    try:
        yield run
        client.shutdown()
        process.finish()
    finally:
        client.stop_channels()


def test_cells_are_named_by_their_execution_counts(rv):
    with kernel(rv, PROGRAM, "record", "-q", "-o", "outer", "--stack-rate", "100") as run:
        run("import runvitals, time")
        run("watch = runvitals.watch().start()")
        assert run(WORK)[0] == 3
        assert run("work()")[0] == 4
        # The same text has the same file name, and its code often has the same address.
        assert [run("work()")[0], run("work()")[0], run(WORK)[0], run("work()")[0]] == [5, 6, 7, 8]
        text = run("watch.stop(); watch.summary()")[1]["text/plain"]
        page = run("watch.report()")[1]["text/html"]
        run("with runvitals.watch('failing'):\n    work.missing")

    assert "<cell In[3]>:3" in text
    assert "<cell In[7]>:3" in text
    assert page.startswith("<iframe")
    profile = json.loads(rv.run("export", "--format", "speedscope", "outer").stdout)
    files = {frame.get("file", "") for frame in profile["shared"]["frames"]}
    assert {file.split("-")[2] for file in files if "ipython-input" in file} >= set("345678")
    assert "<cell In[11]>:2" in the(rv.summary("failing"), "failed")["message"]
