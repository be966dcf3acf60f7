"""Stands in for `_native` where that cannot be loaded. It does nothing, and says so once."""

from __future__ import annotations

import os
import sys

from ._warnings import warn

reason: str | None = None  # None once it has been given.


def explain(error: ImportError) -> str:
    if sys.platform != "linux":
        return "it records only on Linux"
    if isinstance(error, ModuleNotFoundError):
        return (
            "this installation has no native module. "
            "Install the wheel for Linux, or install from source"
        )
    return f"its native module cannot be loaded ({error}). Install runvitals again"


def _is_spawned_worker() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and bool(
        process.parent_process() or getattr(process.current_process(), "_inheriting", False)
    )


def take_warning() -> str | None:
    """The warning, unless it has been given or is not wanted."""
    global reason
    text, reason = reason, None
    if text is None:
        return None
    disable = os.environ.get("RUNVITALS_DISABLE", "").strip().lower()
    # Each worker would repeat it. On Linux it is a fault, which only a worker may get to see.
    is_repeat = sys.platform != "linux" and _is_spawned_worker()
    if is_repeat or disable not in ("", "0", "false", "no", "off"):
        return None
    return f"nothing is recorded, because {text}. RUNVITALS_DISABLE=1 hides this warning."


def _do_nothing(*_: object) -> None:
    if text := take_warning():
        warn(text)


check = list_runs = load = report_gpu_memory = snapshot = step = _do_nothing
watch_sample = watch_summary = _do_nothing


class Phase:
    __slots__ = ("name", "sync")

    def __init__(self, name: str, sync: bool = False) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a phase needs a name, as in phase("forward"), not {name!r}')
        self.name, self.sync = name, bool(sync)

    def __enter__(self) -> None:
        _do_nothing()

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        pass


def version() -> str:
    from importlib import metadata

    try:
        return metadata.version("runvitals")
    except metadata.PackageNotFoundError:
        return "0+unknown"


def set_hooks(*_: object) -> None:
    pass
