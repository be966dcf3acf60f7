"""Sends samples to MLflow, under the keys of its own system metrics."""

from __future__ import annotations

import mlflow
from mlflow.entities import Metric

from ._samples import Sample, by_gpu, percent

__all__ = ["SystemMetrics"]

_PREFIX = "system/"
_MEGABYTE = 1e6


class SystemMetrics:
    """An `on_sample` handler, as in `runvitals.watch(on_sample=SystemMetrics(), log_every=10)`.

    Each sample is one request to the tracking server, so set `log_every`.

    Args:
        run_id: The MLflow run. Default: the one that is active now.
        client: Default: one for the current tracking URI.

    Raises:
        ValueError: No run is named, and none is active.
    """

    def __init__(
        self, run_id: str | None = None, *, client: mlflow.MlflowClient | None = None
    ) -> None:
        # The active run belongs to this thread, and samples arrive on another.
        if run_id is None:
            active = mlflow.active_run()
            if active is None:
                raise ValueError("no MLflow run is active; call mlflow.start_run(), or give run_id")
            run_id = active.info.run_id
        self._run_id = run_id
        self._client = client or mlflow.MlflowClient()
        self._step: int | None = None

    def __call__(self, sample: Sample) -> None:
        self._step = self._first_free_step() if self._step is None else self._step + 1
        milliseconds = round(1000 * sample["time"])
        metrics = [
            Metric(_PREFIX + name, value, milliseconds, self._step)
            for name, value in _translate(sample).items()
            if value is not None
        ]
        self._client.log_batch(self._run_id, metrics=metrics)

    def _first_free_step(self) -> int:
        """A resumed run goes on where it ended."""
        key = _PREFIX + "system_memory_usage_megabytes"
        history = self._client.get_metric_history(self._run_id, key)
        return max((int(metric.step) + 1 for metric in history), default=0)


def _megabytes(figures: Sample, name: str) -> float | None:
    return figures[name] / _MEGABYTE if name in figures else None


def _translate(sample: Sample) -> dict[str, float | None]:
    limit = "memory_limit_bytes" if "memory_limit_bytes" in sample else "host_memory_total_bytes"
    values = {
        "cpu_utilization_percentage": percent(sample, "cpu_cores", "cpu_limit_cores"),
        "system_memory_usage_megabytes": _megabytes(sample, "memory_bytes"),
        "system_memory_usage_percentage": percent(sample, "memory_bytes", limit),
    }
    for gpu, figures in by_gpu(sample).items():
        of_gpu = {
            "utilization_percentage": figures.get("utilization_percent"),
            "memory_usage_megabytes": _megabytes(figures, "memory_used_bytes"),
            "memory_usage_percentage": percent(figures, "memory_used_bytes", "memory_total_bytes"),
            "power_usage_watts": figures.get("power_watts"),
            "power_usage_percentage": percent(figures, "power_watts", "power_limit_watts"),
        }
        values.update({f"gpu_{gpu}_{name}": value for name, value in of_gpu.items()})
    return values
