"""Names GPUs as the job does, and reports its allocators' figures."""

from __future__ import annotations

import numbers
import uuid
from collections.abc import Iterable
from typing import Any

from . import _native, _torch


def _names(devices: Any) -> list[str]:
    if isinstance(devices, numbers.Integral) and not isinstance(devices, bool):
        return [str(devices)]
    if isinstance(devices, uuid.UUID) or type(devices).__name__ == "_CUuuid":
        return [str(devices)]
    if isinstance(devices, str):
        words = devices.replace(",", " ").split()
        return [f"cuda:{_torch.current_device()}" if word == "cuda" else word for word in words]
    if hasattr(devices, "type") and hasattr(devices, "index"):
        return _names(str(devices))
    if isinstance(devices, Iterable) and not isinstance(devices, bytes):
        return [name for device in devices for name in _names(device)]
    raise TypeError(
        f"{devices!r} does not name a GPU; give a number, 'cuda:N', 'cpu', a torch.device, "
        "a UUID or a list of them"
    )


def as_option(devices: Any) -> str | None:
    if devices is None:
        return None
    return ",".join(map(_torch.prefer_uuid, _names(devices))) or "none"


def report_gpu_memory(
    device: Any,
    allocated: int | None = None,
    reserved: int | None = None,
    *,
    peak: int | None = None,
    ooms: int | None = None,
) -> None:
    """Says what this process's allocator holds on one GPU, until the next report.

    PyTorch's figures are reported without this call; it is for other frameworks.

    Args:
        device: A number or "cuda:N" in the job's own numbering, a torch.device or a UUID.
        allocated: Bytes in live tensors.
        reserved: Bytes that the allocator has taken from the driver, live tensors included.
        peak: The allocator's own high-water mark of `allocated`.
        ooms: How many allocations have failed so far.
    """
    names = _names(device)
    if len(names) != 1:
        raise ValueError(f"report one GPU at a time, not {device!r}")
    figures = (allocated, reserved, peak, ooms)
    if any(figure is not None and figure < 0 for figure in figures):
        raise ValueError("an allocator's figures cannot be negative; give None for an unknown one")
    if not names[0].startswith("cpu"):
        _native.report_gpu_memory(
            _torch.prefer_uuid(names[0]).encode(),
            *(-1 if figure is None else int(figure) for figure in figures),
        )
