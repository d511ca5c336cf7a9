"""The words that a newcomer may not know, so that a report can define each where it first appears."""

import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from recovery_hf.scoring.catalogue import CATALOGUE


def known_terms(glossary: Path) -> dict[str, str]:
    """Those of a YAML `glossary`, and the title of every metric."""
    own = yaml.safe_load(glossary.read_text("utf-8"))
    return {metric.title: metric.definition for metric in CATALOGUE.values()} | own


class Glossary:
    """Hands out each definition once."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._waiting = dict(terms)

    def new_in(self, text: str) -> dict[str, str]:
        """The terms of `text` that are still undefined, in order; then those that their definitions use."""
        matches = {term: _find(term, text) for term in self._waiting}
        places = {term: match.start() for term, match in matches.items() if match}
        found = {term: self._waiting.pop(term) for term in sorted(places, key=places.__getitem__)}
        return found | self.new_in(" ".join(found.values())) if found else {}


def _find(term: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<![\w-]){re.escape(term)}s?(?![\w-])", text, re.IGNORECASE)
