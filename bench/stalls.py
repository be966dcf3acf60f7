"""What each monitor costs a job whose memory never rests, and how long it blocks that job."""

from support.monitors import JOBS
from support.results import conclude, meets_target, print_heading
from support.samplers import OURS, PSS_LOOP, RSS_LOOP, Round, compare


def blocked_percent(each: Round) -> float:
    return each.job_report["blocked_percent"]


def main() -> bool:
    print_heading("Sampling a restless job")
    columns = {"Job blocked, %": blocked_percent}
    ours = compare([JOBS / "restless_workers.py"], [OURS, RSS_LOOP, PSS_LOOP], 3, columns)[OURS]
    peaks = [each.peak_over_truth for each in ours]
    verdicts = [
        meets_target(
            "a restless job's blocked time, %", list(map(blocked_percent, ours)), at_most=1
        ),
        meets_target("our peak over its true memory", peaks, at_least=0.95, at_most=1.05),
    ]
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
