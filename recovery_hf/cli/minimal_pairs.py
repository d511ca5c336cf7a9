"""`recovery-hf minimal-pairs`"""

import argparse
import json
from dataclasses import asdict, fields

from recovery_hf.cli.flags import add_flags, given
from recovery_hf.cli.surprisal import add_model_arguments
from recovery_hf.corpora.corpus import READING, Corpus
from recovery_hf.runs.config import build
from recovery_hf.scoring.config import PairColumns, Probing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("files", metavar="FILE", nargs="+", help="BLiMP's files or folder, or any table.")
    parser.add_argument("--json", action="store_true", help="Print JSON, not a table.")
    add_flags(parser, PairColumns)
    others = {field.name for field in fields(Corpus)} - {*READING, "config", "split"}
    add_flags(parser.add_argument_group("reading the files"), Corpus, skip=(*others, "column"))


def run(arguments: argparse.Namespace) -> None:
    from tabulate import tabulate

    from recovery_hf.corpora.selection import describe_dropped
    from recovery_hf.report.tables import with_interval
    from recovery_hf.scoring.acceptability import minimal_pairs

    reading = {name: value for name, value in given(arguments, Corpus).items() if name != "revision"}
    files = [build(Corpus, reading | {"source": file}) for file in arguments.files]
    options = build(Probing, given(arguments, Probing))
    columns = build(PairColumns, given(arguments, PairColumns))
    found = minimal_pairs(arguments.model, files, arguments.language, options, columns)
    if arguments.json:
        print(json.dumps(asdict(found), indent=2))
        return
    rows = [
        [group, with_interval(one.accuracy, one.ci_low, one.ci_high), one.n, one.ties, one.dropped]
        for group, one in [*found.groups.items(), ("all", found)]
    ]
    print(tabulate(rows, ["group", "accuracy [95% interval]", "pairs", "ties", "dropped"], intfmt=","))
    dropped = f" Dropped: {describe_dropped(found.why_dropped)}." if found.dropped else ""
    print(f"\nChance is 0.5, and a tie counts as a miss.{dropped}\n{found.signature}")
