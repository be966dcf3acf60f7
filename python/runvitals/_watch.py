from __future__ import annotations

import atexit
import contextlib
import json
import os
import pathlib
import sys
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from . import _gpus, _loader, _marks, _native, _options, _torch
from ._decorate import around_each_call
from ._options import Duration, Path
from ._report import Report
from ._samples import Sample
from ._summary import Summary
from ._tracebacks import format_error
from ._unrecorded import NoFigures
from ._warnings import warn
from ._watch_thread import SampleHandler, WatchThread

if TYPE_CHECKING:
    import pandas

Function = TypeVar("Function", bound=Callable[..., Any])

# Holding them here keeps a watch running after its caller has dropped the last reference.
_running: set[Watch] = set()
_all: weakref.WeakSet[Watch] = weakref.WeakSet()


class Watch:
    """Records one block of work. `watch()` makes one.

    Every method is safe at any time and on any thread. Before the start, when disabled and in the
    child of a fork, they give empty results.
    """

    def __init__(
        self, options: list[bytes] | None, sync: bool, handler: SampleHandler | None
    ) -> None:
        self._options = options
        self._sync = sync
        self._handler = handler
        self._handle: _native.WatchHandle | None = None
        self._thread: WatchThread | None = None
        self._lock = threading.RLock()
        self._depth = 0  # The number of open `with` blocks, over all threads.
        _all.add(self)

    def start(self) -> Watch:
        """Starts recording, and returns once there is a first reading.

        It does nothing while the watch runs, and after a stop it begins a new block.
        """
        with self._lock:
            if self._options is None or self in _running:
                return self
            if self._sync:
                _torch.synchronize()
            _torch.report_memory()
            self._handle = _native.watch_start(*self._options)
            _running.add(self)
            if self._sync:
                _marks.syncing_watches.add(id(self))
            pids = {one for one in self._options if one.startswith(b"pid=")}
            is_own_job = pids <= {b"pid=%d" % os.getpid()}
            self._thread = WatchThread(self._handle, self._handler, is_own_job)
        return self

    def stop(self) -> None:
        """Takes a last reading, and ends the recorder unless something else needs it."""
        self._stop(self._sync)

    def _stop(self, sync: bool, *, leaves_block: bool = False) -> None:
        with self._lock:
            self._depth = max(self._depth - 1, 0) if leaves_block else 0
            if self._depth or self not in _running or self._handle is None:
                return
            _running.discard(self)
            _marks.syncing_watches.discard(id(self))
            thread = self._thread
            try:
                if thread:
                    thread.look_for_trackers()
                if sync:
                    _torch.synchronize()
                _torch.report_memory()
            finally:
                _native.watch_stop(self._handle)
        if thread:
            thread.finish()

    def _note_error(self, error: object) -> None:
        if not isinstance(error, Exception) or self not in _running or self._handle is None:
            return
        # Nothing that goes wrong here may take the place of the job's own exception.
        with contextlib.suppress(Exception):
            text = format_error(error).replace("\0", "")
            _native.watch_note_error(self._handle, text.encode(errors="replace"))

    def __enter__(self) -> Watch:
        with self._lock:
            self.start()
            self._depth += 1
        return self

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        self._note_error(error)
        self._stop(self._sync and error_type is None, leaves_block=True)

    def __call__(self, function: Function) -> Function:
        """Watches each call. Calls that overlap share one block, and `summary()` gives the last."""
        return around_each_call(function, lambda: self)

    @property
    def path(self) -> pathlib.Path | None:
        """The run's directory, or None if nothing is recorded or kept."""
        name = None if self._handle is None else _native.watch_path(self._handle)
        return pathlib.Path(os.fsdecode(name)) if name else None

    def latest(self) -> Sample:
        """The newest sample, without waiting. A figure that could not be read is absent."""
        return _parse(None if self._handle is None else _native.watch_latest(self._handle))

    def sample(self) -> Sample:
        """Records a reading now, and returns it. It is empty once the recording has ended."""
        return _parse(self._read(_native.watch_sample))

    def summary(self) -> Summary:
        """What the block has used: so far, or in all once it has ended."""
        return Summary(lambda: self._read(_native.watch_summary))

    def to_pandas(self) -> pandas.DataFrame:
        """The block's samples, one row each."""
        return self.summary().to_pandas()

    def report(self, path: Path | None = None) -> Report:
        """Writes the block's HTML report, to `path` or the run's directory. A notebook shows it."""
        return self.summary().report(path)

    def _read(self, read: Callable[[_native.WatchHandle], Any]) -> Any:
        handle, thread = self._handle, self._thread
        if handle is None or thread is None:
            return None
        if self in _running:
            thread.look_for_trackers()
            _torch.report_memory()
        try:
            return read(handle)
        except OSError as error:
            warn(f"cannot read the recording: {error}")
            return None
        finally:
            thread.pass_on_warnings()

    def __repr__(self) -> str:
        if self._options is None:
            return "<runvitals.Watch, disabled>"
        state = "running" if self in _running else "stopped" if self._handle else "not started"
        return f"<runvitals.Watch, {state}{f', in {self.path}' if self.path else ''}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a disabled watch, so that an object which holds one can go to a worker."""
        return Watch, (None, False, None)


def _parse(sample: bytes | None) -> Sample:
    figures: Sample = json.loads(sample) if sample else NoFigures()
    return figures


def watch(
    output: Path | None = None,
    *,
    name: str | None = None,
    tags: Mapping[str, object] | None = None,
    keep: bool = True,
    interval: Duration | None = None,
    pid: int | None = None,
    gpus: Any = None,
    enabled: bool = True,
    sync: bool = False,
    on_sample: Callable[[Sample], object] | None = None,
    log_every: Duration | None = None,
    tensorboard: Path | None = None,
    tensorboard_axis: str | None = None,
    aggregate_csv: Path | None = None,
    stack_rate: float | None = None,
    duration: Duration | None = None,
    max_size: int | str | None = None,
    hang_after: Duration | None = None,
    status_file: Path | None = None,
    prometheus: int | str | None = None,
    prometheus_file: Path | None = None,
    otlp: bool | str | None = None,
) -> Watch:
    """Records a block: use it in `with`, as a decorator, or through `start()` and `stop()`.

    The recorder is a separate process, so it samples while the GIL is held and outlives a crash.
    Under `runvitals record`, the watch is a part of that run, unless `output` names another. Times
    are seconds, timedeltas or text such as "10ms".

    Args:
        output: The run's directory. Default: a new one under runvitals-runs.
        name: A name to find the run by.
        tags: Labels to list runs by, such as {"lr": 0.01}. The values are stored as text.
        keep: If false, no directory is left, and only `summary()` outlasts the block.
        interval: The time between samples. Default: 0.1, or more for a very large job.
        pid: The process to record, with its descendants. Default: this one.
        gpus: A number or "cuda:N" in the job's own numbering, "cuda" for the current device, "cpu"
            for none, "all", a torch.device, a UUID, or several. Default: those that the job uses.
            Where the job has no GPU, none is recorded.
        enabled: If false, the watch does nothing.
        sync: Wait for PyTorch's GPU work at both ends, and at every step and phase between.
        on_sample: Called with each sample, a flat dictionary of numbers, on a thread of its own.
        log_every: The least time between calls of `on_sample`, and the time between TensorBoard
            points. Default: every sample for the first, and a second for the other.
        tensorboard: A directory in which to write TensorBoard curves.
        tensorboard_axis: "time" (the default), or "steps" for the job's own.
        aggregate_csv: Where to keep each GPU's means and maxima. Default: in the run's directory.
        stack_rate: Python stack samples a second; 0 turns them off. Default: adaptive.
        duration: Stop recording after this long.
        max_size: Past this size, the oldest part keeps only its statistics. Default: "2GiB".
        hang_after: How long the job may make no progress before that is reported as a hang.
        status_file: A file in which to keep the job's state, for a watchdog to read.
        prometheus: A port, or "HOST:PORT", at which to serve /metrics. Default host: 127.0.0.1.
        prometheus_file: A file or directory in which to keep the metrics, for node_exporter.
        otlp: A URL to push metrics to, or True for the one that the OTEL_* variables give.

    Raises:
        TypeError, ValueError: An argument is wrong. Any other failure is a MonitoringWarning.
    """
    if callable(output):
        return watch()(output)  # Used as a decorator without parentheses.
    if not enabled:
        return Watch(None, False, None)
    if on_sample is not None and not callable(on_sample):
        raise TypeError(f"on_sample must be a function that takes a dictionary, not {on_sample!r}")
    options = _options.encode(
        output=_options.path("output", output),
        keep=None if keep else "false",
        interval=_options.quantity("interval", interval),
        pid=_options.quantity("pid", pid),
        gpus=_gpus.as_option(gpus),
        log_every=_options.quantity("log_every", log_every),
        tensorboard=_options.path("tensorboard", tensorboard),
        tensorboard_axis=tensorboard_axis,
        aggregate_csv=_options.path("aggregate_csv", aggregate_csv),
        stack_rate=_options.quantity("stack_rate", stack_rate),
        duration=_options.quantity("duration", duration),
        max_size=_options.quantity("max_size", max_size),
        hang_after=_options.quantity("hang_after", hang_after),
        status_file=_options.path("status_file", status_file),
        prometheus=_options.quantity("prometheus", prometheus),
        prometheus_file=_options.path("prometheus_file", prometheus_file),
        otlp=_options.switch_or_text("otlp", otlp),
    )
    options += _options.labels(name, tags)
    _native.check(*options)
    return Watch(options if _loader.is_native else None, sync, on_sample)


def snapshot(*, pid: int | None = None, gpus: Any = None) -> Sample:
    """Takes one reading, with no run. It lasts about 0.1 s, over which rates are measured.

    Args:
        pid: The process to read, with its descendants. Default: this one.
        gpus: As for `watch()`. Default: all that the job can see.

    Returns:
        A flat dictionary of numbers, as `Watch.latest()` gives. After a failure, which is a
        MonitoringWarning, it is empty.
    """
    options = _options.encode(pid=_options.quantity("pid", pid), gpus=_gpus.as_option(gpus))
    _torch.report_memory()
    try:
        return _parse(_native.snapshot(*options))
    except OSError as error:
        warn(f"cannot take a snapshot: {error}")
        return NoFigures()


@atexit.register
def _stop_all() -> None:
    # A prompt or a test runner leaves its last error there too, but goes on after it.
    error = getattr(sys, "last_value", None)
    traceback = getattr(error, "__traceback__", None)
    is_fatal = traceback and traceback.tb_frame.f_back is None and not hasattr(sys, "ps1")
    for running in list(_running):
        if is_fatal:
            running._note_error(error)
        running._stop(sync=False)


def _reset_after_fork() -> None:
    for inherited in _all:
        inherited._lock = threading.RLock()
        inherited._depth = 0
    _running.clear()
    _marks.syncing_watches.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
