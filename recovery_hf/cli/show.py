"""`recovery-hf show`"""

import argparse

from recovery_hf.cli.flags import add_flags, given
from recovery_hf.cli.help import RULE
from recovery_hf.core.lang import SMALL
from recovery_hf.decoding.systems import DECODERS
from recovery_hf.languages.options import ParserOptions
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.runs.config import build


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("language", help=RULE)
    add("sentence", help="One sentence, in quotes.")
    add("--model", help="Also show this model's answer. Any causal LM, by folder or Hub id.")
    add(
        "--decoder",
        choices=DECODERS,
        help="free may write any text, and bag only reorders the input. Default: as the model was trained.",
    )
    add("--seed", default=0, help="The seed of a random language. Default: 0.")
    add("--lang", help="The sentence's natural language, such as de. Default: found from the sentence.")
    add(
        "--parser",
        default=SMALL,
        help="A spaCy pipeline, by name or folder. Default: the small one for the sentence's natural "
        "language.",
    )
    add_flags(parser, Units)
    add_flags(parser, ParserOptions, skip=("parser",))


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language

    language = get_language(arguments.language, build(ParserOptions, given(arguments, ParserOptions)))
    units, seed = build(Units, given(arguments, Units)), build(Splits, {"seed": arguments.seed}).seed

    from recovery_hf.report.sentence import show

    options = {name: getattr(arguments, name) for name in ("parser", "model", "decoder", "lang")}
    print(show(language, arguments.sentence, seed, units, **options))
