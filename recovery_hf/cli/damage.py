"""`recovery-hf damage`"""

import argparse
import json
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from recovery_hf.cli.flags import add_flags, given
from recovery_hf.cli.help import CORPUS, RULE
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.languages.options import ParserOptions
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.runs.config import build
from recovery_hf.scoring.catalogue import CATALOGUE, defined, headline, title
from recovery_hf.scoring.config import ScoreConfig

if TYPE_CHECKING:
    from recovery_hf.scoring.damage import DamagedLanguage
    from recovery_hf.scoring.scores import Score

_WIDTH = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("languages", metavar="LANGUAGE[,LANGUAGE...]", help=RULE)
    parser.add_argument("corpus", help=CORPUS)
    parser.add_argument("--json", action="store_true", help="Print JSON, with every metric, not a table.")
    parser.add_argument("--seed", default=0, help="The seed of the random languages. Default: 0.")
    parser.add_argument(
        "--perplexity-model",
        help="Add the perplexity under this causal language model, by Hub id or folder. Default: none.",
    )
    add_flags(parser, ScoreConfig, skip=("metrics", "parser", "perplexity_model", "lang"))
    for config in (Units, ParserOptions):
        add_flags(parser, config)
    add_flags(parser.add_argument_group("reading the corpus"), Corpus)


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language

    options = build(ParserOptions, given(arguments, ParserOptions))
    names = dict.fromkeys(name.strip() for name in arguments.languages.split(","))
    languages = [get_language(name, options) for name in names]
    corpus = build(Corpus, given(arguments, Corpus) | {"source": arguments.corpus})
    units, seed = build(Units, given(arguments, Units)), build(Splits, {"seed": arguments.seed}).seed
    config = build(ScoreConfig, given(arguments, ScoreConfig))

    from recovery_hf.scoring.damage import compare_languages

    rows = compare_languages(languages, corpus, units, seed, config)
    if arguments.json:
        print(json.dumps([row.to_dict() for row in rows], indent=2))
    else:
        print(_table(rows, corpus.name))


def _table(rows: Sequence["DamagedLanguage"], corpus: str) -> str:
    """The table, what its columns mean, the lines left out and the signatures."""
    from tabulate import tabulate

    from recovery_hf.scoring.entropy import TOO_LITTLE_TEXT

    scores = [{score.metric: score for score in row.scores} for row in rows]
    columns = [key for key in headline("damage") if key in scores[0]]
    cells = [
        [row.language, row.unit, f"{row.n:,}", *(_shown(found.get(key)) for key in columns)]
        for row, found in zip(rows, scores, strict=True)
    ]
    headers = ["language", "unit", "lines", *(textwrap.fill(title(key), 10) for key in columns)]
    meanings = list(map(defined, columns))
    if any(CATALOGUE[key].needs == "trees" for key in columns):
        meanings.insert(0, "An arc joins a word to its head. ADL is average dependency length, in words.")
    notes = list(dict.fromkeys(note for row in rows for note in row.caveats))
    shown = [found[key] for key in columns for found in scores if key in found]
    if any(score.value is None and CATALOGUE[score.metric].module is None for score in shown):
        notes.append(TOO_LITTLE_TEXT)
    parts = [
        f"What each language does to {corpus}. After ±, half the width of a 95% bootstrap interval.",
        tabulate(cells, headers, disable_numparse=True),
        _wrapped(meanings),
        _wrapped(notes),
        "\n".join(dict.fromkeys(score.signature for score in shown)),
    ]
    return "\n\n".join(filter(None, parts))


def _shown(score: "Score | None") -> str:
    if score is None or score.value is None or score.ci_low is None or score.ci_high is None:
        return "no value"
    digits = 3 if score.value < 100 else 1
    return f"{score.value:.{digits}f} ±{(score.ci_high - score.ci_low) / 2:.{digits}f}"


def _wrapped(paragraphs: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(text, _WIDTH, subsequent_indent="  ") for text in paragraphs)
