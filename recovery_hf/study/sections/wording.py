"""Findings as sentences."""

from collections.abc import Iterable, Mapping

import pandas as pd

_MOST_NAMED = 6
_NOTICEABLE = 0.01


def in_words(names: Iterable[str]) -> str:
    """`a, b and c`. A long list ends with the number of the others."""
    shown = list(names)
    if len(shown) > _MOST_NAMED:
        shown[_MOST_NAMED - 1 :] = [f"{len(shown) - _MOST_NAMED + 1} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sorted_into(kinds: Mapping[str, Iterable[str]]) -> str:
    """`rises for a and b; falls for c`, from what is said of each kind, and its members."""
    members = {phrase: list(names) for phrase, names in kinds.items()}
    return "; ".join(f"{phrase} {in_words(names)}" for phrase, names in members.items() if names)


def trend(change: pd.Series) -> str:
    """`change` is indexed by name."""
    rises, falls = change >= _NOTICEABLE, change <= -_NOTICEABLE
    kinds = {"rises for": rises, "falls for": falls, "hardly changes for": ~rises & ~falls}
    return sorted_into({phrase: change.index[chosen] for phrase, chosen in kinds.items()})


def names_of(frame: pd.DataFrame, among: pd.DataFrame | None = None) -> list[str]:
    """Each row's language, with whatever else tells it from the other rows."""
    among = frame if among is None else among
    forms = {"corpus": "{}", "train_size": "{:,} lines", "setup": "{}"}
    varying = [key for key in forms if key in among and among[key].nunique() > 1]
    return [
        row["language"] + f" ({', '.join(forms[key].format(row[key]) for key in varying)})" * bool(varying)
        for row in frame.to_dict("records")
    ]
