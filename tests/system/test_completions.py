"""Tab completes what the commands accept."""

import contextlib
import re
import shutil
import subprocess
import sys

import pytest
from harness import BUILD
from shells import Shell

# What is typed, and what Tab adds to it.
LINES = [
    ("runvitals summ", "ary"),
    ("runvitals help exp", "ort"),
    ("runvitals record --forw", "ard-signals"),
    ("runvitals record -q --forward-signals n", "ever"),
    ("runvitals export -f spee", "dscope"),
    ("runvitals export --format=spee", "dscope"),
    ("runvitals check --ignore hang,surv", "ivors"),
    ("runvitals completions z", "sh"),
    ("runvitals summary nigh", "tly"),
    ("runvitals summary two", r"\ words"),
    (r"runvitals summary two\ w", "ords"),
    ("runvitals summary at:n", "oon"),
    ("runvitals summary nightly nigh", ""),
    ("runvitals compare nightly --since 1s nigh", "tly"),
    ("runvitals summary runvitals-r", "uns/"),
    ("runvitals summary --since tra", ""),
    ("runvitals report -o trai", "n.py"),
    ("runvitals report --output=trai", "n.py"),
    ("runvitals record --tensorboard trai", ""),
    ("runvitals record -qo nigh", ""),
    ("runvitals record --interval=1s --otlp sha256s", "um"),
    ("runvitals record --otlp localhost:4318 -- sha256s", "um"),
    ("runvitals record -i 1s cat trai", "n.py"),
]
JOBS_OWN_OPTIONS = ("runvitals record --interval=1s runvitals summary --js", "on")

SETUPS = {
    "bash alone": ("bash", 'eval "$(runvitals completions bash)"'),
    "bash": ("bash", "XDG_DATA_DIRS=~/share; . /usr/share/bash-completion/bash_completion"),
    "zsh": ("zsh", "fpath+=~/share/zsh/site-functions; autoload compinit; compinit -uD"),
    "fish": ("fish", "set fish_complete_path ~/share/fish/vendor_completions.d"),
}


def commands(rv):
    return re.findall(r"^  (\w+) ", rv.run("--help").stdout, re.MULTILINE)


def offers(rv, *words):
    lines = rv.run("complete", *words).stdout.splitlines()
    return dict(line.split("\t") for line in lines[1:])


@pytest.mark.parametrize("setup", SETUPS)
def test_tab_completes_in_the_shell(rv, setup):
    install = ("--install", BUILD, "--prefix", rv.folder, "--component", "completions")
    subprocess.run([sys.executable, "-m", "cmake", *install], check=True, capture_output=True)
    runs = rv.folder / "runvitals-runs"
    rv.run("record", "-q", "-o", runs / "nightly", "true")
    for name in ("two words", "at:noon"):
        shutil.copytree(runs / "nightly", runs / name)
    (runs / "night-but-no-run").mkdir()
    (rv.folder / "train.py").touch()

    lines = LINES if setup == "bash alone" else [*LINES, JOBS_OWN_OPTIONS]
    with contextlib.closing(Shell(rv, *SETUPS[setup])) as shell:
        completed = {typed: shell.after_tab(typed) for typed, _ in lines}
    assert completed == {typed: typed + added for typed, added in lines}


def test_what_is_offered_is_what_the_help_lists(rv):
    assert list(offers(rv, "")) == commands(rv)
    for command in commands(rv):
        listed = re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", rv.run(command, "-h").stdout, re.M)
        assert list(offers(rv, command, "--")) == [*listed, "--help"]
    assert list(rv.folder.iterdir()) == []


def test_a_process_is_offered_with_its_name(rv):
    job = rv.spawn("cat")
    job.say("started")
    job.line()
    assert offers(rv, "attach", "")[str(job.pid)] == "cat"
    assert offers(rv, "stacks", "--pid", "")[str(job.pid)] == "cat"


def test_an_unknown_shell_is_refused(rv):
    assert "not one of bash, zsh, fish" in rv.run("completions", "csh", status=2).stderr
    assert rv.run("completions", "/bin/zsh").stdout.startswith("#compdef runvitals")
