"""`recovery-hf languages`"""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "These are rules that perturb text, not natural languages. In a name, -wN takes any window "
        "size, -sN any seed and -pN any percentage. flip- takes any dependency relations, as in "
        "flip-amod+case."
    )


def run(arguments: argparse.Namespace) -> None:
    from recovery_hf.languages.registry import get_language, language_names
    from recovery_hf.pairs.examples import EXAMPLE, example_pair

    rows = [("language", "inverse", EXAMPLE)]
    for language in map(get_language, language_names()):
        inverse = "exact" if language.invertible else "none"
        rows.append((language.name, inverse, example_pair(language).perturbed.strip()))
    width = max(len(name) for name, _, _ in rows)
    for name, inverse, text in rows:
        print(f"{name:{width}}  {inverse:7}  {text}")
