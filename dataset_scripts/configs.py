"""What the build scripts share: their flags, and a dataset folder for each corpus and language."""

import argparse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from recovery_hf import Corpus, ParserOptions, Splits, build_dataset, get_language
from recovery_hf.cli.console import guarded
from recovery_hf.cli.flags import add_common_flags, add_flags, given
from recovery_hf.runs.config import build

STUDY_LANGUAGES = (
    "local-shuffle-w3",
    "local-shuffle-w5",
    "full-shuffle",
    "partial-reverse",
    "word-hop",
    "phrase-shuffle",
)


@dataclass(frozen=True)
class Recipe:
    corpus: Corpus
    splits: Splits = field(default_factory=Splits)
    test_corpus: Corpus | None = None
    draws: int = 1


def flags(description: str | None, languages: Sequence[str] = STUDY_LANGUAGES) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("out", type=Path, help="Each config is written to OUT/CORPUS_LANGUAGE.")
    parser.add_argument("--languages", default=",".join(languages), help="Default: %(default)s.")
    parser.add_argument("--workers", type=int, default=1, help="Processes that perturb.")
    add_flags(parser, ParserOptions)
    add_common_flags(parser)
    return parser


def build_configs(
    parser: argparse.ArgumentParser, recipes: Callable[[argparse.Namespace], Iterable[Recipe]]
) -> int:
    """Build every recipe in every language, and give the exit status."""
    arguments = parser.parse_args()

    def run() -> None:
        options = build(ParserOptions, given(arguments, ParserOptions))
        languages = [get_language(name, options) for name in arguments.languages.split(",")]
        for recipe in recipes(arguments):
            for language in languages:
                out = arguments.out / f"{recipe.corpus.name}_{language.name}"
                dataset = build_dataset(
                    language,
                    recipe.corpus,
                    out,
                    recipe.splits,
                    test_corpus=recipe.test_corpus,
                    draws=recipe.draws,
                    workers=arguments.workers,
                )
                print(out, dataset.splits.num_rows)

    return guarded(run)
