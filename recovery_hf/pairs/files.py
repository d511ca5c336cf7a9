"""Pairs from files and from text: our JSON Lines, and the paper's `[[perturbed, original], ...]`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields, replace
from itertools import chain
from pathlib import Path
from typing import Any

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import checked_lang
from recovery_hf.core.tokens import GPT2, Tokenizer, Unit, tokenizer_of
from recovery_hf.core.units import is_visible, units_of
from recovery_hf.corpora.corpus import Corpus, as_corpus, without_secrets
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, too_long
from recovery_hf.corpora.rows import Reader, Row, find_column
from recovery_hf.corpora.selection import report_dropped
from recovery_hf.corpora.sources import read_file
from recovery_hf.languages.hop import WordHop
from recovery_hf.languages.reverse import PartialReverse
from recovery_hf.pairs.pair import TREE, Pair
from recovery_hf.pairs.tokenizing import folded

_FAMILIES = (PartialReverse.markers, WordHop.markers)
# The paper's tables have `input` and `actual`.
PAIR_COLUMNS = (*(field.name for field in fields(Pair)), "unit", "input", "actual")
_BY_PLACE = {2: ("perturbed", "text"), 3: ("input", "prediction", "actual")}


def read_pair_file(file: Corpus | str | Path, markers: Sequence[str] | None = None) -> list[Pair]:
    corpus = as_corpus(file)
    rows = pair_rows(table_rows(corpus, PAIR_COLUMNS, "perturbed"), corpus)
    if not rows:
        raise RecoveryError(f"{without_secrets(corpus.source)} holds no pairs.")
    return to_pairs(rows, markers)


def table_rows(corpus: Corpus, columns: Sequence[str], chosen: str) -> Iterator[Row]:
    """A file's rows. The column that the user named, if any, goes by the name `chosen`."""
    asked = () if corpus.column is None else (str(corpus.column),)
    reader = Reader(corpus, (*columns, *asked), table=True, verbatim=True)
    for row in read_file(corpus.source, reader):
        if isinstance(row.value, dict) and list(row.value) == ["1"]:
            remedy = " To score plain lines, give their originals as --references."
            raise RecoveryError(f"{row.source} is not JSON, nor a table with several columns.{remedy}")
        if asked and isinstance(row.value, dict):
            row.value[chosen] = row.value[find_column(row.value, corpus.column, row.source)]
        yield row
    report_dropped(corpus.name, reader.dropped)


def pair_rows(rows: Iterable[Row], corpus: Corpus) -> list[Row]:
    """The rows that are not blank, each with the strings `text` and `perturbed`."""
    return [row._replace(value=_pair_cells(row, corpus)) for row in rows if row.value is not None]


def to_pairs(rows: Sequence[Row], markers: Sequence[str] | None = None) -> list[Pair]:
    """Rows without ids are encoded anew, and have no `order`.

    `markers` default to those that the perturbed side shows and the original does not.
    """
    if rows:
        _keep_tokenizer(rows[0])
    found = _markers_shown([row.value for row in rows if "perturbed_ids" not in row.value])
    if markers is None:
        return [_pair(row, found) for row in rows]
    name, pairs = rows[0].source, [_pair(row, markers) for row in rows]
    if foreign := [marker for marker in found if marker not in markers]:
        raise RecoveryError(f"{name} has the markers {' '.join(foreign)}, which this language does not use.")
    if any(max(p.perturbed_ids, default=0) >= p.tokenizer.first_marker + len(markers) for p in pairs):
        raise RecoveryError(f"{name} has the ids of markers that this language does not use.")
    return pairs


def pair_from_text(text: str, perturbed: str, markers: Sequence[str], tokenizer: Tokenizer) -> Pair:
    """The pair in the units of `tokenizer`. `text` is the original, or empty where that is unknown."""
    if tokenizer.moves_tokens:
        ids = tokenizer.encode(text)
    else:
        ids = list(chain(*tokenizer.encode_units([unit for unit, _ in units_of(text, tokenizer.unit)])))
    line = perturbed.rstrip() if tokenizer.moves_tokens and not text else perturbed
    *parts, last = re.split(f"({'|'.join(map(re.escape, markers))})", line) if markers else [line]
    moved: list[Unit] = []
    for before, marker in zip(parts[::2], parts[1::2], strict=True):
        # A marker takes the space before it, as in the checkpoints' tokenizers.
        moved += _units(before.rstrip() if tokenizer.moves_tokens else before, tokenizer)
        moved.append((tokenizer.first_marker + markers.index(marker),))
    moved += _units(last, tokenizer)
    perturbed_ids = list(chain(*moved))
    is_by_token = tokenizer.moves_tokens and len(moved) == len(perturbed_ids)
    sizes = None if is_by_token else [len(unit) for unit in moved]
    return Pair(text, perturbed, ids, perturbed_ids, tokenizer=tokenizer, units=sizes)


def with_whole_words(pair: Pair, markers: Sequence[str] = ()) -> Pair:
    """The pair as text, with what stands between its spaces as the units. An invisible mark is no word."""
    tokenizer = replace(pair.tokenizer, unit="word")
    words, given = ([*filter(is_visible, line.split())] for line in (pair.text, pair.perturbed))
    moved = pair_from_text("", " ".join(given), markers, tokenizer)
    ids = list(chain(*tokenizer.encode_units(words)))
    return replace(moved, text=pair.text, perturbed=pair.perturbed, ids=ids, lang=pair.lang)


def _units(perturbed: str, tokenizer: Tokenizer) -> list[Unit]:
    if tokenizer.unit == "token":
        return [(token,) for token in tokenizer.encode(perturbed)]
    if tokenizer.unit == "subword":
        return [unit for unit, _ in tokenizer.subwords(perturbed)]
    if tokenizer.unit == "word":
        return tokenizer.encode_units(perturbed.split())
    return tokenizer.encode_units([character for character, _ in units_of(perturbed, "character")])


def _pair_cells(row: Row, corpus: Corpus) -> dict[str, Any]:
    cells = {}
    if isinstance(row.value, list) and len(row.value) == 2:
        cells = {"perturbed": row.value[0], "text": row.value[1]}
    elif isinstance(row.value, dict):
        cells = {key.strip().lower(): cell for key, cell in row.value.items()}
    if corpus.header is False:
        in_order = _BY_PLACE.get(sum(map(str.isdecimal, cells)), ())
        cells = dict(zip(in_order, cells.values(), strict=False)) | cells
    if not {"text", "perturbed"} <= cells.keys():
        cells["perturbed"] = cells.get("perturbed", cells.get("input"))
        cells["text"] = cells.get("actual", cells.get("text"))
    if not all(isinstance(cells[key], str) for key in ("text", "perturbed")):
        raise row.error(
            "is not a pair. It must be [perturbed, original], or have text under `perturbed` and `text`, "
            "or under `input` and `actual`. For a table without such names, give --no-header."
        )
    if len(row.checked(cells["text"] + cells["perturbed"])) > 3 * MAX_LINE_CHARACTERS:
        raise too_long(row.source, row.number)
    return cells


def _keep_tokenizer(row: Row) -> None:
    """One that is not on the Hub lies in the model or dataset that holds the file, or in a study's cell."""
    folder = Path(row.source).absolute().parent
    for near in (folder, folder.parent, folder.parent.parent / "dataset"):
        tokenizer_of(row.value, near if "@" in str(row.value.get("tokenizer")) else None)


def _markers_shown(rows: Sequence[dict[str, Any]]) -> tuple[str, ...]:
    for family in _FAMILIES:
        if any(marker in row["perturbed"] and marker not in row["text"] for row in rows for marker in family):
            return family
    return ()


def _pair(row: Row, markers: Sequence[str]) -> Pair:
    cells = row.value
    text, perturbed, tokenizer = cells["text"], cells["perturbed"], tokenizer_of(cells)
    if "perturbed_ids" not in cells:
        return pair_from_text(text, perturbed, markers, GPT2)
    ids, perturbed_ids, order = cells.get("ids", ()), cells["perturbed_ids"], cells.get("order")
    if not (
        _within(ids, 0, tokenizer.first_marker)
        and _within(perturbed_ids, 0, 2**31)
        and (order is None or (_within(order, -1, len(ids)) and len(order) == len(perturbed_ids)))
    ):
        raise row.error("has `ids`, `perturbed_ids` or `order` out of range, or not as lists of numbers.")
    units, tree = cells.get("units"), cells.get("tree")
    # The rows of a dataset's own files leave the tokenizer and the unit to its manifest.
    if "tokenizer" not in cells and (units or (ids and folded(GPT2.decode(ids)) != folded(text))):
        raise row.error("names no tokenizer, and is not in GPT-2's tokens. Give its dataset's folder.")
    if units is None and not tokenizer.moves_tokens:
        raise row.error(f"has the unit {tokenizer.unit}, and no `units` to say which ids belong together.")
    if units is not None and not (_within(units, 1, 2**31) and sum(units) == len(perturbed_ids)):
        raise row.error("has `units` that are not counts which add up to the length of `perturbed_ids`.")
    if tree is not None and not _is_tree(tree, len(text)):
        raise row.error(
            f"has a damaged `tree`. It needs lists of one length under {', '.join(TREE)}, with heads that "
            "count its words from 1, and spans within the text."
        )
    incomplete_hop = bool(cells.get("incomplete_hop"))
    lang = None if cells.get("lang") is None else checked_lang(str(cells["lang"]))
    return Pair(text, perturbed, ids, perturbed_ids, order, incomplete_hop, tokenizer, units, tree, lang)


def _is_tree(tree: Any, characters: int) -> bool:
    if not isinstance(tree, dict) or not all(isinstance(tree.get(name), list) for name in TREE):
        return False
    words = len(tree["words"])
    limits = {"heads": words + 1, "starts": characters + 1, "ends": characters + 1}
    texts = (cell for name in TREE if name not in limits for cell in tree[name])
    return (
        all(len(tree[name]) == words for name in TREE)
        and all(_within(tree[name], 0, below) for name, below in limits.items())
        and all(isinstance(cell, str) for cell in texts)
    )


def _within(values: Any, least: int, below: int) -> bool:
    return isinstance(values, list) and all(type(value) is int and least <= value < below for value in values)
