"""`recovery-hf import-pairs`"""

import argparse
from pathlib import Path

from recovery_hf.cli.flags import add_flags, add_reading_flags, given, given_reading
from recovery_hf.cli.perturb import add_checks_flag, report
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import refuse_unwritable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("language", help="The rule that made the pairs, from `recovery-hf languages`.")
    parser.add_argument("file", help="JSON with [[perturbed, original], ...], JSON Lines, or a table.")
    parser.add_argument("--out", required=True, help="The dataset's folder.")
    parser.add_argument("--test-file", help="A pair file to keep whole as the test set.")
    add_checks_flag(parser, "pairs that break the language's rule")
    add_flags(parser, Splits)
    add_flags(parser, Units)
    add_reading_flags(parser.add_argument_group("reading the file"), "the perturbed line", "lang")


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language
    from recovery_hf.pairs.build import import_pairs

    language, splits = get_language(arguments.language), build(Splits, given(arguments, Splits))
    refuse_unwritable(Path(arguments.out), folder=True)
    dataset = import_pairs(
        language,
        arguments.file,
        arguments.out,
        splits,
        test_file=arguments.test_file,
        checks=arguments.checks,
        **given(arguments, Units),
        **given_reading(arguments, "lang"),
    )
    report(dataset.counts, arguments.out)
