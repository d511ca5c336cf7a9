"""The kinds of model, and finding a recovery model and its manifest, which needs no torch."""

from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.core.files import listed
from recovery_hf.core.loading import locate
from recovery_hf.runs.storage import MANIFEST, is_finished, trained_manifest

KIND = "recovery model"
BASE_MODEL, REORDERING_MODEL, CLASSIFIER = "base model", "reordering model", "classifier"


def find_model(
    model: str | Path, revision: str | None = None, *, weights: bool = True
) -> tuple[Path, dict[str, Any]]:
    """The folder and the manifest of a finished recovery model."""
    checked_path("model", model)
    _refuse_study(model)
    folder = locate(model, revision, weights=weights)
    if not (folder / MANIFEST).is_file():
        raise RecoveryError(
            f"{model} has no {MANIFEST}, so it is not a recovery model. "
            "Make one with `train`, or open it with `prompt_model`."
        )
    return folder, trained_manifest(folder, KIND)


def is_ours(model: str | Path, revision: str | None = None) -> bool:
    """Whether recovery-hf made it. Any other model is prompted."""
    _refuse_study(model)
    return (locate(model, revision, weights=False) / MANIFEST).is_file()


def study_models(folder: Path) -> list[Path]:
    """The finished recovery models of the study in `folder`. Any other folder has none."""
    return [run for run in listed(folder, "runs/*/*/*/seed-*") if is_finished(run)]


def _refuse_study(model: str | Path) -> None:
    if models := study_models(Path(model).expanduser()):
        lines = "".join(f"\n  {one}" for one in models)
        raise RecoveryError(f"{model} holds a study, not a recovery model. Give one of its models:{lines}")
