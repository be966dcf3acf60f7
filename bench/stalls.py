"""What each monitor costs a job whose memory never rests, and how long it blocks that job."""

import sys

from support.monitors import JOBS
from support.results import meets_target, print_heading
from support.samplers import OURS, Round, compare


def blocked_percent(each: Round) -> float:
    return each.watched.job_report["blocked_percent"]


def main() -> bool:
    print_heading("Sampling a restless job")
    ours = compare(JOBS / "restless_workers.py", 3, {"Job blocked, %": blocked_percent})[OURS]
    peaks = [each.peak_over_truth for each in ours]
    verdicts = [
        meets_target("the job's blocked time, %", list(map(blocked_percent, ours)), at_most=1),
        meets_target("our peak over true memory", peaks, at_least=0.95, at_most=1.05),
    ]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
