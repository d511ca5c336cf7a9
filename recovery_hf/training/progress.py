"""What a training shows as it goes."""

import logging
from math import isfinite
from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback

from recovery_hf.core.errors import RecoveryError

log = logging.getLogger(__name__)


class Progress(TrainerCallback):
    """One bar on standard error, or a line now and then where that is a log file."""

    def __init__(self, title: str) -> None:
        self._title = title

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        hidden = None if state.is_world_process_zero else True
        self._bar = tqdm(total=state.max_steps, initial=state.global_step, desc=self._title, disable=hidden)
        self._quarters = 0

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.update()

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **kwargs: Any) -> None:
        if "loss" not in logs:
            return
        loss = float(logs["loss"])
        if not isfinite(loss):
            raise RecoveryError(f"The loss is {loss} at step {state.global_step}. Lower the learning rate.")
        self._bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        if self._bar.disable and (quarters := 4 * state.global_step // state.max_steps) > self._quarters:
            self._quarters = quarters
            log.info("%s: step %d of %d, loss %.3f", self._title, state.global_step, state.max_steps, loss)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._bar.close()
