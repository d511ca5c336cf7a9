"""A dataset's splits, made from pairs that something else perturbed."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import pyarrow as pa

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2, Tokenizer
from recovery_hf.corpora.corpus import Corpus, as_corpus
from recovery_hf.corpora.passage import Passage
from recovery_hf.languages.base import Language
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.assignment import assign, line_keys
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.rule import BREAKS_RULE, check_rule
from recovery_hf.pairs.splits import Splits
from recovery_hf.pairs.table import to_table
from recovery_hf.pairs.tokenizing import choose_tokenizer
from recovery_hf.pairs.typed import typed_pair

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
    units: Units,
    test_file: Corpus | str | Path | None = None,
) -> Imported:
    name = as_corpus(file).name
    dropped, dropped_test = Counter[str](), Counter[str]()
    pairs = _read(file, language, dropped)
    test = [] if test_file is None else _read(test_file, language, dropped_test)
    test_keys = None if test_file is None else line_keys((pair.text for pair in test), splits.seed)
    masks = assign(line_keys((pair.text for pair in pairs), splits.seed), test_keys, splits, name, dropped)
    tokenizer = _tokenizer(language, [*pairs, *test], units, compress(pairs, masks["train"]))
    pairs, test = ([_in_units(pair, language, tokenizer) for pair in some] for some in (pairs, test))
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
        info = replace(info, description=BREAKS_RULE)
    if any(pair.order is None for pair in [*pairs, *test]):
        # Text that was encoded anew has other tokens than its source, whatever the rule did.
        note = " These pairs were imported as text."
        info = replace(info, description=info.description + note, permutes_ids=False, invertible=False)
    facts = {"language": asdict(info), "corpus": name, "synthetic": False, "seed": splits.seed}
    facts |= tokenizer.entry
    facts["imported"] = " ".join(verdict.note for verdict in verdicts)
    return Imported(tables, {"dropped": dropped, "dropped_test": dropped_test}, facts)


def _tokenizer(
    language: Language, pairs: Sequence[Pair], units: Units, training: Iterable[Pair]
) -> Tokenizer:
    """Pairs with ids bring their own. Text takes the one that `units` asks for."""
    own = {pair.tokenizer for pair in pairs if pair.order is not None or pair.tokenizer != GPT2}
    if len(own) > 1:
        raise RecoveryError(f"The pairs mix {' and '.join(sorted(map(str, own)))}. A dataset has one kind.")
    if not own:
        return choose_tokenizer(language, units.unit, units.tokenizer, (Passage(p.text) for p in training))
    [tokenizer] = own
    if units.unit not in (None, tokenizer.unit) or units.tokenizer not in (None, tokenizer.name):
        raise RecoveryError(
            f"The pairs have ids, of {tokenizer}. A unit or a tokenizer is for pairs of text."
        )
    return tokenizer


def _in_units(pair: Pair, language: Language, tokenizer: Tokenizer) -> Pair:
    if pair.tokenizer == tokenizer:
        return pair
    return typed_pair(pair.text, pair.perturbed, language.markers, tokenizer)


def _read(file: Corpus | str | Path, language: Language, dropped: Counter[str]) -> list[Pair]:
    pairs = read_pair_file(file, language.markers)
    kept = [pair for pair in pairs if pair.text.strip() and pair.perturbed.strip()]
    if len(kept) < len(pairs):
        dropped["blank"] += len(pairs) - len(kept)
    return kept
