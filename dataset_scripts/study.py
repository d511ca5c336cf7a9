"""Build the recovery paper's bnc_spoken and Gutenberg sets, from its repository or a local folder."""

from argparse import Namespace
from collections.abc import Iterator

from configs import Recipe, build_configs, flags

from recovery_hf import Corpus

COMMIT = "6b5679b9305c384398c25dddfedc837fed5c5400"
REPOSITORY = f"https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/{COMMIT}/datasets"


def recipes(arguments: Namespace) -> Iterator[Recipe]:
    for name in arguments.corpora.split(","):
        train = f"{arguments.source}/{arguments.size}_{name}.train"
        yield Recipe(
            Corpus(train, label=f"{name}_{arguments.size}", format="text"),
            test_corpus=Corpus(f"{arguments.source}/1k_{name}.test", format="text"),
        )


if __name__ == "__main__":
    parser = flags(__doc__)
    parser.add_argument("--source", default=REPOSITORY, help="A folder or URL that holds the paper's files.")
    parser.add_argument("--corpora", default="bnc_spoken,gutenberg", help="Default: %(default)s.")
    parser.add_argument("--size", choices=["10k", "100k"], default="100k", help="Default: %(default)s.")
    raise SystemExit(build_configs(parser, recipes))
