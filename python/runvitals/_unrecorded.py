"""The results when nothing was recorded. They are empty, yet can be read like real ones."""

from __future__ import annotations

from typing import Any


class NoFigures(dict[str, Any]):
    """Gives None for every key."""

    def __missing__(self, key: str) -> Any:
        return None


class _NoMetrics(NoFigures):
    def __missing__(self, key: str) -> Any:
        return NoFigures()


class _NoSteps(NoFigures):
    def __missing__(self, key: str) -> Any:
        return NoFigures() if key == "seconds" else None


class _NoRecorder(NoFigures):
    def __missing__(self, key: str) -> Any:
        return [] if key == "notices" else None


_PARTS: dict[str, type] = {
    **dict.fromkeys(("exit", "totals", "limits", "tags", "setup"), NoFigures),
    **dict.fromkeys(("command", "attempts", "hosts", "ranks", "gpus", "processes"), list),
    **dict.fromkeys(("phases", "time_budget", "hot_functions", "memory_at_peak"), list),
    **dict.fromkeys(("findings", "events"), list),
    "metrics": _NoMetrics,
    "steps": _NoSteps,
    "recorder": _NoRecorder,
}


class NoSummary(NoFigures):
    """Gives an empty list where a summary has a list, and None at the end of any other path."""

    def __missing__(self, key: str) -> Any:
        return _PARTS[key]() if key in _PARTS else None
