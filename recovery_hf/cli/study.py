"""`recovery-hf study`"""

import argparse
import sys
from pathlib import Path
from typing import Any

from recovery_hf.cli.flags import (
    add_flags,
    add_reading_flags,
    add_set_flag,
    given,
    given_reading,
    with_assignments,
)
from recovery_hf.core.errors import RecoveryError
from recovery_hf.experiments.recovery.config import StudyConfig, load_study
from recovery_hf.runs.config import preset_names

_CUTTING = ("paragraphs", "sentences")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    presets = ", ".join(preset_names("study"))
    add(
        "config",
        nargs="?",
        default="quickstart",
        help=f"A YAML file, or a preset: {presets}. Default: quickstart.",
    )
    add("--out", help="The output folder. Default: results/NAME, after the config and the corpus.")
    add("--corpus", help="Use this corpus in place of the config's: a file, folder, URL or Hub dataset.")
    add("--test-corpus", help="Its test set. Default: lines held out of it.")
    add_reading_flags(parser, "its text", *_CUTTING)
    add("--data-dir", help="A folder with local copies of the files that the config would download.")
    add_set_flag(parser, "train.steps=200")
    add(
        "--shard", metavar="I/N", help="Do every N-th run, from the I-th. Shards may share the output folder."
    )
    add("--launcher", metavar="COMMAND", help='Start each training with this, such as "accelerate launch".')
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="Runs side by side, with one thread each. At most 512. Default: one to a core for small models "
        "on a CPU, else 1.",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--dry-run", action="store_true", help="List the runs and their work, and check every input.")
    mode(
        "--prefetch",
        action="store_true",
        help="The same as --stage data.",
    )
    mode(
        "--stage",
        choices=["fetch", "data", "train", "score"],
        help="Stop after the downloads, or the datasets; or do only this half of each run.",
    )
    add_flags(parser, StudyConfig)


def run(arguments: argparse.Namespace) -> int:
    config = load_study(arguments.config, _settings(arguments), arguments.data_dir)
    from recovery_hf.experiments.recovery.run import check_study, run_study

    name = Path(arguments.config).stem + (f"-{config.corpora[0].name}" if arguments.corpus else "")
    out = Path(arguments.out or Path("results", name))
    if arguments.dry_run:
        print(*check_study(config, out, arguments.shard), sep="\n")
        return 0
    stage: Any = "data" if arguments.prefetch else arguments.stage or "all"
    outcome = run_study(
        config, out, shard=arguments.shard, stage=stage, launcher=arguments.launcher, jobs=arguments.jobs
    )
    if outcome.summary:
        print(outcome.summary)
    if outcome.report:
        scores = "learnability.csv" if config.pretrain_only else "results.csv"
        print(f"Report: {outcome.report}\nScores: {out / scores}", file=sys.stderr)
    for failed, reason in outcome.failures.items():
        print(f"recovery-hf: failed: {failed}. {reason}", file=sys.stderr)
    return 1 if outcome.failures else 0


def _settings(arguments: argparse.Namespace) -> dict[str, Any]:
    settings = given(arguments, StudyConfig)
    reading = given_reading(arguments, *_CUTTING)
    if arguments.corpus:
        test = {"test": {"source": arguments.test_corpus, **reading}} if arguments.test_corpus else {}
        settings["corpora"] = [{"train": {"source": arguments.corpus, **reading}, **test}]
        settings["only"] = []  # It names the corpora that have just been replaced.
    elif reading or arguments.test_corpus:
        raise RecoveryError(
            "--test-corpus and reading options go with --corpus. In a config, set them beside `source:`."
        )
    return with_assignments(settings, arguments.set)
