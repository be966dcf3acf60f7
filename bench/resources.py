"""The cost of sampling a tree of 9 mostly idle processes ten times a second, beside psutil."""

import sys

from support.monitors import JOBS
from support.results import meets_target, print_heading, ratios
from support.samplers import OURS, RSS_LOOP, compare


def main() -> bool:
    print_heading("Sampling 9 processes")
    own_memory = {"Its own PSS, MiB": lambda each: each.watched.cost.pss_bytes / (1 << 20)}
    rounds = compare(JOBS / "forked_workers.py", 5, own_memory)
    costs = {name: [each.microseconds_a_sample for each in own] for name, own in rounds.items()}
    peaks = [each.peak_over_truth for each in rounds[OURS]]
    verdicts = [
        meets_target(
            "the RSS loop's CPU time over ours", ratios(costs[RSS_LOOP], costs[OURS]), at_least=10
        ),
        meets_target("our peak over true memory", peaks, at_least=0.95, at_most=1.05),
    ]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
