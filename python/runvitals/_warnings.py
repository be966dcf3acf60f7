from __future__ import annotations

import contextlib
import sys
import warnings


class MonitoringWarning(RuntimeWarning):
    """Something kept runvitals from measuring. The job itself is not affected."""


def warn(text: str) -> None:
    """Warns at the user's line, and does not raise even where warnings are errors."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    try:
        warnings.warn(f"runvitals: {text}", MonitoringWarning, stacklevel=level)
    except MonitoringWarning as warning:
        with contextlib.suppress(OSError, ValueError):
            print(warning, file=sys.stderr)
