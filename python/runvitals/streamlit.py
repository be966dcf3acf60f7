"""A panel that shows a Streamlit script its own GPU memory and call tree."""

from __future__ import annotations

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from traceback import walk_stack
from typing import Any

import streamlit as st

from . import _native
from ._samples import Sample, by_gpu, label
from ._warnings import warn
from ._watch import Watch, watch

__all__ = ["panel"]

_STACK_RATE = 500
_GIB = 2**30
_COLOURS = {"overhead": "#f0a132", "occupied": "#2f7ed8", "free": "#c5ccd6"}


class _SharedFolder:
    """One run folder for all current viewers: under Yama only one recorder can read the stacks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @contextlib.contextmanager
    def use(self) -> Iterator[str]:
        with self._lock:
            folder = self._folder = self._folder or tempfile.TemporaryDirectory(prefix="runvitals-")
            self._users += 1
        try:
            yield folder.name
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._folder = None
                    with contextlib.suppress(OSError):
                        folder.cleanup()


_shared_folder = _SharedFolder()


class panel:
    """Watches a block of a Streamlit script, and then draws what it found.

    Each GPU's memory goes in the sidebar, and the block's call tree at the end of the page.

    Args:
        enabled: If false, it does nothing.
        session_state: Also show the session state, to whoever views the page.
        gpus: As for `runvitals.watch()`. Default: all that the server can see.
    """

    def __init__(self, enabled: bool = True, *, session_state: bool = False, gpus: Any = "all"):
        self._enabled = enabled
        self._session_state = session_state
        self._gpus = gpus
        # One panel may be cached, and so be entered by several viewers.
        self._blocks = threading.local()

    def __enter__(self) -> None:
        block = _Block(sys._getframe(1), self._gpus) if self._enabled else None
        vars(self._blocks).setdefault("open", []).append(block)

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        block = self._blocks.open.pop()
        if block is None:
            return
        with block.resources:
            block.run.stop()
            # After st.stop() or st.rerun(), Streamlit takes no more elements.
            if block.run.path and (error is None or isinstance(error, Exception)):
                _draw_gpus(block.run.latest())
                block.draw_calls()
                if self._session_state:
                    st.expander("Session state").write(st.session_state.to_dict())


class _Block:
    def __init__(self, frame: Any, gpus: Any) -> None:
        codes = [caller.f_code for caller, _ in walk_stack(frame)]
        self._callers = "\n".join(
            f"{code.co_firstlineno}\t{code.co_name}\t{code.co_filename}" for code in reversed(codes)
        ).encode(errors="replace")
        self.run: Watch = watch(enabled=False)
        with contextlib.ExitStack() as resources:
            try:
                folder = resources.enter_context(_shared_folder.use())
            except OSError as error:
                warn(f"the panel is left out, for lack of a temporary folder: {error}")
            else:
                self.run = watch(folder, gpus=gpus, stack_rate=_STACK_RATE, max_size="64MiB")
                self.run.start()
            self.resources = resources.pop_all()

    def draw_calls(self) -> None:
        summary = self.run.summary()
        tree = b""
        # It fails where the thread has no samples, and the notices then say why.
        with contextlib.suppress(OSError):
            if summary._handle is not None:
                own_folder = os.fsencode(os.path.dirname(__file__))
                tree = _native.call_tree(summary._handle, self._callers, own_folder)
        with st.expander("Call tree"):
            if tree:
                st.html(tree.decode(errors="replace"))
                return
            st.text("No stack sample fell in this block.")
            for notice in summary.get("recorder", {}).get("notices", []):
                st.text(notice)


def _memory_parts(figures: Sample) -> dict[str, float]:
    used, overhead = figures.get("memory_used_bytes"), figures.get("context_bytes")
    parts = {
        "overhead": overhead,
        "occupied": None if used is None else max(used - (overhead or 0), 0),
        "free": figures.get("memory_free_bytes"),
    }
    return {part: size for part, size in parts.items() if size is not None}


def _draw_gpus(sample: Sample) -> None:
    rows = [
        {"GPU": f"GPU{label(gpu)}", "part": part, "GiB": round(size / _GIB, 2), "order": order}
        for gpu, figures in by_gpu(sample).items()
        for order, (part, size) in enumerate(_memory_parts(figures).items())
    ]
    with st.sidebar.expander("GPU memory", expanded=bool(rows)):
        if not rows:
            st.text("No GPU's memory can be read.")
            return
        colour = {
            "field": "part",
            "type": "nominal",
            "scale": {"domain": list(_COLOURS), "range": list(_COLOURS.values())},
            "legend": {"orient": "bottom", "title": None, "columns": 2},
        }
        encoding = {
            "y": {"field": "GPU", "type": "nominal", "title": None, "sort": None},
            "x": {"field": "GiB", "type": "quantitative", "stack": "zero"},
            "color": colour,
            "order": {"field": "order", "type": "quantitative"},
            "tooltip": [{"field": "GPU"}, {"field": "part"}, {"field": "GiB"}],
        }
        height = 170 + 26 * len({row["GPU"] for row in rows})
        st.vega_lite_chart(rows, {"mark": "bar", "encoding": encoding, "height": height})
