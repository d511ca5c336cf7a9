"""`recovery-hf languages`"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A name that ends in -wN or -sN takes any window or seed, and -pN a percentage."


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.examples import EXAMPLE, example_text
    from recovery_hf.languages.registry import get_language, language_names

    rows = [("language", "inverse", EXAMPLE)]
    for language in map(get_language, language_names()):
        rows.append((language.name, "exact" if language.invertible else "none", example_text(language)))
    width = max(len(name) for name, _, _ in rows)
    for name, inverse, text in rows:
        print(f"{name:{width}}  {inverse:7}  {text}")
