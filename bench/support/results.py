"""Prints figures with their spread, as Markdown for docs/cost.md."""

from __future__ import annotations

import math
import os
import platform
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

import psutil

Contender = TypeVar("Contender")

# Not 1, so that bench/run can tell a miss from a benchmark that broke off.
MISSED_STATUS = 3


def in_turns(contenders: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    """Each contender once a round, in an order that rotates, so that drift falls on all alike."""
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr)
        first = number % len(contenders)
        yield from (*contenders[first:], *contenders[:first])


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    """One ratio a round: only figures taken close together are comparable."""
    return [above / below for above, below in zip(numerators, denominators)]


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def spread(values: Sequence[float]) -> str:
    """The median, then the lowest and the highest."""
    median, lowest, highest = map(figure, (statistics.median(values), min(values), max(values)))
    return median if lowest == highest else f"{median} ({lowest} to {highest})"


def print_heading(title: str) -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    print(f"\n## {title}\n")
    print(
        f"{next(models, platform.machine())}, {psutil.cpu_count()} CPUs, "
        f"Linux {platform.release()}, Python {platform.python_version()}, "
        f"{len(psutil.pids())} processes on the host.\n",
        flush=True,
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)


def meets_target(
    claim: str,
    values: Sequence[float],
    *,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    aim: float | None = None,
) -> bool:
    """Judges the median, and prints the verdict."""
    median = statistics.median(values)
    is_met = at_least <= median <= at_most
    verdict = "Met" if is_met else "MISSED"
    bounds = {"at least": at_least, "at most": at_most}
    target = " and ".join(
        f"{words} {bound:,.4g}" for words, bound in bounds.items() if math.isfinite(bound)
    )
    print(f"{verdict}: {claim}: {spread(values)}; the target is {target}.", flush=True)
    if aim is not None and (median <= aim if math.isfinite(at_most) else median >= aim):
        verdict += ", and the aim"
    # bench/run ends with a table of these.
    if rows := os.environ.get("BENCH_VERDICTS"):
        cells = claim[0].upper() + claim[1:], spread(values), target, f"{aim:g}" if aim else ""
        with open(rows, "a") as file:
            print("|", " | ".join([*cells, verdict]), "|", file=file)
    return is_met


def conclude(met_every_target: bool) -> NoReturn:
    sys.exit(0 if met_every_target else MISSED_STATUS)
