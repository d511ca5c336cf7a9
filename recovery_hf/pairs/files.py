"""Pair files: our JSON Lines, and the study's `[[perturbed, original], ...]`."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from recovery_hf.corpora.charsets import text_chunks
from recovery_hf.corpora.columns import whole_characters
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, MAX_ROW_CHARACTERS, too_long
from recovery_hf.corpora.records import json_document, json_lines
from recovery_hf.corpora.streams import open_bytes, shown, split_lines
from recovery_hf.errors import RecoveryError
from recovery_hf.languages.hop import WordHop
from recovery_hf.languages.reverse import PartialReverse
from recovery_hf.pairs.pair import Pair
from recovery_hf.tokens import GPT2, Tokenizer, tokenizer_of

_FAMILIES = (PartialReverse.markers, WordHop.markers)


def read_pair_file(
    path: str | Path, markers: Sequence[str] | None = None, encoding: str | None = None
) -> list[Pair]:
    """The pairs in a file, at a URL or on standard input (`-`).

    Rows without ids are encoded anew, and have no `order`. Their `markers` default to those that the
    perturbed side shows and the original does not.
    """
    name = shown(str(path))
    with open_bytes(str(path)) as file:
        return parse_pairs(text_chunks(file, name, encoding), name, markers)


def parse_pairs(text: Iterable[str], name: str, markers: Sequence[str] | None) -> list[Pair]:
    """The pairs in the text of the file `name`, which comes in chunks."""
    rest = iter(text)
    head = next(rest, "")
    chunks = chain([head], rest)
    if head.lstrip().startswith("["):
        records = json_document(chunks, name)
    else:
        records = json_lines(split_lines(chunks, name, MAX_ROW_CHARACTERS), name)
    rows = [(number, checked_row(record, number, name)) for number, record in records if record is not None]
    if not rows:
        raise RecoveryError(f"{name} holds no pairs.")
    found = markers_shown([row for _, row in rows if "perturbed_ids" not in row])
    if markers is not None and (foreign := [marker for marker in found if marker not in markers]):
        raise RecoveryError(f"{name} has the markers {' '.join(foreign)}, which this language does not use.")
    pairs = [row_pair(row, found if markers is None else markers, number, name) for number, row in rows]
    if markers is not None and any(
        max(p.perturbed_ids, default=0) >= p.tokenizer.first_marker + len(markers) for p in pairs
    ):
        raise RecoveryError(f"{name} has the ids of markers that this language does not use.")
    return pairs


def encode_marked(text: str, markers: Sequence[str], tokenizer: Tokenizer = GPT2) -> list[int]:
    """The ids of perturbed text. Each marker takes the space before it, as in the checkpoints' tokenizers."""
    if not markers:
        return tokenizer.encode(text)
    *parts, last = re.split(f"({'|'.join(map(re.escape, markers))})", text)
    ids = []
    for before, marker in zip(parts[::2], parts[1::2], strict=True):
        ids += [*tokenizer.encode(before.rstrip()), tokenizer.first_marker + markers.index(marker)]
    return ids + tokenizer.encode(last)


def checked_row(record: Any, number: int, name: str) -> dict[str, Any]:
    if isinstance(record, list) and len(record) == 2:
        record = {"perturbed": record[0], "text": record[1]}
    if not isinstance(record, dict) or not all(isinstance(record.get(k), str) for k in ("text", "perturbed")):
        raise RecoveryError(
            f"Row {number:,} of {name} is not a pair. It must be [perturbed, original], or an object with "
            "the strings `text` and `perturbed`."
        )
    if len(whole_characters(record["text"] + record["perturbed"], number, name)) > 3 * MAX_LINE_CHARACTERS:
        raise too_long(name, number)
    return record


def markers_shown(rows: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    for family in _FAMILIES:
        if any(marker in row["perturbed"] and marker not in row["text"] for row in rows for marker in family):
            return family
    return ()


def row_pair(row: dict[str, Any], markers: Sequence[str], number: int, name: str) -> Pair:
    text, perturbed, tokenizer = row["text"], row["perturbed"], tokenizer_of(row)
    if "perturbed_ids" not in row:
        return Pair(text, perturbed, GPT2.encode(text), encode_marked(perturbed, markers))
    ids, perturbed_ids, order = row.get("ids"), row["perturbed_ids"], row.get("order")
    if not (
        _within(ids, 0, tokenizer.first_marker)
        and _within(perturbed_ids, 0, 2**31)
        and (order is None or (_within(order, -1, len(row["ids"])) and len(order) == len(perturbed_ids)))
    ):
        raise RecoveryError(f"Row {number:,} of {name} has `ids`, `perturbed_ids` or `order` out of range.")
    return Pair(text, perturbed, row["ids"], perturbed_ids, order, bool(row.get("incomplete_hop")), tokenizer)


def _within(values: Any, least: int, below: int) -> bool:
    return isinstance(values, list) and all(type(value) is int and least <= value < below for value in values)
