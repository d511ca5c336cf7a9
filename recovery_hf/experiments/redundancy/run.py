"""Running the stages in order. What can be checked without a model is checked before torch is imported."""

import logging
from importlib.util import find_spec
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import locate
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.experiments.redundancy.config import KIND, STAGES, RedundancyConfig, StageName
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.experiments.redundancy.report import write_redundancy_report
from recovery_hf.experiments.redundancy.results import NEEDS_NUMPYRO
from recovery_hf.languages.words import WordShuffle
from recovery_hf.pairs.build import build_dataset
from recovery_hf.pairs.splits import Splits
from recovery_hf.runs.config import Settings
from recovery_hf.runs.storage import claim, refuse_occupied, write_manifest

log = logging.getLogger(__name__)


def run_redundancy(config: RedundancyConfig, begun: Settings) -> Path:
    """Run the stages that are asked for and not yet done. Gives the report, or else the folder."""
    out, wanted = Path(config.out), _stages(config)
    refuse_occupied(out, KIND)
    tasks = [read_task(task) for task in config.tasks] if wanted & {"consistency", "pmi"} else []
    for data in tasks:
        report_dropped(data.task.name, data.dropped)
        if (sampled := len(data.sample(config.seed))) < len(data.items):
            log.info(
                "%s: a random %d of its %d items. --items sets the number.",
                data.task.name,
                sampled,
                len(data.items),
            )
    _fetch_models(config, wanted)
    with claim(out, KIND, {}):
        if wanted != {"report"}:
            write_manifest(out, KIND, {}, tasks=[task.name for task in config.tasks], **begun)
        if "pairs" in wanted:
            splits = Splits(seed=config.seed, test_size=0)
            build_dataset(WordShuffle(), config.corpus, out / "pairs", splits, draws=config.scramblings)
        if wanted - {"pairs", "report"}:
            from recovery_hf.experiments.redundancy.stages import MODEL_STAGES, Inputs

            inputs = Inputs(config, tasks, classify="consistency" in wanted)
            for name, do_stage in MODEL_STAGES.items():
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
    if "consistency" in stages:
        names += (str(task.classifier) for task in config.tasks)
    for name in dict.fromkeys(names):
        locate(name)
