"""Planning a redundancy study: the inputs are read once, all is settled, and every mistake is refused.

What needs torch comes last, so that a mistake in the config, a task or the corpus is named at once.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import from_folder, locate, uses_bf16
from recovery_hf.corpora.corpus import GRAMMAR, STDIN
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.experiments.redundancy.config import KIND, NEEDS_NUMPYRO, STAGES, RedundancyConfig, filled_in
from recovery_hf.experiments.redundancy.items import TaskData, digest, read_task
from recovery_hf.languages.shuffle import WordShuffle
from recovery_hf.pairs.build import build_dataset, survey, try_language
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.runs.storage import fingerprint, is_finished, read_manifest, refuse_changes, refuse_occupied

if TYPE_CHECKING:
    from recovery_hf.experiments.redundancy.classifiers import Classifier

log = logging.getLogger(__name__)

_USING_THE_REORDERER = {"validation", "grammar", "pmi"}


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`asked` is the config as it is stored, and `config` has its tasks filled in.

    `lang` is the reordering model's natural language, if one is used and that is known. `left_out` gives the
    reason for each such stage. `settings` are what each stage's folder will store, but for its models.
    """

    asked: RedundancyConfig
    config: RedundancyConfig
    out: Path
    stages: Sequence[str]
    left_out: Mapping[str, str]
    tasks: Sequence[TaskData]
    lang: str | None = None
    classifiers: Mapping[str, "Classifier"] = field(default_factory=dict)
    settings: Mapping[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def reordering_model(self) -> str | Path:
        return self.config.reordering_model or self.out / "model"

    def describe(self) -> list[str]:
        """The reordering model, each task, and the stages. Work that is already stored counts too."""
        config, lines = self.config, []
        if "model" in self.stages:
            corpus = f"{config.corpus.name} ({self.lang})"
            lines.append(f"reordering model: {config.training.base_model}, to be trained on {corpus}")
        elif _USING_THE_REORDERER & set(self.stages):
            lines.append(f"reordering model: {self.reordering_model}")
        for data in self.tasks:
            items = f"{len(data.sample(config.seed)):,} of {len(data.items):,} items"
            lines.append(f"{data.task.name} ({data.lang}): {items}, classified by {data.task.classifier}")
        lines.append(f"stages: {', '.join(self.stages)}")
        return lines + [f"left out: {stage}. {reason}" for stage, reason in self.left_out.items()]


def plan(asked: RedundancyConfig, only: Sequence[str] = ()) -> Plan:
    """With `only`, just those tasks. Nothing is stored, and only a given reorderer's weights are fetched."""
    config, out = filled_in(asked, only), Path(asked.out)
    refuse_occupied(out, KIND)
    impossible: dict[str, str] = {}
    if config.reordering_model:
        impossible |= dict.fromkeys(("pairs", "model", "validation"), "A trained reordering model was given.")
    if not config.tasks:
        impossible |= dict.fromkeys(("consistency", "pmi", "regression"), "There are no tasks.")
    elif find_spec("numpyro") is None:
        impossible["regression"] = NEEDS_NUMPYRO
    stages = [stage for stage in STAGES if stage in config.stages or not config.stages]
    tasks = [read_task(task) for task in config.tasks] if {"consistency", "pmi"} & set(stages) else []
    for data in tasks:
        report_dropped(data.task.name, data.dropped)
        if data.task.items and data.task.items < len(data.items):
            counts = data.task.name, data.task.items, len(data.items)
            log.info("%s: a random %d of its %d items. --items sets the number.", *counts)
    draft = Plan(asked=asked, config=config, out=out, stages=stages, left_out={}, tasks=tasks)
    draft = _without(draft, impossible)
    _check_earlier_stages(draft)
    draft = _with_models(replace(draft, lang=_corpus_lang(draft)))
    if "grammar" in draft.stages and {draft.lang, *(data.lang for data in tasks)} - {None, "en"}:
        draft = _without(draft, {"grammar": "The grammar check is in English, and this study's text is not."})
    return _with_settings(draft)


def _without(draft: Plan, impossible: Mapping[str, str]) -> Plan:
    """A stage that cannot run is an error if it was asked for by name, and is left out if not."""
    reasons = {stage: reason for stage, reason in impossible.items() if stage in draft.stages}
    for stage, reason in reasons.items():
        if draft.config.stages:
            raise RecoveryError(f"The `{stage}` stage cannot run. {reason}")
    stages = [stage for stage in draft.stages if stage not in reasons]
    return replace(draft, stages=stages, left_out={**draft.left_out, **reasons})


def _check_earlier_stages(draft: Plan) -> None:
    needed, stages = [], set(draft.stages)
    if stages & _USING_THE_REORDERER and not draft.config.reordering_model:
        needed.append("model")
    if stages & {"model", "validation"}:
        needed.append("pairs")
    if "regression" in stages:
        for task in draft.config.tasks:
            needed += [f"tasks/{task.name}/consistency", f"tasks/{task.name}/pmi"]
    for folder in map(draft.out.joinpath, needed):
        if folder.name not in stages and not is_finished(folder):
            other = ", or give --reordering-model" if folder.name == "model" else ""
            raise RecoveryError(f"{folder} is not finished. Run the `{folder.name}` stage first{other}.")


def build_pairs(config: RedundancyConfig) -> PairDataset:
    """Of a finished dataset, this only checks that the corpus and the settings are the same."""
    splits, folder = Splits(seed=config.seed, test_size=0), Path(config.out, "pairs")
    return build_dataset(WordShuffle(), config.corpus, folder, splits, draws=config.scramblings, unit="token")


def _corpus_lang(draft: Plan) -> str | None:
    """The corpus's natural language, once it is sure that the stages can use the corpus."""
    config, folder = draft.config, draft.out / "pairs"
    if not {"pairs", "model", "validation"} & set(draft.stages):
        return None
    if config.corpus.source == STDIN:
        raise RecoveryError("A study reads its corpus more than once, so give a file, not standard input.")
    if is_finished(folder):
        pairs = build_pairs(config) if "pairs" in draft.stages else load_pairs(folder)
        lang, held_out = pairs.lang, len(pairs.splits["validation"])
    else:
        found = survey(config.corpus, Splits(seed=config.seed, test_size=0), None, ())
        try_language(WordShuffle(), found, Units("token"))
        lang, held_out = found.lang, found.lines["validation"]
    if "validation" in draft.stages and not held_out:
        raise RecoveryError(f"{config.corpus.name} leaves no validation sentence. Give more lines.")
    return lang


def _with_models(draft: Plan) -> Plan:
    """A mistyped name, or a model of another natural language, should not show after hours of training."""
    config, lang, stages = draft.config, draft.lang, set(draft.stages)
    if stages <= {"pairs", "regression", "report"}:
        return draft
    base = locate(config.training.base_model, weights=False) if "model" in stages else None
    from recovery_hf.core.reordering import check_lang, model_lang
    from recovery_hf.experiments.redundancy.classifiers import find_classifier
    from recovery_hf.experiments.redundancy.reordering_model import check_base_model, reorderer_settings

    if base:
        check_base_model(config.training, base, str(lang))
        refuse_changes(draft.out / "model", reorderer_settings(config.training))
    if stages & _USING_THE_REORDERER:
        models = {f"estimation.{key}": getattr(config.estimation, key) for key in ("prior", "reranker")}
        if not base:
            trained = from_folder("AutoConfig", locate(draft.reordering_model, weights=False))
            lang = model_lang(str(draft.reordering_model), trained)
        elif Path(config.training.base_model).is_dir() and not config.estimation.prior:
            raise RecoveryError("The base model is a folder, so give `prior` under `estimation`.")
        langs = {data.task.name: data.lang for data in draft.tasks if "pmi" in stages}
        for name, task_lang in langs.items():
            if lang and task_lang != lang:
                raise RecoveryError(
                    f"The reordering model is for `{lang}`, and {name} is in `{task_lang}`. Give a corpus or "
                    f"a --reordering-model in `{task_lang}`, or --stages consistency,report. If both are in "
                    "one natural language, name it with --lang."
                )
        for key, name in models.items():
            if name:
                description = from_folder("AutoConfig", locate(name, weights=False))
                for text_lang in {lang} if lang else langs.values():
                    check_lang(name, description, str(text_lang), f"`{key}`")
    bf16 = uses_bf16(config.classifier_precision)
    classified = draft.tasks if "consistency" in stages else []
    classifiers = {data.task.name: find_classifier(data, bf16) for data in classified}
    return replace(draft, lang=lang, classifiers=classifiers)


def _with_settings(draft: Plan) -> Plan:
    """Refuses a stage's folder that was made with other settings."""
    config, out = draft.config, draft.out
    draws: dict[str, Any] = {"scramblings": config.scramblings, "seed": config.seed}
    decoding = draws | {"decoder": config.estimation.decoder, "beams": config.estimation.beams}
    decoding["reranker_weight"] = config.estimation.reranker_weight if config.estimation.reranker else None
    scoring = decoding | {
        "keep_unknown": config.estimation.keep_unknown,
        "reconstructions": config.reconstructions or config.scramblings,
        "reconstructed_sentences": config.reconstructed_sentences,
    }
    settings = {"validation": scoring, "grammar": decoding | {"sentences": config.grammar_sentences}}
    if "validation" in draft.stages and is_finished(out / "validation"):
        settings["validation"] = scoring | {
            "sentences": fingerprint(held_out_sentences(config).text.tolist())
        }
    for data in draft.tasks:
        name, items = data.task.name, data.sample(config.seed)
        sentences = fingerprint(task_sentences(data, config.seed).text.tolist())
        settings[f"tasks/{name}/pmi"] = scoring | {"items": digest(items), "sentences": sentences}
        if classifier := draft.classifiers.get(name):
            settings[f"tasks/{name}/consistency"] = draws | {
                "items": digest(items),
                "texts": data.task.texts,
                "lang": data.lang,
                "synthetic": data.task.source == GRAMMAR,
                "classifier": classifier.version,
                "classifier_precision": config.classifier_precision,
                "outputs": classifier.labels,
                "inputs": fingerprint([classifier.request(item.cells) for item in items]),
            }
    settings = {folder: known for folder, known in settings.items() if Path(folder).name in draft.stages}
    if "regression" in draft.stages:
        _refuse_other_tasks(out, [task.name for task in config.tasks])
        settings["regression"] = asdict(config.regression) | {"seed": config.seed}
        del settings["regression"]["comparisons"]
        for name in config.regression.comparisons:
            settings[f"regression/{name}"] = settings["regression"] | {"predictor": name}
    for folder, known in settings.items():
        refuse_changes(out / folder, known)
    scored = [folder for folder in settings if Path(folder).name in _USING_THE_REORDERER]
    if scored and (config.reordering_model or is_finished(out / "model")):
        from recovery_hf.experiments.redundancy.sentence import load_reorderer

        reorderer = load_reorderer(draft.reordering_model, config.estimation)
        for folder in scored:
            refuse_changes(out / folder, reorderer.versions(with_prior=folder != "grammar"))
    return replace(draft, settings=settings)


def _refuse_other_tasks(out: Path, names: list[str]) -> None:
    """A task that was scored but gave no item is rightly missing from the fit."""
    if is_finished(out / "regression"):
        fitted = read_manifest(out / "regression")["facts"]["tasks"]
        new = [name for name in names if not is_finished(out / "tasks" / name / "pmi")]
        if set(new) - set(fitted) or set(fitted) - set(names):
            raise RecoveryError(
                f"{out / 'regression'} is of other tasks ({', '.join(fitted)}). Remove it to fit these."
            )


def held_out_sentences(config: RedundancyConfig) -> pd.DataFrame:
    validation = load_pairs(Path(config.out, "pairs")).splits["validation"]
    texts = pd.DataFrame({"text": validation.to_dict()["text"]}).drop_duplicates()
    return texts.iloc[default_rng(config.seed).permutation(len(texts))[: config.validation_sentences]]


def task_sentences(data: TaskData, seed: int) -> pd.DataFrame:
    items = data.sample(seed)
    rows = [
        (item.row, column, text)
        for item, sentences in zip(items, data.sentences(items), strict=True)
        for column, cell in sentences.items()
        for text in cell
    ]
    if 2 * len({row for row, _, text in rows if " " in text}) < len(items):
        raise RecoveryError(
            f"Most items of {data.task.name} have no sentence of two words, so scrambling would not change "
            "them. If the script has no spaces, put them between the words first."
        )
    return pd.DataFrame(rows, columns=["row", "column", "text"])
