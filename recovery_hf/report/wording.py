"""Lists and counts as parts of a sentence, and the terms that a report defines."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml
from markupsafe import Markup, escape

from recovery_hf.scoring.catalogue import CATALOGUE

_MOST_NAMED = 7
_RELATIONS = yaml.safe_load(Path(__file__).with_name("relations.yaml").read_bytes())
# Users' lines, and whatever does something else when it is tapped.
_NOT_PROSE = r"<(?P<tag>q|svg|tbody|summary|a)\b.*?</(?P=tag)>|<[^>]*>"
_TERM = Markup('<span class="term" tabindex="0" data-definition="{}">{}</span>')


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


def relation_in_words(label: str) -> str:
    """`subject (pass)` for nsubj:pass. A label of another scheme stays as it is."""
    relation, _, subtype = label.partition(":")
    words = _RELATIONS.get(relation, relation)
    return f"{words} ({subtype})" if subtype else words


def known_terms(glossary: Path) -> dict[str, str]:
    """Those of a YAML `glossary`, and the title of every metric."""
    own = yaml.safe_load(glossary.read_text("utf-8"))
    return {metric.title: metric.definition for metric in CATALOGUE.values()} | own


def terms_in(text: str, terms: Mapping[str, str]) -> dict[str, str]:
    """The terms of `text`, in order; then those that their definitions use."""
    spelled = {term.lower(): term for term in terms}
    pattern, found = re.compile(_any_of(terms), re.IGNORECASE), dict[str, str]()
    while text:
        used = (spelled[word.lower()] for word in pattern.findall(text) if word.lower() in spelled)
        new = {term: terms[term] for term in used if term not in found}
        found, text = found | new, " ".join(new.values())
    return found


class Glossary:
    """Gives the terms on a page their definitions, and remembers which it met."""

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._terms, self._met = terms, set[str]()
        self._by_html = {str(escape(term)).lower(): term for term in terms}
        self._pattern = re.compile(f"{_NOT_PROSE}|{_any_of(self._by_html)}", re.IGNORECASE | re.DOTALL)

    def marked(self, html: str) -> Markup:
        """Only the first use of each term is marked."""
        met = set[str]()

        def mark(match: re.Match[str]) -> str:
            term = self._by_html.get((match["term"] or "").lower())
            if term is None or term in met:
                return match[0]
            met.add(term)
            return _TERM.format(self._terms[term], Markup(match[0]))

        page = self._pattern.sub(mark, str(html))
        self._met |= met
        return Markup(page)

    def used(self) -> list[tuple[str, str]]:
        return sorted(terms_in(", ".join(self._met), self._terms).items(), key=lambda one: one[0].lower())


def _any_of(terms: Iterable[str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(terms, key=len, reverse=True)))
    return rf"(?<![\w-])(?P<term>{longest_first})s?(?![\w-])"
