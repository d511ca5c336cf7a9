"""Writes glossary.md from the definitions that the reports and the demo use: `python docs/glossary.py`."""

from pathlib import Path

import yaml

from recovery_hf import experiments
from recovery_hf.scoring.catalogue import CATALOGUE

HERE = Path(__file__).parent
OPENING = """\
# Glossary

<!-- Written by glossary.py, beside this file. -->

Reports and the demo explain these words in the same way.
"""


def page() -> str:
    folder = Path(experiments.__file__).parent
    recovery = _terms(folder / "recovery/glossary.yaml") | _terms(HERE / "words.yaml")
    own = _terms(folder / "redundancy/glossary.yaml")
    scores = {metric.title: metric.definition for metric in CATALOGUE.values()}
    sections = {
        "Languages and recovery": recovery,
        "Scores": {term: text for term, text in scores.items() if term not in recovery | own},
        "Redundancy": {term: text for term, text in own.items() if term not in recovery},
    }
    return OPENING + "".join(f"\n## {name}\n\n{_table(terms)}" for name, terms in sections.items())


def _terms(file: Path) -> dict[str, str]:
    return yaml.safe_load(file.read_text("utf-8"))


def _table(terms: dict[str, str]) -> str:
    rows = [f"| **{term}** | {terms[term]} |\n" for term in sorted(terms, key=str.lower)]
    return "| word | meaning |\n|---|---|\n" + "".join(rows).replace("<", "&lt;")


if __name__ == "__main__":
    (HERE / "glossary.md").write_text(page(), encoding="utf-8")
