"""Finds the job's W&B and MLflow runs. It never imports either library, or starts a run."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import Any

from . import _native


def _names_in(module: str) -> dict[str, Any]:
    # Asking a module for an attribute may make it import more.
    return getattr(sys.modules.get(module), "__dict__", {})


def _wandb_run(_: bool) -> object:
    run = _names_in("wandb").get("run")
    # In the child of a fork, any use of the parent's run would connect to it.
    if run is None or vars(run).get("_attach_pid", os.getpid()) != os.getpid():
        return None
    return None if getattr(run, "disabled", False) is True else run.id


def _mlflow_run(is_known: bool) -> object:
    names = _names_in("mlflow.tracking.fluent") or _names_in("mlflow")
    run = names["active_run"]() if "active_run" in names else None
    # The active run belongs to a thread. Another thread's counts only for lack of any other.
    if run is None and not is_known and "_get_latest_active_run" in names:
        run = names["_get_latest_active_run"]()
    return None if run is None else run.info.run_id


class TrackerRuns:
    """Tells one watch of each run id that it has not had."""

    def __init__(self, handle: _native.WatchHandle) -> None:
        self._handle = handle
        self._known: dict[str, str] = {}

    def look(self) -> None:
        for key, find in (("wandb_run_id", _wandb_run), ("mlflow_run_id", _mlflow_run)):
            # The library may be half imported, or may have changed.
            with contextlib.suppress(Exception):
                found = find(key in self._known)
                if isinstance(found, str) and found != self._known.get(key):
                    self._known[key] = found
                    _native.watch_note_setup(self._handle, f"{key}={found}".encode())
