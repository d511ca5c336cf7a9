"""Lists and counts as parts of a sentence."""

from collections.abc import Iterable, Mapping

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
