"""Every output of a recording, as text that is the same on every machine."""

import gzip
import hashlib
import json
import re
import shlex
import sys
from pathlib import Path

# RUN stands for the recording's name.
OF_A_RUNNING_JOB = ["summary RUN", "summary RUN --json", "stacks RUN", "top RUN", "report RUN -o -"]
FORMATS = ["csv", "aggregate-csv", "tensorboard", "folded", "speedscope", "pprof", "trace"]
OF_EVERY_RUN = [
    *OF_A_RUNNING_JOB,
    *(f"export RUN -f {name}" for name in FORMATS),
    "export RUN -f csv --per-process",
    "check RUN --fail-on warning --max metrics.memory_bytes.max=64MiB",
]


def with_options(options):
    return [f"{command} {options}" for command in OF_EVERY_RUN]


def compared(*operands):
    return [f"compare {' '.join(operands)}{form}" for form in ("", " --json")]


FURTHER = {
    "marks": [
        *with_options("--attempt 1"),
        *with_options("--since 1s --until 4s"),
        *compared("RUN@1", "RUN@2"),
        *compared("RUN@2", "RUN@1", "--since 1s"),
        "LC_ALL=C top RUN",
        "export RUN -f tensorboard --tensorboard-axis steps --log-every 300ms",
        "export RUN -f folded --phase load,evaluate",
        "export RUN -f speedscope --on-cpu --thread main",
        "export RUN -f trace --thread logger",
        "check RUN --max steps.seconds.p95=1s --min gpus.all.metrics.utilization_percent.mean=99%",
        "python RUN",
    ],
    "marks-on-two-tasks": [
        *compared("marks", "RUN"),
        "export RUN -f tensorboard --tensorboard-axis steps",
    ],
    "three-chunks": [*with_options("--since 30s --until 125s"), *compared("damaged", "RUN")],
    "damaged": with_options("--since 70s"),
    "leak": ["summary RUN --ignore memory-leak", "summary RUN --until 10s", "python RUN"],
    "gpu-idle": compared("gpu-busy", "RUN"),
    "loader-with-one-worker": [
        *compared("loader-keeps-up", "RUN"),
        "stacks RUN --until 4s --process workers",
        "export RUN -f folded --process trainer",
    ],
    "mpi-straggler": [*compared("mpi-even", "RUN"), *with_options("--since 3s --until 9s")],
    "rank-slow-then-hung": [
        "summary RUN --ignore hang",
        "stacks RUN --process rank1",
        "export RUN -f pprof --process rank1",
        "python RUN",
    ],
    "torchrun-restart": [*with_options("--attempt 1"), *compared("RUN@1", "RUN@2")],
}
WHILE_RUNNING = " # while it runs"
PYTHON_READER = Path(__file__).with_name("jobs") / "read_a_run.py"


def readable(command, output):
    """Decodes what is compressed, leaves out the report's page, and gives JSON a line a value."""
    if "pprof" in command:
        output = gzip.decompress(output)
    if "pprof" in command or "tensorboard" in command:
        return output.hex("\n", -32) + "\n"
    text = output.decode()
    if command.startswith("report"):
        data = re.search(r'<script id="data" type="application/json">(.*?)</script>', text)[1]
        return json.dumps(json.loads(data), indent=1, ensure_ascii=False) + "\n"
    return text


def output_of(replay, command):
    words = shlex.split(command.replace("RUN", replay.name), comments=True)
    variables = dict([words.pop(0).split("=")]) if "=" in words[0] else {}
    if words[0] == "python":
        done = replay.execute(sys.executable, PYTHON_READER, *words[1:])
    else:
        done = replay.execute(replay.program, *words, **variables)
    text = readable(command, done.stdout) if done.stdout else ""
    if done.returncode or done.stderr:
        text += f"[exit status {done.returncode}]\n{done.stderr.decode()}"
    return text.replace(f"{replay.folder}/", "")


def commands_for(replay):
    commands = OF_EVERY_RUN + FURTHER.get(replay.name, [])
    if "running" in replay.truth:
        commands += [command + WHILE_RUNNING for command in OF_A_RUNNING_JOB]
    return commands


def outputs_of(replay, commands):
    """Maps each command to its whole output."""
    baselines = {command.split()[1] for command in commands if command.startswith("compare")}
    for name in baselines:
        if not name.startswith("RUN"):
            replay.copy_in(name)
    return {
        command: output_of(replay.while_running() if WHILE_RUNNING in command else replay, command)
        for command in commands
    }


def as_text(outputs):
    """What expected.txt holds: the main outputs in full, and a digest of each of the others."""
    findings = json.loads(outputs["summary RUN --json"])["findings"]
    shown = [f"$ summary RUN\n{outputs['summary RUN']}"]
    shown += [f"$ {one}\n{text}" for one, text in outputs.items() if is_shown_too(one)]
    shown += [f"Finding, in JSON:\n{finding_as_text(finding)}" for finding in findings]
    digests = "".join(
        f"{hashlib.sha256(text.encode()).hexdigest()[:12]} {title}\n"
        for title, text in outputs.items()
    )
    return "\n".join([*shown, f"Digests:\n{digests}"])


def is_shown_too(command):
    return command.startswith("compare") and "--json" not in command


def finding_as_text(finding):
    fields = {key: value for key, value in finding.items() if key != "evidence"}
    fields |= {f"evidence.{key}": value for key, value in finding["evidence"].items()}
    return "".join(f"  {key}: {json.dumps(value)}\n" for key, value in fields.items())
