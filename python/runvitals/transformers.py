"""A callback for the Transformers Trainer."""

from __future__ import annotations

import inspect
from typing import Any

from transformers.trainer_callback import CallbackHandler, DefaultFlowCallback, TrainerCallback

from ._marks import step
from ._training import TrainingWatch, is_started_by_launcher
from ._warnings import warn
from ._watch import Watch

__all__ = ["RunvitalsCallback"]


class RunvitalsCallback(TrainerCallback):  # type: ignore[misc]
    """Records each `train()`, with its steps and phases, and adds the main figures to its logs.

    Args:
        options: For `runvitals.watch()`.
    """

    def __init__(self, **options: Any) -> None:
        self._watch = TrainingWatch(options)
        self._is_training = False

    @property
    def run(self) -> Watch:
        """The watch over the current or last `train()`."""
        return self._watch.run

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._move_before_loggers()
        self._is_training = True
        if state.is_local_process_zero or is_started_by_launcher():
            self._watch.start()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_training = False
        self._watch.stop()

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._watch.enter("data")

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._watch.enter("forward and backward")

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._watch.enter("optimizer")

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._watch.enter(None)
        step(state.global_step)
        self._enter_what_follows(control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._enter_what_follows(control, otherwise=None)

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._enter_what_follows(control)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._enter_what_follows(control)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        # Only training logs get figures: evaluate() and train() return the others to the caller.
        if logs and "loss" in logs and self._is_training:
            figures = self._watch.figures_to_log()
            logs.update(figures)
            # The history took its copy before any callback ran.
            for entry in state.log_history[-1:]:
                entry.update(figures)

    def _enter_what_follows(self, control: Any, otherwise: str | None = "data") -> None:
        """The Trainer has no hook before an evaluation or a save, but it announces them."""
        if not self._is_training:
            return
        if control.should_evaluate:
            self._watch.enter("evaluation")
        elif control.should_save:
            self._watch.enter("checkpoint")
        else:
            self._watch.enter(None if control.should_training_stop else otherwise)

    def _move_before_loggers(self) -> None:
        """The Trainer calls its loggers before users' callbacks, so they would miss the figures.

        No hook is given the list of callbacks, so its owner is found on the call stack.
        """
        frame = inspect.currentframe()
        while frame and not isinstance(frame.f_locals.get("self"), CallbackHandler):
            frame = frame.f_back
        if frame is None:
            warn("cannot find the Trainer's callbacks, so its loggers may not get the figures")
            return
        handler = frame.f_locals["self"]
        # The list is replaced, not sorted in place, because the handler is iterating over it.
        handler.callbacks = sorted(
            handler.callbacks,
            key=lambda one: (not isinstance(one, DefaultFlowCallback), one is not self),
        )
