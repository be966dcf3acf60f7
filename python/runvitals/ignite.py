"""GPU figures in a PyTorch-Ignite engine's metrics."""

from __future__ import annotations

from typing import Any

from ignite.engine import Engine, Events

from ._marks import step
from ._samples import by_gpu, label, percent
from ._training import TrainingWatch
from ._watch import Watch

__all__ = ["GpuInfo"]


class GpuInfo:
    """Takes the place of `ignite.metrics.GpuInfo`, and records each run of the engine.

    Args:
        steps: Mark each iteration as a step. Turn it off for an evaluator.
        options: For `runvitals.watch()`. Here `gpus` defaults to all that the job can see.
    """

    def __init__(self, *, steps: bool = True, **options: Any) -> None:
        self._steps = steps
        self._watch = TrainingWatch({"gpus": "all", **options})
        self._owner: int | None = None

    @property
    def run(self) -> Watch:
        """The watch over the engine's current or last run."""
        return self._watch.run

    def attach(
        self, engine: Engine, name: str = "gpu", event_name: Any = Events.ITERATION_COMPLETED
    ) -> None:
        """At each such event, sets the integers `gpu:0 mem(%)` and `gpu:0 util(%)` for each GPU.

        They go in `engine.state.metrics`. One that cannot be read is removed.
        """
        engine.add_event_handler(Events.STARTED, self._start)
        engine.add_event_handler(event_name, self._publish, name, set())
        if self._steps:
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._mark_step)
        engine.add_event_handler(Events.COMPLETED, self._stop)

    def _start(self, engine: Engine) -> None:
        # An evaluator that shares this object runs inside the trainer's watch.
        if not self._watch.is_started or self._owner == id(engine):
            self._owner = id(engine)
            self._watch.start()

    def _stop(self, engine: Engine) -> None:
        if self._owner == id(engine):
            self._watch.stop()

    def _mark_step(self, engine: Engine) -> None:
        if self._owner == id(engine):
            step(engine.state.iteration)

    def _publish(self, engine: Engine, name: str, published: set[str]) -> None:
        if self._owner is None:
            # It was attached while the engine ran.
            self._start(engine)
        values = {}
        for gpu, figures in by_gpu(self._watch.fresh_sample()).items():
            memory = percent(figures, "memory_used_bytes", "memory_total_bytes")
            for kind, value in (("mem", memory), ("util", figures.get("utilization_percent"))):
                if value is not None:
                    values[f"{name}:{label(gpu)} {kind}(%)"] = int(value)
        for key in published - values.keys():
            engine.state.metrics.pop(key, None)
        published.update(values)
        engine.state.metrics.update(values)
