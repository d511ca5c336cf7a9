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
from recovery_hf.core import __version__
from recovery_hf.core.files import DEVICE
from recovery_hf.runs.config import PATHS, at_home

COMMANDS = {
    "unscramble": "Put a sentence's words back in order, with no training.",
    "study": "Run a grid of recovery experiments, from corpus to report.",
    "languages": "List the languages, with an example of each.",
    "show": "Show what a language does to one sentence, and what a model makes of it.",
    "perturb": "Turn a corpus into pairs of a language.",
    "damage": "Measure what languages do to a corpus, with no training.",
    "import-pairs": "Turn a pair file, such as the recovery paper's, into a dataset.",
    "pretrain": "Train a base model from random weights on one language.",
    "train": "Fine-tune a base model to recover the original lines.",
    "recover": "Predict the original of each perturbed line.",
    "score": "Score predictions, ours or plain text, beside the copy baseline.",
    "minimal-pairs": "Test whether a language model prefers grammatical sentences, under any language.",
    "surprisal": "Give a language model's surprisal at each word, under any language.",
    "report": "Rebuild a report from stored results.",
    "redundancy": "Ask when word order matters to a classifier, from corpus to report.",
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
        prog="recovery-hf", description="When word order is destroyed, how much can a model get back?"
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
