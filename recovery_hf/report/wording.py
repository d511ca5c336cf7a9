"""Lists and counts as parts of a sentence, and the terms that a report defines where they first appear."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from recovery_hf.scoring.catalogue import CATALOGUE

_MOST_NAMED = 7


def in_words(names: Iterable[str]) -> str:
    """`a, b and c`. A long list ends with the number of the others."""
    shown = list(names)
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED - 2 :] = [f"{len(shown) - _MOST_NAMED + 2} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def sorted_into(kinds: Mapping[str, Iterable[str]]) -> str:
    """`rises for a and b; falls for c`, from what is said of each kind, and its members."""
    members = {phrase: list(names) for phrase, names in kinds.items()}
    return "; ".join(f"{phrase} {in_words(names)}" for phrase, names in members.items() if names)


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
