"""`recovery-hf perturb`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from recovery_hf.cli.flags import add_flags, given
from recovery_hf.cli.help import CORPUS, RULE
from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.languages.options import ParserOptions
from recovery_hf.pairs.options import SPLITS, Splits, Units
from recovery_hf.runs.config import build
from recovery_hf.runs.storage import refuse_unwritable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("language", help=RULE)
    parser.add_argument("corpus", help=CORPUS)
    parser.add_argument(
        "--out", help="Write a dataset with splits to this folder. Default: print JSON Lines."
    )
    parser.add_argument("--test-corpus", help="The test set, read with the same options and kept whole.")
    parser.add_argument("--test-split", help="The split of a Hub dataset to use as the test corpus.")
    parser.add_argument(
        "--draws",
        type=int,
        default=1,
        help="How many times to perturb each line. At most 10,000. Default: 1.",
    )
    parser.add_argument("--workers", type=int, default=1, help="Worker processes. At most 512. Default: 1.")
    add_checks_flag(parser, "garbled text, or a rule that changes almost nothing or ignores the seed")
    for config in (Splits, Units, ParserOptions):
        add_flags(parser, config)
    add_flags(parser.add_argument_group("reading the corpus"), Corpus)


def add_checks_flag(parser: argparse.ArgumentParser, refused: str) -> None:
    parser.add_argument("--no-checks", dest="checks", action="store_false", help=f"Do not refuse {refused}.")


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language

    language = get_language(arguments.language, build(ParserOptions, given(arguments, ParserOptions)))
    corpus = build(Corpus, given(arguments, Corpus) | {"source": arguments.corpus})
    splits, test = build(Splits, given(arguments, Splits)), _test_corpus(arguments, corpus)
    units = build(Units, given(arguments, Units))
    work = {"draws": arguments.draws, "workers": arguments.workers, "checks": arguments.checks}
    if arguments.out is not None:
        from recovery_hf.pairs.build import write_pairs
        from recovery_hf.pairs.dataset import stored_facts
        from recovery_hf.pairs.splitting import Sources

        refuse_unwritable(Path(arguments.out), folder=True)
        write_pairs(language, Sources(corpus, splits, test), units, Path(arguments.out), **work)
        report(stored_facts(Path(arguments.out))["counts"], arguments.out)
        return
    if test is not None or given(arguments, Splits).keys() - {"seed"}:
        raise RecoveryError("Only a dataset has splits. Add --out DIR, or take fewer lines with --first.")
    from recovery_hf.pairs.stream import json_lines

    for text in json_lines(language, corpus, units, splits.seed, **work):
        # JSON Lines is UTF-8 whatever the terminal's encoding.
        sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def report(counts: dict, out: str) -> None:
    sizes = ", ".join(f"{counts[split]:,} {split}" for split in SPLITS)
    print(f"{out} holds {sizes} pairs.", file=sys.stderr)


def _test_corpus(arguments: argparse.Namespace, corpus: Corpus) -> Corpus | None:
    if arguments.test_corpus is None and arguments.test_split is None:
        return None
    source = arguments.test_corpus or corpus.source
    whole = replace(corpus, source=source, split=arguments.test_split, label=None, first=None, sample=None)
    return whole if source == corpus.source else replace(whole, config=None, revision=None, file=None)
