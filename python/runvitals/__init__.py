"""A flight recorder for machine-learning jobs, used from inside the job.

Example:
    with runvitals.watch() as run:
        for batch in loader:
            with runvitals.phase("forward"):
                ...
            runvitals.step()
    print(run.summary())
"""

from . import _loader, _native  # noqa: F401
from ._aggregate_csv import read_aggregate_csv
from ._gpus import report_gpu_memory
from ._marks import phase, step
from ._report import Report
from ._runs import Runs, runs
from ._summary import Summary, load
from ._warnings import MonitoringWarning
from ._watch import Watch, snapshot, watch

__version__ = _native.version()

__all__ = [
    "MonitoringWarning",
    "Report",
    "Runs",
    "Summary",
    "Watch",
    "load",
    "phase",
    "read_aggregate_csv",
    "report_gpu_memory",
    "runs",
    "snapshot",
    "step",
    "watch",
]
