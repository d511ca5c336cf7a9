"""The `recovery-hf` command. Each subcommand is a module with `add_arguments` and `run`.

Those modules import the library inside `run`, so that `--help` stays quick.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from recovery_hf.cli.console import guarded
from recovery_hf.cli.flags import add_common_flags
from recovery_hf.cli.help import arrange_help
from recovery_hf.core import __version__
from recovery_hf.core.files import DEVICE
from recovery_hf.runs.config import PATHS, at_home

COMMANDS = {
    "unscramble": "Put a sentence's words back in order, with no training.",
    "study": "Run a grid of recovery experiments, from corpus to report.",
    "languages": "List the languages (the rules that perturb text), with an example of each.",
    "show": "Show what a language does to one sentence, and what a model makes of it.",
    "perturb": "Perturb a corpus, giving pairs of original and perturbed lines.",
    "damage": "Measure how much each language disturbs a corpus, with no training.",
    "import-pairs": "Turn a pair file, such as the recovery paper's, into a dataset.",
    "pretrain": "Train a base model from random weights on one language.",
    "train": "Fine-tune a base model to recover the original lines.",
    "recover": "Predict the original of each perturbed line.",
    "score": "Score predictions against the original lines, with confidence intervals.",
    "minimal-pairs": "Test whether a model prefers grammatical sentences, perturbed or not.",
    "surprisal": "Give a model's surprisal at each word of a text, perturbed or not.",
    "report": "Rebuild a report from stored results.",
    "redundancy": "Measure how much a classifier depends on word order, and when.",
    "train-classifier": "Fine-tune RoBERTa on a labelled task.",
    "train-reorderer": "Fine-tune T5 to put scrambled words back in order.",
    "metrics": "Install the evaluate modules, or check them against the published figures.",
    "publish": "Send datasets, models, the metrics, the demo or a whole study to the Hub.",
    "demo": "Serve the Gradio demo on this machine.",
}


def main(argv: Sequence[str] | None = None) -> int:
    # A command's module may import the libraries, so `guarded` must have made them quiet by then.
    return guarded(lambda: _run(_parsed(list(sys.argv[1:] if argv is None else argv))))


def _parsed(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="recovery-hf",
        description="When word order is destroyed, how much can a model get back?",
        epilog="A language here is a rule that perturbs text, such as a shuffle. For English, German and "
        "other natural languages, commands take --lang. `recovery-hf COMMAND --help` describes a command.",
    )
    parser.add_argument("--version", action="version", version=f"recovery-hf {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:
            module = "training" if "train" in name else name.replace("-", "_")
            command = import_module(f"{__name__}.{module}")
            subparser.set_defaults(command=name, run=command.run)
            command.add_arguments(subparser)
            add_common_flags(subparser)
            arrange_help(subparser, name)
    arguments = parser.parse_args(argv)
    # A shell leaves the `~` of `--out=~/x` as it is.
    for name, value in vars(arguments).items():
        if name in PATHS or isinstance(value, Path):
            setattr(arguments, name, at_home(value))
    return arguments


def _run(arguments: argparse.Namespace) -> int | None:
    if os.environ.get(DEVICE, "cpu") != "cpu":
        from recovery_hf.core.loading import best_device

        best_device()  # Refuses a missing device before any work.
    return arguments.run(arguments)
