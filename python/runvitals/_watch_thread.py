from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Callable

from . import _native, _signals, _torch
from ._samples import Sample
from ._trackers import TrackerRuns
from ._warnings import warn

SampleHandler = Callable[[Sample], object]

# The seconds that the end of a watch waits for an on_sample handler that is stuck.
JOIN_TIMEOUT = 1.0


class WatchThread:
    """Delivers a running watch's samples and warnings, and starts reporting once CUDA is used."""

    def __init__(
        self, handle: _native.WatchHandle, on_sample: SampleHandler | None, is_own_job: bool
    ) -> None:
        self._handle = handle
        self._trackers = TrackerRuns(handle) if is_own_job else None
        self._on_sample = on_sample
        self._has_failed = False
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="runvitals", daemon=True)
        self.look_for_trackers()
        self.pass_on_warnings()
        # Without the thread, the samples are passed on at the end.
        with contextlib.suppress(RuntimeError), _signals.all_blocked():
            self._thread.start()

    def finish(self) -> None:
        self._finishing.set()
        if self._thread.ident is None:
            self._pass_on_samples()
        elif self._thread is not threading.current_thread():
            self._thread.join(JOIN_TIMEOUT)
        self._on_sample = None
        self.pass_on_warnings()

    def look_for_trackers(self) -> None:
        if self._trackers:
            self._trackers.look()

    def pass_on_warnings(self) -> None:
        while text := _native.watch_warning(self._handle):
            warn(text.decode(errors="replace"))

    def _run(self) -> None:
        while True:
            is_last = self._finishing.is_set()
            self._pass_on_samples()
            if is_last:
                return
            self.pass_on_warnings()
            self.look_for_trackers()
            _torch.keep_reporting()
            self._finishing.wait(0.02 if self._on_sample else 0.25)

    def _pass_on_samples(self) -> None:
        while (on_sample := self._on_sample) and (sample := _native.watch_next(self._handle)):
            try:
                on_sample(json.loads(sample))
            except Exception as error:
                if not self._has_failed:
                    warn(f"on_sample raised {error!r}. It is still called, but not reported again.")
                self._has_failed = True
