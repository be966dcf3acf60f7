"""Reads PyTorch's CUDA state. It never imports torch, starts CUDA or resets a peak."""

from __future__ import annotations

import _thread
import os
import sys
import time
from typing import Any

from . import _native, _signals
from ._warnings import warn

REPORT_PERIOD = 0.1


class _State:
    def __init__(self) -> None:
        self.reporter = _thread.allocate_lock()
        self.reported: set[int] = set()
        self.failures: set[str] = set()


_state = _State()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_state.__init__)  # type: ignore[misc]


def _running_cuda() -> Any:
    """torch.cuda if the job has initialised it, else None."""
    cuda = getattr(sys.modules.get("torch"), "__dict__", {}).get("cuda")
    # Another thread may be halfway through importing it.
    is_initialized = getattr(cuda, "is_initialized", None)
    return cuda if is_initialized and is_initialized() else None


def _warn_once(task: str, error: Exception) -> None:
    if task not in _state.failures:
        _state.failures.add(task)
        warn(f"cannot {task}: {error!r}")


def current_device() -> int:
    cuda = _running_cuda()
    return int(cuda.current_device()) if cuda else 0


def prefer_uuid(name: str) -> str:
    """The UUID behind "cuda:N" where PyTorch knows it, because CUDA's order can be a guess."""
    cuda, index = _running_cuda(), name.removeprefix("cuda:")
    if cuda and index.isdecimal() and int(index) < cuda.device_count():
        return str(getattr(cuda.get_device_properties(int(index)), "uuid", name))
    return name


def _used_devices(cuda: Any) -> dict[int, Any]:
    """The allocator's statistics for each device on which it has ever held or wanted memory."""
    found = {}
    for index in range(cuda.device_count()):
        stats = cuda.memory_stats_as_nested_dict(index)
        if stats and (
            index in _state.reported
            or stats["reserved_bytes"]["all"]["current"]
            or stats["allocated_bytes"]["all"].get("peak")
            or stats.get("num_ooms")
        ):
            _state.reported.add(index)
            found[index] = stats
    return found


def report_memory() -> None:
    task = "read PyTorch's allocator"
    try:
        cuda = None if task in _state.failures else _running_cuda()
        for index, stats in (_used_devices(cuda) if cuda else {}).items():
            allocated = stats["allocated_bytes"]["all"]
            _native.report_gpu_memory(
                prefer_uuid(f"cuda:{index}").encode(),
                allocated["current"],
                stats["reserved_bytes"]["all"]["current"],
                allocated.get("peak", -1),
                stats.get("num_ooms", -1),
            )
    except Exception as error:
        _warn_once(task, error)


def synchronize() -> None:
    """Waits for the devices that the job has used. Waiting for another would create a context.

    A failed kernel raises here, as it would at the job's next CUDA call.
    """
    cuda = _running_cuda()
    if cuda and not cuda.is_current_stream_capturing():
        report_memory()
        for index in sorted(_state.reported):
            cuda.synchronize(index)


def _report_while_recorded() -> None:
    try:
        while _native.is_recorded():
            report_memory()
            time.sleep(REPORT_PERIOD)
    finally:
        _state.reporter.release()


def keep_reporting() -> None:
    """Starts the thread that reports memory, once CUDA is in use.

    It uses `_thread`, because `threading` would wait for the new thread to run.
    """
    if _running_cuda() and _state.reporter.acquire(blocking=False):
        try:
            with _signals.all_blocked():
                _thread.start_new_thread(_report_while_recorded, ())
        except RuntimeError as error:
            _warn_once("start a thread for PyTorch's allocator", error)
