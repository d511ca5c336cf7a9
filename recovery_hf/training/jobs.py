"""From a training config to its dataset, and to the settings that identify its result."""

from dataclasses import asdict, fields
from typing import Any

from recovery_hf.config import check_given
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.base import Language, Line
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.perturb import line_rng
from recovery_hf.tokens import GPT2, Tokenizer
from recovery_hf.training.config import Job
from recovery_hf.training.examples import Redraw

# These say where things are, or how much memory to use. A run may resume with other values.
_INCIDENTAL = {"base_revision", "micro_batch_size", "decode_batch_size", "keep_checkpoints"}


def dataset_of(job: Job) -> PairDataset:
    check_given(job, "dataset", "out")
    dataset = load_pairs(job.dataset, job.dataset_config, job.dataset_revision, language=job.language)
    if job.language and job.language != dataset.language.name:
        raise RecoveryError(f"{job.dataset} is in {dataset.language.name}, not {job.language}.")
    if not len(dataset.splits["train"]):
        raise RecoveryError(f"{job.dataset} has no training lines.")
    return dataset


def recipe_settings(recipe: Any) -> dict[str, Any]:
    """The settings that decide a training's result."""
    left_out = _INCIDENTAL | {field.name for field in fields(Job)}
    return {name: value for name, value in asdict(recipe).items() if name not in left_out}


def settings_of(job: Job, dataset: PairDataset) -> dict[str, Any]:
    return recipe_settings(job) | {"dataset": dataset.fingerprint}


def redraw_for(language_name: str, seed: int, tokenizer: Tokenizer = GPT2) -> Redraw:
    language = get_language(language_name)
    if type(language).annotate is not Language.annotate or not language.permutes_ids:
        raise RecoveryError(
            f"fresh_perturbations needs a language that permutes ids without a parse, which {language_name} "
            "is not. Build its dataset with several draws instead."
        )

    def redraw(text: str, ids: list[int], epoch: int) -> list[int]:
        line = Line(text, ids, tokenizer=tokenizer)
        return language.perturb(line, line_rng(language.name, seed, text, epoch)).ids

    return redraw
