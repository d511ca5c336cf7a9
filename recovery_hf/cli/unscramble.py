"""`recovery-hf unscramble`"""

import argparse
import json
import sys
from dataclasses import asdict

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.decoding.config import Unscrambling
from recovery_hf.runs.config import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", help="One sentence's words, in any order. After --, they may begin with -.")
    add("--file", help="A file with a sentence on each line, in place of the words. - is standard input.")
    add("--json", action="store_true", help="Print a JSON object for each line.")
    add_flags(parser, Unscrambling)
    add_reading_flags(parser.add_argument_group("for --file"), "the words")


def run(arguments: argparse.Namespace) -> None:
    settings, lines = build(Unscrambling, given(arguments, Unscrambling)), [" ".join(arguments.words)]
    if bool(lines[0].strip()) == bool(arguments.file):
        raise RecoveryError(
            'Give either words, as in unscramble "barks dog The", or a --file. Standard input is --file -.'
        )
    from recovery_hf.corpora.streams import shown
    from recovery_hf.decoding.unscrambling import each_line
    from recovery_hf.scoring.files import plain_lines

    if arguments.file:
        corpus = Corpus(arguments.file, **given_reading(arguments))
        lines = plain_lines(corpus)
        if not any(map(str.strip, lines)):
            raise RecoveryError(f"{shown(corpus.source)} holds no words.")
    for line, orders in zip(lines, each_line(lines, settings), strict=True):
        text = orders[0].text
        if arguments.json:
            row = {"input": line, "prediction": text, "orders": list(map(asdict, orders))}
            text = json.dumps(row, ensure_ascii=False)
        elif settings.best:
            text = "\n".join(f"{order.probability:.3f}\t{order.text}" for order in orders)
            text += "\n" if arguments.file else ""
        sys.stdout.buffer.write(f"{text}\n".encode())
        sys.stdout.buffer.flush()
