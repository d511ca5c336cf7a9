"""What a model's name and folder show of its kind and of its training text. This needs no torch."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError, checked_path
from recovery_hf.core.files import listed
from recovery_hf.core.loading import locate
from recovery_hf.languages.base import KALLINI, Language
from recovery_hf.languages.registry import get_language
from recovery_hf.runs.storage import MANIFEST, is_finished, trained_manifest

log = logging.getLogger(__name__)

KIND = "recovery model"
BASE_MODEL, REORDERING_MODEL, CLASSIFIER = "base model", "reordering model", "classifier"
# The file that goes with a model, for `pipeline("text-generation")`.
PIPELINE = {"pipeline.py": Path(__file__).with_name("pipeline.py")}
# These controls leave the word order as it is.
_NATURAL_ORDER = ("no-shuffle", "no-reverse", "no-reorder")
_ENGLISH = ("gpt2", "distilgpt2", "openai-community/gpt2", "distilbert/distilgpt2")
_ENGLISH_FAMILIES = ("openai-community/gpt2-", "HuggingFaceTB/SmolLM", "EleutherAI/pythia-", "meta-llama/")


def locate_model(model: str | Path, revision: str | None = None, *, weights: bool) -> Path:
    """`locate`, for a model that is to recover lines or to be fine-tuned."""
    path = checked_path("model", model)
    if "gpt2" in path.name.lower() and re.search(r"no[-_]?pos", path.name.lower()):
        raise RecoveryError(
            f"{model} is one of Kallini et al.'s NoPos models, which have no position table and need remote "
            "code. Use the checkpoint of the same language that has positions."
        )
    listing = "".join(f"\n  {one}" for one in study_models(path))
    if listing:
        raise RecoveryError(f"{model} holds a study, not a recovery model. Give one of its models:{listing}")
    return locate(model, revision, weights=weights)


def find_model(
    model: str | Path, revision: str | None = None, *, weights: bool = True
) -> tuple[Path, dict[str, Any]]:
    """The folder and the manifest of a finished recovery model."""
    folder = locate_model(model, revision, weights=weights)
    if not (folder / MANIFEST).is_file():
        raise RecoveryError(
            f"{model} has no {MANIFEST}, so it is not a recovery model. "
            "Make one with `train`, or open it with `prompt_model`."
        )
    return folder, trained_manifest(folder, KIND)


def is_ours(model: str | Path, revision: str | None = None) -> bool:
    """Whether recovery-hf made it. Any other model is prompted."""
    return (locate_model(model, revision, weights=False) / MANIFEST).is_file()


def pipeline_entry(name: str, kind: str) -> dict[str, Any]:
    """For a config. transformers then runs that class of `PIPELINE`, or refuses: never its own pipeline."""
    return {
        "custom_pipelines": {"text-generation": {"impl": f"pipeline.{name}", "pt": [kind]}},
        # Given a loaded model, transformers skips that entry. Its own pipeline then stops at this non-text.
        "prefix": {"error": "Give pipeline() this model's name, and trust_remote_code=True."},
    }


def study_models(folder: Path) -> list[Path]:
    """The finished recovery models of the study in `folder`. Any other folder has none."""
    return [run for run in listed(folder, "runs/*/*/*/seed-*") if is_finished(run)]


def is_the_papers(source: str) -> bool:
    """Whether it is one of the recovery paper's fine-tuned models."""
    return bool(re.match(r"amirhoseinmhmd/(gutenberg|bnc_spoken)-", source.lower()))


def kallini_language(model: str | Path) -> Language | None:
    """What one of Kallini et al.'s checkpoints, or a folder of the same name, was pre-trained on."""
    name = Path(model).name.removesuffix("-gpt2")
    with suppress(RecoveryError):
        language = get_language(f"deterministic-{name}" if name.startswith("local-") else name)
        if language.checkpoint == KALLINI.format(name) and Path(model).name != name:
            return language
    return None


def is_control(source: str, folder: Path, declared: bool | None) -> bool:
    """Whether the model has seen natural text. The user's word counts unless its origin shows that it has."""
    known = _knows_natural_text(source, folder)
    if known and declared is False:
        raise RecoveryError(f"{source} has seen natural text, so it can only serve as a control.")
    if declared is not None:
        return declared
    if known is None:
        log.info("If %s has never seen natural text, pass --no-english-control.", source)
    return known is not False


def control_name(lang: str | None) -> str:
    """What to call a model with `english_control`, on text in the natural language `lang`."""
    return "English control" if lang == "en" else "natural-text control"


def _knows_natural_text(source: str, folder: Path) -> bool | None:
    """None where nothing shows."""
    if (folder / MANIFEST).is_file():
        manifest = trained_manifest(folder, BASE_MODEL, KIND)
        return manifest["kind"] == KIND or manifest["language"]["name"] in _NATURAL_ORDER
    if source.startswith(KALLINI.partition("{")[0]):
        return source in map(KALLINI.format, _NATURAL_ORDER)
    return True if source in _ENGLISH or source.startswith(_ENGLISH_FAMILIES) else None
