"""What follows from a training's config with no model at hand: its data, settings and held-out lines."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from recovery_hf.core.errors import RecoveryError
from recovery_hf.decoding.systems import default_decoder, require
from recovery_hf.languages.base import Language, LanguageInfo
from recovery_hf.languages.registry import get_language
from recovery_hf.models.manifest import locate_model
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.imported import BREAKS_RULE
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import drawn_anew, line_rng
from recovery_hf.runs.config import check_given
from recovery_hf.runs.storage import read_json, write_json
from recovery_hf.training.config import INCIDENTAL, Finetuning, Job, deciding_keys

_HELD_OUT = "held_out"
# The perturbed ids of a pair's line in a given epoch.
Redraw = Callable[[Pair, int], list[int]]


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
    left_out = INCIDENTAL | {field.name for field in fields(Job)}
    settings = {name: value for name, value in asdict(recipe).items() if name not in left_out}
    if "sft" in settings:
        settings["sft"] = deciding_keys(settings["sft"])
    if "architecture" in settings:
        settings["architecture_settings"] = recipe.architecture_settings.get(recipe.architecture, {})
    return settings


def settings_of(job: Job, dataset: PairDataset) -> dict[str, Any]:
    return recipe_settings(job) | {"dataset": dataset.fingerprint}


def can_redraw(language: Language) -> bool:
    return type(language).annotate is Language.annotate and language.permutes_ids


def redraw_for(language_name: str, seed: int) -> Redraw:
    language = get_language(language_name)
    if not can_redraw(language):
        raise RecoveryError(
            f"fresh_perturbations needs a language that permutes ids without a parse, which {language_name} "
            "is not. Build its dataset with several draws instead."
        )

    return lambda pair, epoch: drawn_anew(language, pair, line_rng(language.name, seed, pair.text, epoch))


def fresh_draws(dataset: PairDataset) -> Redraw:
    redraw = redraw_for(dataset.language.name, dataset.seed)
    # The rule permutes ids, so a dataset that says otherwise was imported as text.
    if not dataset.language.permutes_ids or dataset.language.description.startswith(BREAKS_RULE):
        raise RecoveryError(
            f"The pairs of {dataset.corpus} were imported as text, or do not all follow the rule of "
            f"{dataset.language.name}, which fresh_perturbations would put in their place. Turn it off."
        )
    return redraw


def decoders_for(recipe: Finetuning, language: LanguageInfo) -> tuple[str, ...]:
    """The decoders of a run, each of which must apply."""
    if recipe.objective == "bag":
        require("bag", language)
    decoders = recipe.decoders or (default_decoder(recipe.objective),)
    for decoder in decoders:
        require(decoder, language, recipe.objective)
    return decoders


def held_out_pairs(dataset: PairDataset, validation_lines: int) -> dict[str, list[Pair]]:
    """The test set, and the validation sample. Empty splits are left out."""
    splits = {"validation": validation_sample(dataset, validation_lines), "test": dataset.pairs("test")}
    return {split: pairs for split, pairs in splits.items() if pairs}


def validation_sample(dataset: PairDataset, lines: int) -> list[Pair]:
    """Only the data seed chooses it, so all seeds and languages share it."""
    validation = dataset.pairs("validation")
    sample = np.random.default_rng(dataset.seed).permutation(len(validation))[:lines]
    return [validation[index] for index in sorted(sample)]


def locate_base_model(
    recipe: Finetuning, language: LanguageInfo, lang: str, *, weights: bool
) -> tuple[str, Path]:
    """Its name and its folder. Kallini et al.'s checkpoints know only English."""
    source = recipe.base_model or (language.checkpoint if lang == "en" else None)
    if source is None:
        raise RecoveryError(
            f"{language.name} has no Kallini checkpoint for the natural language {lang}. Make a base model "
            "with `recovery-hf pretrain`, and give it as --base-model."
        )
    try:
        return source, locate_model(source, recipe.base_revision, weights=weights)
    except RecoveryError as error:
        if recipe.base_model:
            raise
        raise RecoveryError(f"{error} `recovery-hf pretrain` makes a base model for --base-model.") from error


@dataclass(frozen=True)
class HeldOut:
    """How well a base model predicts lines that it never saw, at one checkpoint.

    A line has its `bits`, or None if it does not fit the model; and its `tokens`, with one for its end.
    `sample` is a digest of the original lines. Languages that share it can be compared line by line.
    Under a hop language, `markers` has each line's result in the marker test, or None.
    """

    step: int
    sample: str
    bits: Sequence[float | None]
    tokens: Sequence[int]
    markers: Sequence[float | None] = ()

    @property
    def perplexity(self) -> float | None:
        known = [
            (bits, count) for bits, count in zip(self.bits, self.tokens, strict=True) if bits is not None
        ]
        return 2 ** (sum(bits for bits, _ in known) / sum(count for _, count in known)) if known else None

    def write(self, model: Path) -> None:
        write_json(model / _HELD_OUT / f"step-{self.step}.json", {"perplexity": self.perplexity} | vars(self))


def read_held_out(model: Path) -> list[HeldOut]:
    """Earliest first."""
    records = map(read_json, (model / _HELD_OUT).glob("step-*.json"))
    found = [
        HeldOut(one["step"], one["sample"], one["bits"], one["tokens"], one.get("markers", ()))
        for one in records
    ]
    return sorted(found, key=lambda record: record.step)
