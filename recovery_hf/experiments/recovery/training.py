"""Training one run of a study, here or under a launcher."""

import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile

import torch
import yaml
from filelock import FileLock

from recovery_hf.core.errors import RecoveryError
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.runs.config import as_settings
from recovery_hf.runs.storage import is_finished
from recovery_hf.training.config import PretrainConfig, TrainConfig
from recovery_hf.training.start import pretrain_model, train_model


def pretrain(config: StudyConfig, run: Run, launcher: str | None) -> None:
    cell = run.cell
    if cell.pretraining:
        seed = config.data_seed if cell.base_seed is None else run.seed
        job: dict = {"dataset": str(cell.dataset), "out": str(run.base_model), "seed": seed}
        _train_once(PretrainConfig(**asdict(cell.pretraining) | job), launcher)


def finetune(config: StudyConfig, run: Run, launcher: str | None) -> None:
    cell = run.cell
    if not cell.fine_tunes:
        return
    job: dict = {"dataset": str(cell.dataset), "out": str(run.folder), "seed": run.seed}
    if cell.pretraining:
        job["base_model"] = str(run.base_model)
    _train_once(TrainConfig(**asdict(cell.recipe) | job), launcher)


def _train_once(job: PretrainConfig | TrainConfig, launcher: str | None) -> None:
    out = Path(job.out)
    # Shards that share a base model queue here; the later ones find it finished.
    with FileLock(out.with_name(f".{out.name}.lock")):
        if is_finished(out):
            return
        if launcher:
            _launch(shlex.split(launcher), job)
        elif torch.cuda.is_available() and (gpus := torch.cuda.device_count()) > 1:
            accelerate = [sys.executable, "-m", "accelerate.commands.launch"]
            _launch([*accelerate, "--multi_gpu", f"--num_processes={gpus}"], job)
        elif isinstance(job, PretrainConfig):
            pretrain_model(job)
        else:
            train_model(job)


def _launch(launcher: list[str], job: PretrainConfig | TrainConfig) -> None:
    module = "recovery_hf.pretrain" if isinstance(job, PretrainConfig) else "recovery_hf.train"
    # Beside the output, where the other nodes can read it.
    with NamedTemporaryFile("w", dir=Path(job.out).parent, prefix=".job", suffix=".yaml") as file:
        yaml.safe_dump(as_settings(job), file)
        file.flush()
        status = subprocess.run(
            [*launcher, "-m", module, file.name], stdout=sys.__stderr__, check=False
        ).returncode
    if status or not is_finished(Path(job.out)):
        raise RecoveryError(
            f"The launcher ended with status {status} before the training finished; see its log."
        )
