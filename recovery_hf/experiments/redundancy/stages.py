"""The stages that need a model, each with the settings that identify its result."""

import logging
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import uses_bf16
from recovery_hf.core.reordering import renormalises
from recovery_hf.corpora.corpus import GRAMMAR
from recovery_hf.experiments.redundancy.chance import chance_warning
from recovery_hf.experiments.redundancy.classifiers import Classifier, find_classifier
from recovery_hf.experiments.redundancy.config import RedundancyConfig
from recovery_hf.experiments.redundancy.consistency import measure_consistency
from recovery_hf.experiments.redundancy.items import TaskData, digest
from recovery_hf.experiments.redundancy.measures import check_grammar, measure_pmi, task_sentences
from recovery_hf.experiments.redundancy.order_information import reordering_warning, with_order_columns
from recovery_hf.experiments.redundancy.recipes import ReorderingConfig
from recovery_hf.experiments.redundancy.regression_stage import run_regressions
from recovery_hf.experiments.redundancy.results import stage_of
from recovery_hf.experiments.redundancy.sentence import Reorderer, load_reorderer
from recovery_hf.experiments.redundancy.start import train_reordering_model
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.runs.stage import Stage
from recovery_hf.runs.storage import fingerprint, is_finished

log = logging.getLogger(__name__)


class Inputs:
    """What the stages share. The classifiers are checked here, before any model is trained."""

    def __init__(self, config: RedundancyConfig, tasks: list[TaskData], classify: bool) -> None:
        self.config, self.out, self.tasks = config, Path(config.out), tasks
        bf16 = uses_bf16(config.classifier_precision)
        self.classifiers = [find_classifier(data, bf16) for data in tasks] if classify else []

    @cached_property
    def reorderer(self) -> Reorderer:
        own = self.out / "model"
        if not (self.config.reordering_model or is_finished(own)):
            raise RecoveryError(
                f"{own} holds no model. Run the `model` stage first, or give --reordering-model."
            )
        return load_reorderer(self.config.reordering_model or own, self.config.estimation)


def _model(config: RedundancyConfig, inputs: Inputs) -> None:
    paths: dict = {"dataset": str(inputs.out / "pairs"), "out": str(inputs.out / "model")}
    train_reordering_model(ReorderingConfig(**asdict(config.training) | paths))


def _decoding(config: RedundancyConfig, reorderer: Reorderer) -> dict[str, Any]:
    return {
        "reordering_model": reorderer.model.version,
        "decoder": config.estimation.decoder,
        "beams": config.estimation.beams,
        "reranker": reorderer.reranker and reorderer.reranker.version,
        "reranker_weight": reorderer.reranker and config.estimation.reranker_weight,
        "scramblings": config.scramblings,
        "seed": config.seed,
    }


def _pmi(
    config: RedundancyConfig,
    reorderer: Reorderer,
    sentences: pd.DataFrame,
    stage: Stage,
    name: str,
    **about: str,
) -> None:
    settings = _decoding(config, reorderer) | {
        **about,
        "sentences": fingerprint(sentences.text.tolist()),
        "prior": reorderer.prior.version,
        "renormalise": renormalises(reorderer.model, config.estimation.renormalise),
        "reconstructions": config.reconstructions or config.scramblings,
        "reconstructed_sentences": config.reconstructed_sentences,
    }
    stored = stage.run(
        settings, partial(measure_pmi, reorderer, sentences, config), f"Estimating PMI on {name}"
    )
    if warning := reordering_warning(name, with_order_columns(stored)):
        log.warning(warning)
    facts = stored.facts
    if facts["with_unknown"] or facts["too_long"]:
        counts = name, facts["sentences"], facts["with_unknown"], facts["too_long"]
        log.info("%s: of %d sentences, %d hold an <unk>, and %d are too long to score.", *counts)


def _validation(config: RedundancyConfig, inputs: Inputs) -> None:
    reorderer, pairs = inputs.reorderer, load_pairs(inputs.out / "pairs")
    texts = pd.Series(pairs.splits["validation"].to_dict()["text"], name="text").drop_duplicates()
    if texts.empty:
        raise RecoveryError(f"{pairs.corpus} is too small to leave a validation sentence. Give more lines.")
    sample = texts.iloc[default_rng(config.seed).permutation(len(texts))[: config.validation_sentences]]
    stage = stage_of(inputs.out, "validation")
    _pmi(config, reorderer, sample.to_frame(), stage, "held-out sentences", corpus=pairs.corpus)


def _task_pmi(config: RedundancyConfig, inputs: Inputs) -> None:
    for data in inputs.tasks:
        sentences, stage = task_sentences(data, config.seed), stage_of(inputs.out, "pmi", data.task.name)
        _pmi(
            config, inputs.reorderer, sentences, stage, data.task.name, items=digest(data.sample(config.seed))
        )


def _grammar(config: RedundancyConfig, inputs: Inputs) -> None:
    settings = _decoding(config, inputs.reorderer) | {"sentences": config.grammar_sentences}
    work = partial(check_grammar, inputs.reorderer, config.grammar_sentences, config.scramblings, config.seed)
    stage_of(inputs.out, "grammar").run(settings, work, "Running the grammar check")


def _consistency(config: RedundancyConfig, inputs: Inputs) -> None:
    for data, classifier in zip(inputs.tasks, inputs.classifiers, strict=True):
        _classify(config, data, classifier)


def _classify(config: RedundancyConfig, data: TaskData, classifier: Classifier) -> None:
    name, items = data.task.name, data.sample(config.seed)
    settings = {
        "items": digest(items),
        "texts": data.task.texts,
        "synthetic": data.task.source == GRAMMAR,
        "classifier": classifier.version,
        "classifier_precision": None
        if config.classifier_precision == "fp32"
        else config.classifier_precision,
        "outputs": classifier.labels,
        "inputs": fingerprint([classifier.request(item.cells) for item in items]),
        "scramblings": config.scramblings,
        "seed": config.seed,
    }
    work = partial(measure_consistency, data, classifier, config.scramblings, config.seed)
    stage = stage_of(Path(config.out), "consistency", name).run(settings, work, f"Classifying {name}")
    facts, kept, asked = stage.facts, stage.table.consistent.sum(), stage.table.scramblings.sum()
    log.info(
        "%s: accuracy %.3f; right answers survive %d of %d scramblings.", name, facts["accuracy"], kept, asked
    )
    if facts["too_long_items"] or facts["too_long_scramblings"]:
        counts = name, facts["too_long_items"], facts["too_long_scramblings"]
        log.warning("%s: %d items and %d scramblings are too long for the classifier.", *counts)
    if warning := chance_warning(name, stage):
        log.warning(warning)


MODEL_STAGES = {
    "model": _model,
    "validation": _validation,
    "grammar": _grammar,
    "consistency": _consistency,
    "pmi": _task_pmi,
    "regression": lambda config, inputs: run_regressions(config),
}
