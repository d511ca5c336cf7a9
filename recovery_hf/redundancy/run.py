"""The stages, in order, each with the settings that identify its result."""

import logging
from dataclasses import asdict
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.config import Settings
from recovery_hf.corpora.corpus import GRAMMAR
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.words import WordShuffle
from recovery_hf.pairs.build import build_dataset
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.splits import Splits
from recovery_hf.redundancy import reordering_model
from recovery_hf.redundancy.classifiers import Classifier, find_classifier
from recovery_hf.redundancy.config import KIND, STAGES, RedundancyConfig, StageName
from recovery_hf.redundancy.consistency import chance_warning, measure_consistency
from recovery_hf.redundancy.items import TaskData, digest, read_task
from recovery_hf.redundancy.measures import check_grammar, measure_pmi, task_sentences
from recovery_hf.redundancy.recipes import ReorderingConfig
from recovery_hf.redundancy.regression import fit, item_table, obstacle, summarise
from recovery_hf.redundancy.report import write_redundancy_report
from recovery_hf.redundancy.results import NEEDS_NUMPYRO, stage_of
from recovery_hf.redundancy.sentence import Reorderer, load_reorderer
from recovery_hf.report.tables import write_csv
from recovery_hf.stages import Outcome, Stage, Stored
from recovery_hf.standalone.loading import locate
from recovery_hf.standalone.reordering import renormalises
from recovery_hf.storage import claim, fingerprint, is_finished, write_manifest

log = logging.getLogger(__name__)


class _Inputs:
    """What the stages share. All that can be checked is checked here, before any of them runs."""

    def __init__(self, config: RedundancyConfig, stages: set[StageName]) -> None:
        self.config, self.out = config, Path(config.out)
        self.tasks = [read_task(task) for task in config.tasks] if stages & {"consistency", "pmi"} else []
        for data in self.tasks:
            report_dropped(data.task.name, data.dropped)
        self.classifiers = list(map(find_classifier, self.tasks)) if "consistency" in stages else []
        _fetch_models(config, stages)

    @cached_property
    def reorderer(self) -> Reorderer:
        own = self.out / "model"
        if not (self.config.reordering_model or is_finished(own)):
            raise RecoveryError(
                f"{own} holds no model. Run the `model` stage first, or give --reordering-model."
            )
        return load_reorderer(self.config.reordering_model or own, self.config.estimation)


def run_redundancy(config: RedundancyConfig, preset: Settings) -> Path:
    """Run the stages that are asked for and not yet done. Gives the report, or else the folder."""
    out, wanted = Path(config.out), _stages(config)
    inputs = _Inputs(config, wanted)
    stages = {
        "pairs": _pairs,
        "model": _model,
        "validation": _validation,
        "grammar": _grammar,
        "consistency": _consistency,
        "pmi": _task_pmi,
        "regression": _regression,
    }
    with claim(out, KIND, {}):
        if wanted != {"report"}:
            write_manifest(out, KIND, {}, tasks=[task.name for task in config.tasks], preset=preset)
        for name, do_stage in stages.items():
            if name in wanted:
                do_stage(config, inputs)
        return write_redundancy_report(out) if "report" in wanted else out


def _stages(config: RedundancyConfig) -> set[StageName]:
    """A stage that cannot run is an error if it was asked for by name, and is passed over aloud if not."""
    impossible: dict[StageName, str] = {}
    if config.reordering_model:
        impossible |= dict.fromkeys(STAGES[:3], "A trained reordering model was given.")
    if not config.tasks:
        impossible |= dict.fromkeys(STAGES[4:7], "There are no tasks.")
    elif find_spec("numpyro") is None:
        impossible["regression"] = NEEDS_NUMPYRO
    for stage, reason in impossible.items():
        if stage in config.stages:
            raise RecoveryError(f"The `{stage}` stage cannot run. {reason}")
    for reason in dict.fromkeys(() if config.stages else impossible.values()):
        log.warning("%s Left out: %s.", reason, ", ".join(s for s in impossible if impossible[s] == reason))
    return set(config.stages or STAGES) - impossible.keys()


def _fetch_models(config: RedundancyConfig, stages: set[StageName]) -> None:
    """A mistyped name should show now, not after hours of training."""
    names = [config.training.base_model] if "model" in stages else []
    if stages & {"validation", "grammar", "pmi"}:
        if (
            not (config.reordering_model or config.estimation.prior)
            and Path(config.training.base_model).is_dir()
        ):
            raise RecoveryError("The base model is a folder, so give `prior` under `estimation`.")
        names += filter(None, (config.reordering_model, config.estimation.prior, config.estimation.reranker))
    for name in names:
        locate(name)


def _pairs(config: RedundancyConfig, inputs: _Inputs) -> None:
    splits = Splits(seed=config.seed, test_size=0)
    build_dataset(WordShuffle(), config.corpus, inputs.out / "pairs", splits, draws=config.scramblings)


def _model(config: RedundancyConfig, inputs: _Inputs) -> None:
    paths: dict = {"dataset": str(inputs.out / "pairs"), "out": str(inputs.out / "model")}
    reordering_model.train_reordering_model(ReorderingConfig(**asdict(config.training) | paths))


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
    reconstructions = config.reconstructions or config.scramblings
    settings = _decoding(config, reorderer) | {
        **about,
        "sentences": fingerprint(sentences.text.tolist()),
        "prior": reorderer.prior.version,
        "renormalise": renormalises(reorderer.model, config.estimation.renormalise),
        "reconstructions": reconstructions,
    }
    work = partial(measure_pmi, reorderer, sentences, config.scramblings, reconstructions, config.seed)
    facts = stage.run(settings, work, f"Estimating PMI on {name}").facts
    if facts["with_unknown"] or facts["too_long"]:
        counts = name, facts["sentences"], facts["with_unknown"], facts["too_long"]
        log.info("%s: of %d sentences, %d hold an <unk>, and %d are too long to score.", *counts)


def _validation(config: RedundancyConfig, inputs: _Inputs) -> None:
    reorderer, pairs = inputs.reorderer, load_pairs(inputs.out / "pairs")
    texts = pd.Series(pairs.splits["validation"].to_dict()["text"], name="text").drop_duplicates()
    if texts.empty:
        raise RecoveryError(f"{pairs.corpus} is too small to leave a validation sentence. Give more lines.")
    sample = texts.iloc[default_rng(config.seed).permutation(len(texts))[: config.validation_sentences]]
    stage = stage_of(inputs.out, "validation")
    _pmi(config, reorderer, sample.to_frame(), stage, "held-out sentences", corpus=pairs.corpus)


def _task_pmi(config: RedundancyConfig, inputs: _Inputs) -> None:
    for data in inputs.tasks:
        sentences, stage = task_sentences(data, config.seed), stage_of(inputs.out, "pmi", data.task.name)
        _pmi(
            config, inputs.reorderer, sentences, stage, data.task.name, items=digest(data.sample(config.seed))
        )


def _grammar(config: RedundancyConfig, inputs: _Inputs) -> None:
    settings = _decoding(config, inputs.reorderer) | {"sentences": config.grammar_sentences}
    work = partial(check_grammar, inputs.reorderer, config.grammar_sentences, config.scramblings, config.seed)
    stage_of(inputs.out, "grammar").run(settings, work, "Running the grammar check")


def _consistency(config: RedundancyConfig, inputs: _Inputs) -> None:
    for data, classifier in zip(inputs.tasks, inputs.classifiers, strict=True):
        _classify(config, data, classifier)


def _classify(config: RedundancyConfig, data: TaskData, classifier: Classifier) -> None:
    name, items = data.task.name, data.sample(config.seed)
    settings = {
        "items": digest(items),
        "texts": data.task.texts,
        "synthetic": data.task.source == GRAMMAR,
        "classifier": classifier.version,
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
    if facts["near_chance"]:
        log.warning(chance_warning(name, facts))


def _regression(config: RedundancyConfig, inputs: _Inputs) -> None:
    def needed(stage: str, task: str) -> Stored:
        if found := stage_of(out, stage, task).read():
            return found
        raise RecoveryError(f"{out} holds no finished {stage} of {task}. Run the `{stage}` stage first.")

    out = inputs.out
    tasks = {task.name: (needed("consistency", task.name), needed("pmi", task.name)) for task in config.tasks}
    for name, (consistency, pmi) in tasks.items():
        if any(consistency.settings[key] != pmi.settings[key] for key in ("items", "scramblings", "seed")):
            raise RecoveryError(
                f"The stages in {out / 'tasks' / name} saw different items. Remove it and run again."
            )
    items, too_long = item_table(tasks, config.regression.predictor)
    if (reason := obstacle(items)) and not config.stages:
        log.warning("The regression is left out. %s", reason)
        return

    def work() -> Outcome:
        draws, facts = fit(items, config.regression, config.seed)
        summary = summarise(draws)
        write_csv(out / "regression" / "items.csv", items)
        write_csv(out / "regression" / "summary.csv", summary)
        return draws, facts | {"too_long_items": too_long, "summary": summary.to_json(orient="records")}

    settings = asdict(config.regression) | {"items": fingerprint(items.to_csv()), "seed": config.seed}
    stage_of(out, "regression").run(settings, work, "Fitting the regression")
