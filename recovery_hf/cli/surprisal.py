"""`recovery-hf surprisal`"""

import argparse
import sys

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.runs.config import build
from recovery_hf.scoring.config import Probing

_SELECTION = ("first", "sentences", "config", "split")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="Any causal language model, by Hub id or folder.")
    parser.add_argument(
        "--language",
        help="First perturb the text by this rule, such as local-shuffle-w3. Default: the one that the model "
        "was pre-trained on, if any.",
    )
    add_flags(parser, Probing)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("file", help="A file, a folder, a URL, a Hub dataset's id, or - for standard input.")
    parser.add_argument(
        "--order",
        choices=["original", "perturbed"],
        default="original",
        help="The order in which to list a line's words. Default: original.",
    )
    add_reading_flags(parser.add_argument_group("reading the file"), "the text", *_SELECTION)


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.runs.storage import csv_text
    from recovery_hf.scoring.probe import surprisal_in_parts

    corpus = build(Corpus, given_reading(arguments, *_SELECTION) | {"source": arguments.file, "min_words": 0})
    options = build(Probing, given(arguments, Probing))
    parts = surprisal_in_parts(arguments.model, corpus, arguments.language, options, arguments.order)
    for index, part in enumerate(parts):
        sys.stdout.buffer.write(csv_text(part.round(6), header=index == 0).encode())
    sys.stdout.buffer.flush()
