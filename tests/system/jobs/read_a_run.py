"""Usage: read_a_run.py RUN. Prints what each of the Python package's readers makes of a run."""

import json
import re
import subprocess
import sys
from pathlib import Path

import runvitals

run = sys.argv[1]
for summary in (runvitals.load(run), runvitals.load(run, attempt=1, since=1, until="4s")):
    print(summary)
    print(json.dumps(summary.to_dict(), indent=1))
    # This is the table that to_pandas() parses. Its own text would change with pandas' version.
    print(summary._render("csv").decode())
    print(re.search(r'type="application/json">(.*?)</script>', summary.report("page").html)[1])

program = Path(runvitals.__file__).parents[2] / "bin/runvitals"
subprocess.check_output([program, "export", run, "--format", "aggregate-csv", "-o", "table.csv"])
print(runvitals.read_aggregate_csv("table.csv"))
