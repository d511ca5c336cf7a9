"""`recovery-hf languages`"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A name that ends in -wN or -sN takes any window or seed."


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.examples import EXAMPLE, example_ids
    from recovery_hf.languages.registry import get_language, language_names
    from recovery_hf.tokens import GPT2

    rows = [("language", "inverse", EXAMPLE)]
    for language in map(get_language, language_names()):
        example = GPT2.decode(example_ids(language), language.markers).strip()
        rows.append((language.name, "exact" if language.invertible else "none", example))
    width = max(len(name) for name, _, _ in rows)
    for name, inverse, text in rows:
        print(f"{name:{width}}  {inverse:7}  {text}")
