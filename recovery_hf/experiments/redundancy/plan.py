"""Planning a redundancy study: the inputs are read once, all is settled, and every mistake is refused.

What needs torch comes last, so that a mistake in the config, a task or the corpus is named at once.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import ORDERING_MODEL
from recovery_hf.core.loading import from_folder, locate, uses_bf16
from recovery_hf.corpora.corpus import GRAMMAR, STDIN
from recovery_hf.corpora.selection import read_lines, report_dropped
from recovery_hf.experiments.redundancy.config import KIND, NEEDS_NUMPYRO, STAGES, RedundancyConfig, filled_in
from recovery_hf.experiments.redundancy.items import TaskData, digest, read_task, single_spaced
from recovery_hf.languages.shuffle import WordShuffle
from recovery_hf.pairs.build import build_dataset, survey, try_language
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.pairs.splitting import Sources
from recovery_hf.runs.storage import fingerprint, is_finished, read_manifest, refuse_changes, refuse_occupied

if TYPE_CHECKING:
    from recovery_hf.experiments.redundancy.classifiers import Classifier

_USING_THE_REORDERER = {"validation", "grammar", "pmi"}
# A few sentences, such as "Thank you very much.", are in any corpus.
_MOST_SHARED = 0.05


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`asked` is the config as it is stored, and `config` has its tasks filled in.

    `lang` is the reordering model's natural language, if one is used and that is known. `left_out` says which
    stages cannot run, and why. `settings` are what each stage's folder will store, but for its models.
    """

    asked: RedundancyConfig
    config: RedundancyConfig
    out: Path
    stages: Sequence[str]
    left_out: Sequence[str] = ()
    tasks: Sequence[TaskData] = ()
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
        return [*lines, f"stages: {', '.join(self.stages)}", *self.left_out]


def plan(asked: RedundancyConfig, only: Sequence[str] = ()) -> Plan:
    """With `only`, just those tasks. Nothing is stored, and only a given reorderer's weights are fetched."""
    config, out = filled_in(asked, only), Path(asked.out)
    refuse_occupied(out, KIND)
    stages = [stage for stage in STAGES if stage in config.stages or not config.stages]
    draft = Plan(asked=asked, config=config, out=out, stages=stages)
    if config.reordering_model:
        draft = _without(draft, "No reordering model is to be trained.", "pairs", "model", "validation")
    if not config.tasks:
        draft = _without(draft, "There are no tasks.", "consistency", "pmi", "regression")
    if find_spec("numpyro") is None:
        draft = _without(draft, NEEDS_NUMPYRO, "regression")
    if {"consistency", "pmi"} & set(draft.stages):
        draft = replace(draft, tasks=list(map(read_task, config.tasks)))
    _check_earlier_stages(draft)
    if config.reordering_model == ORDERING_MODEL and any(data.lang != "en" for data in draft.tasks):
        reason = f"{ORDERING_MODEL} knows only English: give a causal LM for this text as --reordering-model."
        draft = _without(draft, reason, "grammar", "pmi", "regression")
    draft = _with_models(replace(draft, lang=_corpus_lang(draft)))
    if {draft.lang, *(data.lang for data in draft.tasks)} - {None, "en"}:
        draft = _without(draft, "The grammar check is in English, and this study's text is not.", "grammar")
    _check_sentences(draft)
    return _with_settings(draft)


def _without(draft: Plan, reason: str, *stages: str) -> Plan:
    """A stage that cannot run is an error if it was asked for by name, and is left out if not."""
    dropped = [stage for stage in stages if stage in draft.stages]
    if not dropped:
        return draft
    if draft.config.stages:
        raise RecoveryError(f"The `{dropped[0]}` stage cannot run. {reason}")
    notices = [*draft.left_out, f"{reason} Left out: {', '.join(dropped)}."]
    return replace(draft, stages=[stage for stage in draft.stages if stage not in dropped], left_out=notices)


def _check_earlier_stages(draft: Plan) -> None:
    needed, stages = [], set(draft.stages)
    if stages == {"report"} and not is_finished(draft.out):
        raise RecoveryError(f"{draft.out} holds no study to report on. Run the other stages first.")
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
        found = survey(Sources(config.corpus, Splits(seed=config.seed, test_size=0)))
        try_language(WordShuffle(), found, Units("token"))
        lang, held_out = found.lang, found.lines["validation"]
    if "validation" in draft.stages and not held_out:
        raise RecoveryError(f"{config.corpus.name} leaves no validation sentence. Give more lines.")
    return lang


def _check_sentences(draft: Plan) -> None:
    """Scrambling must change a task's sentences, and the reordering model must not be trained on them."""
    trains = {"model", "pmi"} <= set(draft.stages) and not is_finished(draft.out / "model")
    lines = set(map(single_spaced, read_lines(draft.config.corpus, Counter()))) if trains else set()
    for data in draft.tasks:
        name, sentences = data.task.name, data.sentences(data.sample(draft.config.seed))
        report_dropped(name, data.dropped)
        if sentences.text.str.contains(" ").groupby(sentences.row).any().mean() < 0.5:
            raise RecoveryError(
                f"Most items of {name} have no sentence of two words, so scrambling would not change them. "
                "If the script has no spaces, put them between the words first."
            )
        cells = sentences.groupby(["row", "column"]).text.transform(" ".join)
        shared = (sentences.text.isin(lines) | cells.isin(lines)).mean()
        if shared > _MOST_SHARED:
            raise RecoveryError(
                f"The corpus holds {shared:.0%} of the sentences of {name}, so the reordering model would "
                "learn them by heart. Give a corpus of other text."
            )


def _with_models(draft: Plan) -> Plan:
    """A mistyped name, or a model of another natural language, should not show after hours of training."""
    config, lang, stages = draft.config, draft.lang, set(draft.stages)
    if stages <= {"pairs", "regression", "report"}:
        return draft
    base = locate(config.training.base_model, weights=False) if "model" in stages else None
    from recovery_hf.core.reordering import check_lang, model_lang
    from recovery_hf.experiments.redundancy.classifiers import find_classifier
    from recovery_hf.experiments.redundancy.finetune import check_base_model, reorderer_settings

    if base:
        check_base_model(config.training, base, str(lang))
        refuse_changes(draft.out / "model", reorderer_settings(config.training))
    if stages & _USING_THE_REORDERER:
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
        for name in filter(None, (config.estimation.prior, config.estimation.reranker)):
            description = from_folder("AutoConfig", locate(name, weights=False))
            for text_lang in {lang} if lang else langs.values():
                check_lang(name, description, str(text_lang), "`estimation.prior` or `estimation.reranker`")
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
    settings = {"validation": dict(scoring), "grammar": decoding | {"sentences": config.grammar_sentences}}
    if "validation" in draft.stages and is_finished(out / "validation"):
        settings["validation"]["sentences"] = fingerprint(held_out_sentences(config).text.tolist())
    for data in draft.tasks:
        name, items = data.task.name, data.sample(config.seed)
        # Whichever stage runs now, the regression will need both to have seen the same items.
        common = draws | {"items": digest(items)}
        for stage in ("consistency", "pmi"):
            refuse_changes(out / "tasks" / name / stage, common)
        sentences = fingerprint(data.sentences(items).text.tolist())
        settings[f"tasks/{name}/pmi"] = scoring | common | {"sentences": sentences}
        if name in draft.classifiers:
            classifier = draft.classifiers[name]
            settings[f"tasks/{name}/consistency"] = common | {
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
        from recovery_hf.experiments.redundancy.reorderer import load_reorderer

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
