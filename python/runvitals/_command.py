"""The `runvitals` command of the pure-Python wheel. The wheel for Linux has the real program."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from . import __version__, _no_native

# The options of `runvitals record` that take no value. A test compares them with its help.
_FLAGS = ("-q", "--quiet", "--no-arguments", "--no-error-text", "--hooks", "--allocations")


def _takes_value(option: str, following: str) -> bool:
    if option == "--otlp":
        return "://" in following or following.rpartition(":")[2].isdigit()
    has_value = "=" in option if option.startswith("--") else len(option.lstrip("-q")) > 1
    return not has_value and option not in _FLAGS


def _command_in(words: list[str]) -> list[str]:
    while words and words[0].startswith("-"):
        option, *words = words
        if option == "--":
            break
        if words and _takes_value(option, words[0]):
            words = words[1:]
    return words


def _run(command: list[str]) -> int:
    # The job's own calls must not repeat the warning.
    environment = {**os.environ, "RUNVITALS_DISABLE": "1"}
    try:
        if os.name == "posix":
            # Python ignores these, and the job would inherit that.
            for name in ("SIGPIPE", "SIGXFSZ"):
                signal.signal(getattr(signal, name), signal.SIG_DFL)
            os.execvpe(command[0], command, environment)
        # Windows cannot replace a process. Ctrl-C is left to the job.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command, env=environment)
    except OSError as error:
        print(f"runvitals: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def main() -> int:
    words = sys.argv[1:]
    if words == ["--version"]:
        print(f"runvitals {__version__}")
        return 0
    if words[:1] == ["record"] and (command := _command_in(words[1:])):
        if warning := _no_native.take_warning():
            print(f"runvitals: {warning}", file=sys.stderr, flush=True)
        return _run(command)
    print(
        "runvitals: this needs the program for Linux, which is not in the pure-Python wheel. "
        "Here only `runvitals record COMMAND` works, and it runs the command unrecorded.",
        file=sys.stderr,
    )
    return 2
