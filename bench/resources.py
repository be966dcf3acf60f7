"""The cost of sampling a tree of 9 mostly idle processes ten times a second, beside the peers."""

from support.monitors import JOBS, MIB
from support.results import conclude, meets_target, print_heading, ratios
from support.samplers import AT_DEFAULTS, MONITORS, OURS, PRMON, PSS_LOOP, RSS_LOOP, Column, compare

ROUNDS = 3
EXTRA_COLUMNS: dict[str, Column] = {"Private MiB": lambda each: each.cost.private_bytes / MIB}


def main() -> bool:
    print_heading("Sampling 9 processes")
    rounds = compare([JOBS / "forked_workers.py"], list(MONITORS), ROUNDS, EXTRA_COLUMNS)

    def over_ours(peer: str) -> list[float]:
        theirs, ours = (
            [each.microseconds_a_sample for each in rounds[one]] for one in (peer, OURS)
        )
        return ratios(theirs, ours)

    percents = [100 * each.cost.cores for each in rounds[AT_DEFAULTS]]
    peaks = [each.peak_over_truth for each in rounds[OURS]]
    verdicts = [
        meets_target(
            "the RSS loop's CPU a sample over ours", over_ours(RSS_LOOP), at_least=18, aim=25
        ),
        meets_target("the PSS loop's over ours", over_ours(PSS_LOOP), at_least=150, aim=400),
        meets_target("prmon's over ours", over_ours(PRMON), at_least=150, aim=400),
        meets_target("our peak over true memory", peaks, at_least=0.95, at_most=1.05),
        meets_target("everything on, early in a run, % of a core", percents, at_most=0.6, aim=0.3),
    ]
    return all(verdicts)


if __name__ == "__main__":
    conclude(main())
