"""Training one run of a study, here or under a launcher."""

import shlex
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import NamedTemporaryFile

import pandas as pd
import yaml
from filelock import FileLock

from recovery_hf.core.errors import RecoveryError
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.stored import minimal_pairs_stage
from recovery_hf.runs.config import as_settings
from recovery_hf.runs.storage import fingerprint, is_finished
from recovery_hf.scoring.acceptability import outcomes, read_minimal_pairs
from recovery_hf.scoring.config import Probing
from recovery_hf.scoring.probe import open_probe
from recovery_hf.training.config import PretrainConfig, TrainConfig
from recovery_hf.training.start import pretrain_model, train_model


def train(run: Run, launcher: str | None) -> None:
    cell = run.cell
    job: dict = {"dataset": str(cell.dataset), "out": str(run.folder), "seed": run.seed}
    if run.pretraining:
        seed = cell.study.data_seed if cell.base_seed is None else run.seed
        base_job: dict = job | {"out": str(run.base_model), "seed": seed}
        _train_once(PretrainConfig(**asdict(run.pretraining) | base_job), launcher)
        job["base_model"] = str(run.base_model)
        if cell.study.minimal_pairs:
            _test_minimal_pairs(run)
    if cell.fine_tunes:
        _train_once(TrainConfig(**asdict(cell.recipe) | job), launcher)


def _test_minimal_pairs(run: Run) -> None:
    study = run.cell.study
    sentences = read_minimal_pairs(study.minimal_pairs)
    probe = open_probe(
        run.base_model, None, Probing(**asdict(study.parsing), seed=study.data_seed), sentences
    )
    settings = {"pairs": fingerprint([(one.text, one.id) for one in sentences]), "signature": probe.signature}
    minimal_pairs_stage(run).run(
        settings, lambda: (pd.DataFrame(outcomes(probe, sentences), columns=["group", "outcome"]), {})
    )


def _train_once(job: PretrainConfig | TrainConfig, launcher: str | None) -> None:
    out = Path(job.out)
    # Shards that share a base model queue here; the later ones find it finished.
    with FileLock(out.with_name(f".{out.name}.lock")):
        if is_finished(out):
            return
        if launcher:
            _launch(launcher, job)
        elif isinstance(job, PretrainConfig):
            pretrain_model(job)
        else:
            train_model(job)


def _launch(launcher: str, job: PretrainConfig | TrainConfig) -> None:
    module = "recovery_hf.pretrain" if isinstance(job, PretrainConfig) else "recovery_hf.train"
    # Beside the output, where the other nodes can read it.
    with NamedTemporaryFile("w", dir=Path(job.out).parent, prefix=".job", suffix=".yaml") as file:
        yaml.safe_dump(as_settings(job), file)
        file.flush()
        command = [*shlex.split(launcher), "-m", module, file.name]
        status = subprocess.run(command, stdout=sys.__stderr__, check=False).returncode
    if status or not is_finished(Path(job.out)):
        raise RecoveryError(f"The launcher ended with status {status} and no finished model; see its log.")
