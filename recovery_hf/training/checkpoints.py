"""Resuming, pruning and finishing. A checkpoint counts only once its manifest is written."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from transformers import Trainer, TrainerCallback

from recovery_hf.errors import RecoveryError, first_line
from recovery_hf.standalone.listing import listed
from recovery_hf.standalone.tokens import tokenizer_of
from recovery_hf.storage import MANIFEST, claim, copy_files, write_json, write_manifest
from recovery_hf.training.arguments import processes

log = logging.getLogger(__name__)

CHECKPOINTS = "checkpoints"
_TRAINING_STATE = ("optimizer.pt", "scheduler.pt", "rng_state*.pth", "training_args.bin")


@contextmanager
def claim_together(folder: Path, kind: str, settings: Mapping[str, Any]) -> Iterator[bool]:
    """`claim`, held by the main process on behalf of all."""
    main = processes().is_main_process
    with claim(folder, kind, settings) if main else nullcontext(False) as finished:
        yield broadcast_object_list([finished])[0]


def kept_checkpoints(folder: Path) -> dict[int, Path]:
    """The whole checkpoints of the model in `folder`, by step, earliest first."""
    found = [manifest.parent for manifest in (folder / CHECKPOINTS).glob(f"checkpoint-*/{MANIFEST}")]
    return dict(sorted((int(path.name.rpartition("-")[2]), path) for path in found))


class Checkpoints(TrainerCallback):
    """Trains a model into `folder`. `on_checkpoint` runs in every process, with the step."""

    def __init__(
        self,
        folder: Path,
        kind: str,
        settings: Mapping[str, Any],
        facts: Mapping[str, Any],
        keep: int = 0,
        on_checkpoint: Callable[[int], None] = lambda step: None,
    ) -> None:
        self._folder, self._kind, self._settings, self._facts = folder, kind, settings, facts
        self._keep, self._on_checkpoint = keep, on_checkpoint
        self._started = False

    def run(self, trainer: Trainer) -> None:
        """Train from the last whole checkpoint on, then save the model in the folder itself."""
        whole = kept_checkpoints(self._folder)
        latest = whole[max(whole)] if whole else None
        if latest:
            log.info("Resuming from step %d.", max(whole))
        trainer.add_callback(self)
        if max(whole, default=0) < trainer.args.max_steps:
            try:
                trainer.train(resume_from_checkpoint=latest and str(latest))
            except Exception as error:
                if self._started or not latest:
                    raise
                raise RecoveryError(
                    f"A checkpoint cannot be read ({first_line(error)}). Remove {latest} and run again."
                ) from error
        if processes().is_main_process:
            self._finish(trainer.args.max_steps)
        processes().wait_for_everyone()

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._started = True

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._on_checkpoint(state.global_step)
        processes().wait_for_everyone()
        if state.is_world_process_zero:
            path = self._folder / CHECKPOINTS / f"checkpoint-{state.global_step}"
            write_json(self._folder / "loss.json", [entry for entry in state.log_history if "loss" in entry])
            copy_files(tokenizer_of(self._facts).files, path)
            write_manifest(path, self._kind, self._settings, **self._facts, step=state.global_step)
            self._prune(state.global_step)

    def _prune(self, latest: int) -> None:
        earlier = [path for step, path in kept_checkpoints(self._folder).items() if step != latest]
        for age, path in enumerate(reversed(earlier)):
            if age < self._keep:
                for pattern in _TRAINING_STATE:
                    for file in path.glob(pattern):
                        file.unlink()
            else:
                (path / MANIFEST).unlink()
                shutil.rmtree(path)

    def _finish(self, steps: int) -> None:
        last = self._folder / CHECKPOINTS / f"checkpoint-{steps}"
        for file in listed(last):
            if not any(
                file.match(pattern) for pattern in (*_TRAINING_STATE, "trainer_state.json", MANIFEST, ".*")
            ):
                shutil.copyfile(file, self._folder / file.name)
        write_manifest(self._folder, self._kind, self._settings, **self._facts, step=steps)
        shutil.rmtree(last)
        if not any(last.parent.iterdir()):
            last.parent.rmdir()
