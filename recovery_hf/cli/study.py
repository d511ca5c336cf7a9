"""`recovery-hf study`"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recovery_hf.cli.flags import add_flags, add_set_flag, given, with_assignments
from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.experiments.recovery.config import StudyConfig, load_study
from recovery_hf.runs.config import preset_names

_OF_THE_TRAINING_TEXT = ("label", "first", "sample", "config", "split", "revision", "file", "members")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    presets = ", ".join(preset_names("study"))
    add(
        "source",
        metavar="config",
        nargs="?",
        help=f"A YAML file, or a preset: {presets}. Default: quickstart; with --corpus, text; and with "
        "--pretrain-only too, text-pretraining.",
    )
    add("--out", help="The output folder. Default: results/NAME, after the config and the corpus.")
    add(
        "--corpus",
        help="Your own text: a file, folder, URL or Hub dataset. It replaces the config's corpora.",
    )
    add("--test-corpus", help="The test set for --corpus. Default: lines held out of it.")
    add("--data-dir", help="A folder with local copies of the files that the config would download.")
    add_set_flag(parser, "train.steps=200")
    add("--shard", metavar="I/N", help="Do only part I of N of the runs. Shards may share the output folder.")
    add("--launcher", metavar="COMMAND", help='Start each training with this, such as "accelerate launch".')
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="How many runs go at once, on one thread each. At most 512. Default: one for each core with "
        "small models on a CPU, else 1.",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--dry-run", action="store_true", help="Check every input, and print the plan.")
    mode("--prefetch", dest="stage", action="store_const", const="data", help="The same as --stage data.")
    mode(
        "--stage",
        choices=["fetch", "data", "train", "score"],
        help="Do only part of the work. fetch stops after the downloads, and data after the datasets. train "
        "leaves out the scoring, and score the training.",
    )
    add_flags(parser, StudyConfig)
    add_flags(parser.add_argument_group("for --corpus and --test-corpus"), Corpus, skip=("lang",))


def run(arguments: argparse.Namespace) -> int:
    settings = _settings(arguments)
    source = _default_preset(settings) if arguments.source is None else arguments.source
    config = load_study(source, settings, arguments.data_dir)
    from recovery_hf.experiments.recovery.plan import plan
    from recovery_hf.experiments.recovery.run import run_study
    from recovery_hf.experiments.recovery.timing import Clock

    name = Path(source).stem + (f"-{config.corpora[0].name}" if arguments.corpus else "")
    out = Path(arguments.out or Path("results", name))
    options = {"shard": arguments.shard, "launcher": arguments.launcher, "jobs": arguments.jobs}
    if arguments.dry_run:
        with TemporaryDirectory() as scratch:
            planned = plan(config, out, scratch=Path(scratch), **options)
        print(*planned.describe(), sep="\n")
        Clock(planned).announce()
        return 0
    outcome = run_study(config, out, stage=arguments.stage or "all", **options)
    summary = outcome.summary
    if summary:
        print(summary)
    if outcome.report:
        scores = "learnability.csv" if config.pretrain_only else "results.csv"
        print(f"Report: {outcome.report}\nScores: {out / scores}", file=sys.stderr)
    for failed, reason in outcome.failures.items():
        print(f"recovery-hf: failed: {failed}. {reason}", file=sys.stderr)
    return 1 if outcome.failures else 0


def _default_preset(settings: dict[str, Any]) -> str:
    if "corpora" not in settings:
        return "quickstart"
    return "text-pretraining" if settings.get("pretrain_only") else "text"


def _settings(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = given(arguments, StudyConfig)
    reading = given(arguments, Corpus)
    reading.pop("lang", None)
    if arguments.corpus:
        corpus = {"train": reading | {"source": arguments.corpus}}
        if arguments.test_corpus:
            whole = {key: value for key, value in reading.items() if key not in _OF_THE_TRAINING_TEXT}
            corpus["test"] = whole | {"source": arguments.test_corpus}
        settings["corpora"] = [corpus]
        settings["only"] = []  # It names the corpora that have just been replaced.
    elif reading or arguments.test_corpus:
        raise RecoveryError(
            "--test-corpus and reading options go with --corpus. In a config, set them beside `source:`."
        )
    return with_assignments(settings, arguments.set)
