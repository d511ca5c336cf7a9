"""Writes glossary.md from words.yaml and the reports' own definitions: `python docs/glossary.py`."""

from pathlib import Path

import yaml

from recovery_hf import experiments
from recovery_hf.scoring.catalogue import CATALOGUE

HERE = Path(__file__).parent
OPENING = """\
# Glossary

<!-- Written by glossary.py, beside this file. -->

These words have a special meaning throughout the manual. Other terms, such as those of the
[redundancy experiment](redundancy.md), are defined on their own pages and in each report.
"""


def page() -> str:
    in_reports = {metric.title: metric.definition for metric in CATALOGUE.values()}
    in_reports |= _read(Path(experiments.__file__).parent / "recovery/glossary.yaml")
    text = OPENING
    for section, words in _read(HERE / "words.yaml").items():
        text += f"\n## {section}\n\n| word | meaning |\n|---|---|\n"
        for word in sorted(words, key=str.lower):
            text += f"| **{word}** | {words[word] or in_reports[word]} |\n"
    return text


def _read(file: Path) -> dict:
    return yaml.safe_load(file.read_text("utf-8"))


if __name__ == "__main__":
    (HERE / "glossary.md").write_text(page(), encoding="utf-8")
