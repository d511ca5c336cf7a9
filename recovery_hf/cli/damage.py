"""`recovery-hf damage`"""

import argparse
import json

from recovery_hf.cli.flags import add_flags, given
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.languages.options import ParserOptions
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.runs.config import build
from recovery_hf.scoring.config import ScoreConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("languages", metavar="LANGUAGE[,LANGUAGE...]", help="From `recovery-hf languages`.")
    parser.add_argument(
        "corpus", help="A file, a folder, a URL, a Hub dataset's id, `grammar`, or - for standard input."
    )
    parser.add_argument("--json", action="store_true", help="Print JSON, with every metric, not a table.")
    parser.add_argument("--seed", default=0, help="The seed of the random languages. Default: 0.")
    parser.add_argument(
        "--perplexity-model",
        help="Add the perplexity under this causal language model, by Hub id or folder. Default: none.",
    )
    add_flags(parser, ScoreConfig, skip=("metrics", "parser", "perplexity_model", "lang"))
    for config in (Units, Corpus, ParserOptions):
        add_flags(parser, config)


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language

    options = build(ParserOptions, given(arguments, ParserOptions))
    names = dict.fromkeys(name.strip() for name in arguments.languages.split(","))
    languages = [get_language(name, options) for name in names]
    corpus = build(Corpus, given(arguments, Corpus) | {"source": arguments.corpus})
    units, seed = build(Units, given(arguments, Units)), build(Splits, {"seed": arguments.seed}).seed
    config = build(ScoreConfig, given(arguments, ScoreConfig))

    from recovery_hf.scoring.damage import compare_languages, damage_table

    rows = compare_languages(languages, corpus, units, seed, config)
    if arguments.json:
        print(json.dumps([row.to_dict() for row in rows], indent=2))
    else:
        print(damage_table(rows, corpus.name))
