from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native, _options
from ._summary import import_pandas

if TYPE_CHECKING:
    import pandas


class Runs(list[dict[str, Any]]):
    """The runs in a folder: a list of dictionaries, with the keys of `runvitals list --json`."""

    def to_pandas(self) -> pandas.DataFrame:
        """One row a run. Nested keys become columns such as `tags.lr` and `exit.code`.

        The column `findings` has only the ids, worst first. As in `runvitals list`, the `state` of
        a job that failed is "failed".
        """
        pandas = import_pandas()
        rows = [{**run, "findings": [one["id"] for one in run["findings"]]} for run in self]
        table = pandas.json_normalize(rows)
        if rows:
            table["started_at"] = pandas.to_datetime(table["started_at"], utc=True)
            table.loc[table["failed"], "state"] = "failed"
        return table


def runs(
    folder: _options.Path | None = None,
    *,
    tags: Mapping[str, object] | None = None,
    state: str | None = None,
    sort: str | None = None,
) -> Runs:
    """Lists the runs in a folder, as `runvitals list` does.

    Args:
        folder: Default: $RUNVITALS_DIR, or runvitals-runs.
        tags: Keep only the runs that have all of these tags.
        state: Keep only the runs in this state, such as "finished" or "failed".
        sort: "started" (the default), "name", "duration", "memory", "gpu" or "step". The smallest
            comes first.

    Raises:
        OSError: The folder cannot be read. A damaged run in it is no error.
    """
    name = os.fsencode(_options.path("folder", folder) or "")
    options = _options.labels(None, tags) + _options.encode(state=state, sort=sort)
    return Runs(json.loads(_native.list_runs(name, *options) or b"[]"))
