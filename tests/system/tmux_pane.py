"""A real terminal whose screen can be read."""

import re
import subprocess

import pytest
from harness import PROGRAM, descendants, wait_until


class Pane:
    """A shell in a tmux server of the test's own."""

    def __init__(self, rv):
        self.rv = rv
        self.env = {**rv.env, "LC_ALL": "C.UTF-8", "PS1": "ready> ", "HISTFILE": "/dev/null"}
        self.env["PATH"] = f"{PROGRAM.parent}:{self.env['PATH']}"
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "bash", "--norc", "--noediting")
        self.wait_for("ready>")

    def tmux(self, *words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *map(str, words)]
        return subprocess.check_output(command, cwd=self.rv.folder, env=self.env, text=True)

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait_for(self, *patterns):
        """Returns the first screen that has them all."""
        screen = ""

        def has_all():
            nonlocal screen
            screen = self.tmux("capture-pane", "-p")
            return all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)

        try:
            wait_until(has_all, timeout=30)
        except AssertionError:
            pytest.fail(f"{patterns} never showed in:\n{screen}")
        return screen

    def top(self):
        shell = int(self.tmux("display", "-p", "#{pane_pid}"))
        (pid,) = descendants(shell)
        return pid

    def assert_restored(self):
        modes = "#{alternate_on} #{cursor_flag} #{wrap_flag}"
        wait_until(lambda: self.tmux("display", "-p", modes) == "0 1 1\n")
        self.wait_for(r"ready>\s*\Z")
        device = self.tmux("display", "-p", "#{pane_tty}").strip()
        settings = subprocess.check_output(["stty", "-a", "-F", device], text=True).split()
        assert {"echo", "icanon"} <= set(settings)
