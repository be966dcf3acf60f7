from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from . import _native, _torch
from ._decorate import around_each_call

Function = TypeVar("Function", bound=Callable[..., Any])

# The ids of the running watches that asked every mark to wait for the GPU.
syncing_watches: set[int] = set()

_native.set_hooks(_torch.keep_reporting, _torch.synchronize, syncing_watches)


def step(number: int | None = None) -> None:
    """Ends one step of the job, in any of its processes. It does nothing while nobody records.

    Args:
        number: The job's own number for the step, for TensorBoard's axis after a resume.
    """
    _native.step(number)


class phase(_native.Phase):
    """Names a stretch of work, as a context manager or a decorator.

    Phases nest, work in any thread or process of the job, and do nothing while nobody records.

    Args:
        name: Stretches with the same name are summed. A job can use 256 names.
        sync: Wait for PyTorch's GPU work at both ends, so that its time falls inside.
    """

    __slots__ = ()

    def __call__(self, function: Function) -> Function:
        return around_each_call(function, lambda: phase(self.name, self.sync))

    def __reduce__(self) -> tuple[Any, ...]:
        return phase, (self.name, self.sync)
