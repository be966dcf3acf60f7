"""Presses Tab in a real, interactive shell."""

import os
import pty
import select

from harness import PROGRAM

# Ctrl-T prints the line as it stands, between brackets that typing never produces, and clears it.
SHOW_LINE = {
    "bash": r"""bind -x '"\C-t": printf "\173%s\175" "$READLINE_LINE"; READLINE_LINE='""",
    "zsh": r"""show() { printf '\173%s\175' $BUFFER; BUFFER=; }; zle -N show; bindkey '^T' show""",
    "fish": r"""bind \ct 'printf "\173%s\175" (commandline); commandline ""'""",
}
START = {
    "bash": ["bash", "--norc"],
    "zsh": ["zsh", "-f"],
    "fish": ["fish", "--no-config"],
}


class Shell:
    def __init__(self, rv, name, setup):
        self.terminal, inner = pty.openpty()
        self.seen = b""
        env = {"PATH": f"{PROGRAM.parent}:/usr/bin:/bin", "HOME": str(rv.folder), "TERM": "dumb"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        rv.spawn("sh", "-c", 'exec "$@" <"$(tty)"', "sh", *START[name], env=env, **streams)
        os.close(inner)
        # Keys that come before the line editor has the terminal would not reach it as keys.
        ask = "function fish_prompt; echo ready\\76; end" if name == "fish" else "PS1=ready$'\\76'"
        self.type(f"{setup}; {SHOW_LINE[name]}; {ask}\n")
        self.read_until(b"ready>")
        self.type("\x14")
        self.read_until(b"{}")

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def read_until(self, mark):
        while mark not in self.seen:
            assert select.select([self.terminal], [], [], 60)[0], self.seen
            self.seen += os.read(self.terminal, 65536)
        before, _, self.seen = self.seen.partition(mark)
        return before.decode()

    def after_tab(self, line):
        self.type(f"{line}\t\x14")
        self.read_until(b"{")
        return self.read_until(b"}").rstrip()

    def close(self):
        os.close(self.terminal)
