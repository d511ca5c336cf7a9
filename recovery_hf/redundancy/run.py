"""The stages, in order, each with the settings that identify its result."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.corpora.corpus import GRAMMAR
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.words import WordShuffle
from recovery_hf.pairs.build import build_dataset
from recovery_hf.pairs.dataset import load_pairs
from recovery_hf.pairs.splits import Splits
from recovery_hf.redundancy import reordering_model
from recovery_hf.redundancy.classifiers import Classifier, find_classifier
from recovery_hf.redundancy.config import STAGES, RedundancyConfig, Stage
from recovery_hf.redundancy.consistency import chance_warning, measure_consistency
from recovery_hf.redundancy.items import TaskData, digest, read_task
from recovery_hf.redundancy.measures import check_grammar, measure_pmi, task_sentences
from recovery_hf.redundancy.recipes import ReorderingConfig
from recovery_hf.redundancy.regression import fit, item_table, obstacle, summarise
from recovery_hf.redundancy.results import KIND, NEEDS_NUMPYRO, task_folder
from recovery_hf.redundancy.sentence import Reorderer, load_reorderer
from recovery_hf.redundancy.stored import Outcome, required, run_stage
from recovery_hf.report.tables import write_csv
from recovery_hf.standalone.loading import locate
from recovery_hf.standalone.reordering import renormalises
from recovery_hf.storage import MANIFEST, claim, fingerprint, read_manifest, write_manifest

log = logging.getLogger(__name__)


def run_redundancy(config: RedundancyConfig) -> Path:
    """Run the stages that are asked for and not yet done. Gives the report, or else the folder."""
    out, stages = Path(config.out), _stages(config)
    tasks = [read_task(task) for task in config.tasks] if stages & {"consistency", "pmi"} else []
    for data in tasks:
        report_dropped(data.task.name, data.dropped)
    classifiers = [(data, find_classifier(data)) for data in tasks] if "consistency" in stages else []
    _fetch_models(config, stages)
    reorderer = cache(partial(_reorderer, config))
    with claim(out, KIND, {}):
        if stages != {"report"}:
            write_manifest(out, KIND, {}, tasks=[task.name for task in config.tasks])
        if "pairs" in stages:
            splits = Splits(seed=config.seed, test_size=0)
            build_dataset(WordShuffle(), config.corpus, out / "pairs", splits, draws=config.scramblings)
        if "model" in stages:
            job = ReorderingConfig(
                **asdict(config.training), dataset=str(out / "pairs"), out=str(out / "model")
            )
            reordering_model.train_reordering_model(job)
        if "validation" in stages:
            _validation(config, reorderer())
        if "grammar" in stages:
            _grammar(config, reorderer())
        for data, classifier in classifiers:
            _consistency(config, data, classifier)
        for data in tasks if "pmi" in stages else ():
            folder = task_folder(out, data.task.name, "pmi")
            about = {"items": digest(data.sample(config.seed))}
            _pmi(config, reorderer(), task_sentences(data, config.seed), folder, data.task.name, about)
        if "regression" in stages:
            _regression(config)
        if "report" in stages:
            from recovery_hf.redundancy.report import write_redundancy_report

            return write_redundancy_report(out)
    return out


def _stages(config: RedundancyConfig) -> set[Stage]:
    """A stage that cannot run is an error if it was asked for by name, and is passed over aloud if not."""
    impossible: dict[Stage, str] = {}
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


def _fetch_models(config: RedundancyConfig, stages: set[Stage]) -> None:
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


def _reorderer(config: RedundancyConfig) -> Reorderer:
    own = Path(config.out) / "model"
    trained = (own / MANIFEST).is_file() and read_manifest(own, reordering_model.KIND)["finished"]
    if not (config.reordering_model or trained):
        raise RecoveryError(f"{own} holds no model. Run the `model` stage first, or give --reordering-model.")
    return load_reorderer(config.reordering_model or own, config.estimation)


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
    folder: Path,
    name: str,
    about: Mapping[str, str],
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
    facts = run_stage(folder, f"Estimating PMI on {name}", settings, work).facts
    if facts["with_unknown"] or facts["too_long"]:
        counts = name, facts["sentences"], facts["with_unknown"], facts["too_long"]
        log.info("%s: of %d sentences, %d hold an <unk>, and %d are too long to score.", *counts)


def _validation(config: RedundancyConfig, reorderer: Reorderer) -> None:
    pairs = load_pairs(Path(config.out) / "pairs")
    texts = pd.Series(pairs.splits["validation"].to_dict()["text"], name="text").drop_duplicates()
    if texts.empty:
        raise RecoveryError(f"{pairs.corpus} is too small to leave a validation sentence. Give more lines.")
    sample = texts.iloc[default_rng(config.seed).permutation(len(texts))[: config.validation_sentences]]
    folder = Path(config.out) / "validation"
    _pmi(config, reorderer, sample.to_frame(), folder, "held-out sentences", {"corpus": pairs.corpus})


def _grammar(config: RedundancyConfig, reorderer: Reorderer) -> None:
    settings = _decoding(config, reorderer) | {"sentences": config.grammar_sentences}
    work = partial(check_grammar, reorderer, config.grammar_sentences, config.scramblings, config.seed)
    run_stage(Path(config.out) / "grammar", "Running the grammar check", settings, work)


def _consistency(config: RedundancyConfig, data: TaskData, classifier: Classifier) -> None:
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
    stage = run_stage(
        task_folder(Path(config.out), name, "consistency"), f"Classifying {name}", settings, work
    )
    facts, kept, asked = stage.facts, stage.table.consistent.sum(), stage.table.scramblings.sum()
    log.info(
        "%s: accuracy %.3f; right answers survive %d of %d scramblings.", name, facts["accuracy"], kept, asked
    )
    if facts["too_long_items"] or facts["too_long_scramblings"]:
        counts = name, facts["too_long_items"], facts["too_long_scramblings"]
        log.warning("%s: %d items and %d scramblings are too long for the classifier.", *counts)
    if facts["near_chance"]:
        log.warning(chance_warning(name, facts))


def _regression(config: RedundancyConfig) -> None:
    out = Path(config.out)
    tasks = {
        task.name: (
            required(task_folder(out, task.name, "consistency"), "consistency"),
            required(task_folder(out, task.name, "pmi"), "pmi"),
        )
        for task in config.tasks
    }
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
    run_stage(out / "regression", "Fitting the regression", settings, work)
