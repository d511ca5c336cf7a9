"""A dataset's splits, made from pairs that something else perturbed."""

import logging
from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa

from recovery_hf.corpora.corpus import Corpus, as_corpus
from recovery_hf.languages.base import Language
from recovery_hf.pairs.assignment import assign, line_keys
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.rule import check_rule
from recovery_hf.pairs.splits import Splits
from recovery_hf.pairs.table import to_table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    tables: dict[str, pa.Table]
    dropped: dict[str, Counter[str]]
    facts: dict[str, Any]


def split_pair_file(
    language: Language,
    file: Corpus | str | Path,
    splits: Splits,
    test_file: Corpus | str | Path | None = None,
) -> Imported:
    name = as_corpus(file).name
    dropped, dropped_test = Counter[str](), Counter[str]()
    pairs = _read(file, language, dropped)
    test = [] if test_file is None else _read(test_file, language, dropped_test)
    test_keys = None if test_file is None else line_keys((pair.text for pair in test), splits.seed)
    masks = assign(line_keys((pair.text for pair in pairs), splits.seed), test_keys, splits, name, dropped)
    tables = {split: to_table(list(compress(pairs, mask))) for split, mask in masks.items()}
    tables.setdefault("test", to_table(test))
    info, files = language.info, [(name, pairs)]
    if test_file is not None:
        files.append((as_corpus(test_file).name, test))
    verdicts = [check_rule(language, some, source) for source, some in files]
    for verdict in verdicts:
        if not verdict.fails:
            log.info("%s", verdict.note)
    if any(verdict.fails for verdict in verdicts):
        info = replace(info, description="The pairs were labelled so, but do not all follow its rule.")
    if any(pair.order is None for pair in [*pairs, *test]):
        # Text that was encoded anew has other tokens than its source, whatever the rule did.
        note = " These pairs were imported as text."
        info = replace(info, description=info.description + note, permutes_ids=False, invertible=False)
    facts = {"language": asdict(info), "corpus": name, "synthetic": False, "seed": splits.seed}
    facts["imported"] = " ".join(verdict.note for verdict in verdicts)
    return Imported(tables, {"dropped": dropped, "dropped_test": dropped_test}, facts)


def _read(file: Corpus | str | Path, language: Language, dropped: Counter[str]) -> list[Pair]:
    pairs = read_pair_file(file, language.markers)
    kept = [pair for pair in pairs if pair.text.strip() and pair.perturbed.strip()]
    if len(kept) < len(pairs):
        dropped["blank"] += len(pairs) - len(kept)
    return kept
