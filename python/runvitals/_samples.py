"""Samples, which are flat dictionaries, and how to pick figures out of them."""

from __future__ import annotations

import re

Sample = dict[str, float]

_GPU_KEY = re.compile(r"gpu(\d+(?:_mig\d+)?)_(.+)")


def by_gpu(sample: Sample) -> dict[str, Sample]:
    """Each GPU's figures under their plain names. A GPU is "0", or "0_mig1" for a slice."""
    gpus: dict[str, Sample] = {}
    for key, value in sample.items():
        if found := _GPU_KEY.fullmatch(key):
            gpus.setdefault(found[1], {})[found[2]] = value
    return gpus


def label(gpu: str) -> str:
    return gpu.replace("_mig", "-MIG")


def percent(figures: Sample, part: str, whole: str) -> float | None:
    return 100 * figures[part] / figures[whole] if part in figures and figures.get(whole) else None
