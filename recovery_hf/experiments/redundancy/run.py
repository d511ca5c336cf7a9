"""Running the stages that a plan names. Each is done once, and kept."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.corpora.corpus import settings_without_secrets
from recovery_hf.experiments.redundancy.config import KIND, ReorderingConfig
from recovery_hf.experiments.redundancy.items import TaskData
from recovery_hf.experiments.redundancy.measures import check_grammar, measure_consistency, measure_pmi
from recovery_hf.experiments.redundancy.plan import Plan, build_pairs, held_out_sentences
from recovery_hf.experiments.redundancy.regression import fit, summarise
from recovery_hf.experiments.redundancy.reorderer import load_reorderer
from recovery_hf.experiments.redundancy.report import build_report
from recovery_hf.experiments.redundancy.results import classifier_fault, read_results, regression_rows
from recovery_hf.experiments.redundancy.training import train_reordering_model
from recovery_hf.report.page import Unsupported
from recovery_hf.runs import storage
from recovery_hf.runs.config import Settings, as_settings
from recovery_hf.runs.stage import Outcome, Stage, Stored

log = logging.getLogger(__name__)


def run(plan: Plan) -> Path:
    """Gives the report, or else the folder."""
    config, out = plan.config, plan.out
    for notice in plan.left_out:
        log.info("%s", notice)
    # A download that fails should do so now, and not after hours of training.
    models = [classifier.task.classifier for classifier in plan.classifiers.values()]
    if "model" in plan.stages:
        models += [config.estimation.prior, config.estimation.reranker]
    for name in set(filter(None, models)):
        locate(name)
    with storage.claim(out, KIND, {}):
        if plan.stages != ["report"]:
            names = [task.name for task in config.tasks]
            stored = settings_without_secrets(as_settings(plan.asked))
            storage.write_manifest(out, KIND, {}, tasks=names, config=stored, inherited=plan.asked.inherited)
        if "pairs" in plan.stages and not storage.is_finished(out / "pairs"):
            build_pairs(config)
        if "model" in plan.stages:
            folders: dict = {"dataset": str(out / "pairs"), "out": str(out / "model")}
            train_reordering_model(ReorderingConfig(**asdict(config.training) | folders))
        if "validation" in plan.stages:
            corpus = storage.read_manifest(out / "pairs")["corpus"]
            _pmi(plan, "validation", "held-out sentences", held_out_sentences(config), corpus=corpus)
        if "grammar" in plan.stages:
            reorderer = load_reorderer(plan.reordering_model, config.estimation)
            work = partial(check_grammar, reorderer, config)
            _once(plan, "grammar", reorderer.versions(with_prior=False), work, "Running the grammar check")
        if "consistency" in plan.stages:
            for data in plan.tasks:
                _consistency(plan, data)
        if "pmi" in plan.stages:
            for data in plan.tasks:
                sentences = data.sentences(data.sample(config.seed))
                _pmi(plan, f"tasks/{data.task.name}/pmi", data.task.name, sentences)
        if "regression" in plan.stages:
            _regressions(plan)
        return build_report(out) if "report" in plan.stages else out


def _once(plan: Plan, folder: str, more: Settings, work: Callable[[], Outcome], title: str) -> Stored:
    """`more` holds the settings that follow from earlier stages."""
    settings = {**plan.settings[folder], **more}
    storage.refuse_changes(plan.out / folder, settings)
    return Stage.in_folder(plan.out / folder).run(settings, work, title)


def _pmi(plan: Plan, folder: str, name: str, sentences: pd.DataFrame, **about: str) -> None:
    reorderer = load_reorderer(plan.reordering_model, plan.config.estimation)
    more = about | reorderer.versions(with_prior=True)
    more["sentences"] = storage.fingerprint(sentences.text.tolist())
    work = partial(measure_pmi, reorderer, sentences, plan.config)
    facts = _once(plan, folder, more, work, f"Estimating PMI on {name}").facts
    if facts["with_unknown"] or facts["too_long"]:
        counts = name, facts["sentences"], facts["with_unknown"], facts["too_long"]
        log.info("%s: of %d sentences, %d hold an <unk>, and %d are too long to score.", *counts)


def _consistency(plan: Plan, data: TaskData) -> None:
    name, config, total = data.task.name, plan.config, len(data.items)
    if data.task.items and data.task.items < total:
        log.info("%s: a random %d of its %d items. --items sets the number.", name, data.task.items, total)
    work = partial(measure_consistency, data, plan.classifiers[name], config.scramblings, config.seed)
    stage = _once(plan, f"tasks/{name}/consistency", {}, work, f"Classifying {name}")
    too_long = stage.facts["too_long_items"], stage.facts["too_long_scramblings"]
    if any(too_long):
        log.info("%s: %d items and %d scramblings are too long for the classifier.", name, *too_long)
    fault = classifier_fault(name, stage)
    if fault:
        log.warning("%s So it gets no consistency.", fault)
    else:
        counts = name, stage.facts["accuracy"], stage.table.consistent.sum(), stage.table.scramblings.sum()
        log.info("%s: accuracy %.3f; right answers survive %d of %d scramblings.", *counts)


def _regressions(plan: Plan) -> None:
    tasks = read_results(plan.out).tasks
    for folder in ("regression", *(f"regression/{name}" for name in plan.config.regression.comparisons)):
        predictor = plan.settings[folder]["predictor"]
        try:
            rows, left_out = regression_rows(tasks, predictor, plan.config.seed)
        except Unsupported as needs:
            if folder == "regression" and plan.config.stages:
                raise RecoveryError(f"The regression cannot be fitted. {needs}") from None
            log.info("Left out: %s. %s", folder, needs)
            if folder == "regression":
                return
        else:
            work, title = partial(_fit, plan, folder, rows, left_out), f"Fitting the regression: {predictor}"
            _once(plan, folder, {"items": storage.fingerprint(rows.to_csv())}, work, title)


def _fit(plan: Plan, folder: str, rows: pd.DataFrame, left_out: int) -> Outcome:
    draws, facts = fit(rows, plan.config.regression, plan.config.seed)
    summary = summarise(draws)
    storage.write_csv(plan.out / folder / "items.csv", rows)
    storage.write_csv(plan.out / folder / "summary.csv", summary)
    return draws, facts | {"too_long_items": left_out, "summary": summary.to_json(orient="records")}
