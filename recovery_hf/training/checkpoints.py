"""Resuming, pruning and finishing. A checkpoint counts only once its manifest is written."""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from httpx2 import HTTPError
from huggingface_hub import upload_folder
from transformers import Trainer, TrainerCallback

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.files import listed
from recovery_hf.core.tokens import tokenizer_of
from recovery_hf.models.manifest import KIND, PIPELINE
from recovery_hf.runs.storage import MANIFEST, claim, copy_files, write_json, write_manifest
from recovery_hf.training.arguments import processes, without_cudnn_attention
from recovery_hf.training.base_model import ADAPTER, save_merged

log = logging.getLogger(__name__)

CHECKPOINTS = "checkpoints"
_TRAINING_STATE = ("optimizer.pt", "scheduler.pt", "scaler.pt", "rng_state*.pth", "training_args.bin")
_NOT_THE_MODEL = (*_TRAINING_STATE, "trainer_state.json", ".*")


@contextmanager
def claim_together(
    folder: Path, kind: str, settings: Mapping[str, Any], sft: Mapping[str, Any] | None = None, **facts: Any
) -> Iterator[bool]:
    """`claim`, held by the main process on behalf of all. An unfinished folder records the `facts`."""
    main = processes(sft).is_main_process
    with claim(folder, kind, settings) if main else nullcontext(False) as finished:
        if finished:
            log.info("%s is already trained.", folder)
        elif main:
            write_manifest(folder, kind, settings, finished=False, **facts)
        yield broadcast_object_list([finished])[0]


def kept_checkpoints(folder: Path) -> dict[int, Path]:
    """The whole checkpoints of the model in `folder`, by step, earliest first."""
    found = [manifest.parent for manifest in (folder / CHECKPOINTS).glob(f"checkpoint-*/{MANIFEST}")]
    return dict(sorted((int(path.name.rpartition("-")[2]), path) for path in found))


@dataclass(eq=False)
class Checkpoints(TrainerCallback):
    """Trains a model into `folder`. `on_checkpoint(step, is_last)` runs in every process.

    `tokens_at(step)` counts the tokens of that step's examples, from step 0 on.
    """

    folder: Path
    kind: str
    settings: Mapping[str, Any]
    facts: Mapping[str, Any]
    keep: int = 0
    on_checkpoint: Callable[[int, bool], None] = lambda step, last: None
    tokens_at: Callable[[int], int] | None = None

    def run(self, trainer: Trainer, sft: Mapping[str, Any] | None = None) -> None:
        """Train from the last whole checkpoint on, then save the model in the folder itself."""
        step = max(kept_checkpoints(self.folder), default=0)
        if step:
            log.info("Resuming from step %d.", step)
        self._trainer, self._started, self._ended = trainer, False, False
        self._pushes_each = trainer.args.push_to_hub and (sft or {}).get("hub_strategy") != "end"
        if step < trainer.args.max_steps:
            self._train(trainer, self._path(step) if step else None)
            step = trainer.state.global_step
        if processes().is_main_process:
            self._finish(trainer.model, step)
            if trainer.args.push_to_hub:
                _push(trainer, self.folder)
        processes().wait_for_everyone()

    def _train(self, trainer: Trainer, latest: Path | None) -> None:
        trainer.add_callback(self)
        try:
            with without_cudnn_attention():
                trainer.train(resume_from_checkpoint=latest and str(latest))
        except Exception as error:
            if self._started or not latest:
                raise
            raise RecoveryError(
                f"A checkpoint cannot be read ({first_line(error)}). Remove {latest} and run again."
            ) from error
        if not self._ended:
            log.info("A callback stopped the training at step %d.", trainer.state.global_step)
            trainer.save_model(str(self._path(trainer.state.global_step)), _internal_call=True)
            self._complete(trainer.state, last=True)

    def _path(self, step: int) -> Path:
        return self.folder / CHECKPOINTS / f"checkpoint-{step}"

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._started = True

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.is_world_process_zero:
            write_json(self.folder / "loss.json", [entry for entry in state.log_history if "loss" in entry])

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._ended = state.global_step == state.max_steps
        self._complete(state, self._ended)

    def _complete(self, state: Any, last: bool) -> None:
        self.on_checkpoint(state.global_step, last)
        processes().wait_for_everyone()
        if state.is_world_process_zero:
            path = self._path(state.global_step)
            copy_files(tokenizer_of(self.facts).files | (PIPELINE if self.kind == KIND else {}), path)
            self._write_manifest(path, state.global_step)
            self._prune(state.global_step)
            # On the Hub, a checkpoint's adapter would later be loaded over the merged weights.
            if self._pushes_each and not last and not (path / "adapter_config.json").is_file():
                _push(self._trainer, path)

    def _write_manifest(self, folder: Path, steps: int) -> None:
        count = {"trained_tokens": sum(map(self.tokens_at, range(steps)))} if self.tokens_at else {}
        write_manifest(folder, self.kind, self.settings, **self.facts, **count, step=steps)

    def _prune(self, latest: int) -> None:
        earlier = [path for step, path in kept_checkpoints(self.folder).items() if step != latest]
        for age, path in enumerate(reversed(earlier)):
            if age < self.keep:
                for pattern in _TRAINING_STATE:
                    for file in path.glob(pattern):
                        file.unlink()
            else:
                (path / MANIFEST).unlink()
                shutil.rmtree(path)

    def _finish(self, model: Any, steps: int) -> None:
        last = self._path(steps)
        for file in listed(last):
            if not any(file.match(pattern) for pattern in (*_NOT_THE_MODEL, MANIFEST, "README.md")):
                folder = self.folder / ADAPTER if file.name.startswith("adapter_") else self.folder
                folder.mkdir(exist_ok=True)
                shutil.copyfile(file, folder / file.name)
        if (last / "adapter_config.json").is_file():
            save_merged(model, last, self.folder)
        self._write_manifest(self.folder, steps)
        shutil.rmtree(last)
        if not any(last.parent.iterdir()):
            last.parent.rmdir()


def _push(trainer: Trainer, folder: Path) -> None:
    """Upload a model with its manifest. Predictions hold the corpus's text, so they stay here."""
    left_out = [*_NOT_THE_MODEL, f"{CHECKPOINTS}/*", "predictions/*"]
    repo, revision = trainer.hub_model_id, trainer.args.hub_revision
    try:
        upload_folder(repo_id=repo, folder_path=folder, revision=revision, ignore_patterns=left_out)
    except (OSError, HTTPError) as error:
        raise RecoveryError(
            f"The upload to {repo} failed ({first_line(error)}). No work is lost: run the same command to go "
            "on, or `recovery-hf publish model` if the training has ended."
        ) from error
    log.info("Pushed to %s.", repo)
