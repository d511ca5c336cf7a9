"""Markdown for cards, in which a user's text stays text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import yaml

# An underscore inside a word is no emphasis.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def plain(text: object) -> str:
    """`text` on one line, with each character that could be markup as an entity."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(str(text).split()))


def table(heading: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(plain, heading), ["---"] * len(heading), *(map(plain, row) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def with_header(header: Mapping[str, Any], body: str) -> str:
    """A card: its metadata as YAML, less the empty entries, then its text."""
    kept = {key: value for key, value in header.items() if value not in (None, [])}
    return f"---\n{yaml.safe_dump(kept, sort_keys=False, allow_unicode=True)}---\n\n{body}"
