from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from . import _native, _torch
from ._decorate import around_each_call
from ._native import phase_begin, phase_end

Function = TypeVar("Function", bound=Callable[..., Any])

# The ids of the running watches that asked every mark to wait for the GPU.
syncing_watches: set[int] = set()


def step(number: int | None = None) -> None:
    """Ends one step of the job, in any of its processes. It does nothing while nobody records.

    Args:
        number: The job's own number for the step, for TensorBoard's axis after a resume.
    """
    if syncing_watches:
        _torch.synchronize()
    _native.step(number)


class phase:
    """Names a stretch of work, as a context manager or a decorator.

    Phases nest, work in any thread or process of the job, and do nothing while nobody records.

    Args:
        name: Stretches with the same name are summed. A job can use 256 names.
        sync: Wait for PyTorch's GPU work at both ends, so that its time falls inside.
    """

    __slots__ = ("_label", "_open", "name", "sync")

    def __init__(self, name: str, sync: bool = False) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a phase needs a name, as in phase("forward"), not {name!r}')
        self.name = name
        self.sync = sync
        self._label = name.encode("utf-8", "backslashreplace").replace(b"\0", b"\\0")
        self._open: list[int] = []

    def __enter__(self) -> None:
        if (self.sync or syncing_watches) and _native.is_recorded():
            _torch.synchronize()
        self._open.append(phase_begin(self._label))

    def __exit__(self, error_type: object, error: object, traceback: object) -> None:
        try:
            if (self.sync or syncing_watches) and error_type is None and _native.is_recorded():
                _torch.synchronize()
        finally:
            if self._open:
                phase_end(self._open.pop())

    def __call__(self, function: Function) -> Function:
        return around_each_call(function, lambda: phase(self.name, self.sync))
