"""A causal LM that reads lines under a language, and the surprisal of their words.

What needs torch is imported late, so that a mistake in a file or a name is refused at once.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from recovery_hf.core.errors import RecoveryError, check_kind, checked_list, unknown
from recovery_hf.core.lang import given_or_found
from recovery_hf.core.loading import (
    CAUSAL,
    best_device,
    check_causal,
    from_folder,
    start_token,
    version_of,
    whole_network,
)
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.tokens import GPT2, Tokenizer, kept_tokenizer, tokenizer_of
from recovery_hf.core.units import units_of
from recovery_hf.core.words import is_unspaced
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage, Spool, batches
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.alignment import covering
from recovery_hf.languages.base import MARKER, Language, Rejected, UnitLine
from recovery_hf.languages.registry import as_language, get_language
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.models.manifest import BASE_MODEL, KIND, kallini_language, locate_model
from recovery_hf.pairs.options import Units
from recovery_hf.pairs.pair import Pair, source_units
from recovery_hf.pairs.perturb import perturb_passages
from recovery_hf.pairs.tokenizing import choose_units
from recovery_hf.runs.storage import MANIFEST, trained_manifest
from recovery_hf.scoring.config import Probing

if TYPE_CHECKING:
    from recovery_hf.models.vocabulary import Vocabulary

_ORDERS = ("original", "perturbed")


@dataclass(frozen=True)
class Probe:
    """`language` is None for plain text. Lines are perturbed in the units of `tokenizer`."""

    network: Any
    vocabulary: "Vocabulary"
    language: Language | None
    tokenizer: Tokenizer
    seed: int
    signature: str

    def perturbed(self, lines: Sequence[Passage], seeded_by: Sequence[str] = ()) -> list[Pair | Rejected]:
        language = self.language or NoShuffle()
        outcomes = perturb_passages(language, lines, self.seed, [0], self.tokenizer, seeded_by=seeded_by)
        return [outcome if isinstance(outcome, Rejected) else outcome[0] for outcome in outcomes]

    def bits(self, lines: Sequence[Sequence[int]]) -> list[np.ndarray | None]:
        """The surprisal of each id, after the start token. None for a line that is too long for the model."""
        from recovery_hf.training.loss import unit_bits

        start = start_token(self.vocabulary.tokenizer, self.vocabulary.eos)
        return unit_bits(self.network, start, [list(map(self.vocabulary.pieces, ids)) for ids in lines])


def open_probe(model: str | Path, language: Language | str | None, options: Probing, lines: Spool) -> Probe:
    """What is left open follows the model's own pre-training, where its folder or its name shows that."""
    check_kind("options", options, Probing)
    folder = locate_model(model, options.revision, weights=True)
    is_ours = (folder / MANIFEST).is_file()
    kallini = None if is_ours else kallini_language(model)
    source, lang = None, options.lang
    if is_ours:
        manifest = trained_manifest(folder, BASE_MODEL, KIND)
        source, lang = tokenizer_of(manifest, folder), lang or manifest["lang"]
        language = language or manifest["language"]["name"]
    elif kallini:
        source, lang, language = GPT2, lang or "en", language or kallini
    rule, unit = None, options.unit or (source.unit if source else None)
    if language:
        lang = given_or_found(lang, (line.text for line in lines))
        rule = get_language(language, options) if isinstance(language, str) else as_language(language)
        rule, unit = rule.for_lang(lang), choose_units(rule, lang, Units(unit)).unit  # type: ignore[arg-type]

    from recovery_hf.models.vocabulary import Vocabulary
    from recovery_hf.training.base_model import tokenizer_with_markers

    config = from_folder("AutoConfig", folder)
    check_causal(model, config)
    tokenizer = tokenizer_with_markers(folder, config, (kallini or rule or NoShuffle()).info, bool(kallini))
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise RecoveryError(f"{model} has no fast tokenizer, so its tokens cannot be matched to words.")
    source = source or kept_tokenizer("own", tokenizer.backend_tokenizer.to_str())
    source = Tokenizer(source.name, unit or "subword")
    vocabulary = Vocabulary(tokenizer, rule.markers if rule else (), source)
    settings = {"model": version_of(model, folder, "*.safetensors", "*.bin"), "unit": source.unit}
    if rule:
        settings |= {"language": rule.name, "seed": str(options.seed)}
        settings |= rule.settings(gold=all(line.words for line in lines))
    signature = "|".join(f"{name}:{value}" for name, value in settings.items())
    network = whole_network(CAUSAL, folder).to(best_device()).eval()
    return Probe(network, vocabulary, rule, source, options.seed, signature)


def surprisal(
    model: str | Path,
    lines: Iterable[str] | Corpus,
    language: Language | str | None = None,
    options: Probing = Probing(),
    *,
    order: str = "original",
) -> pd.DataFrame:
    """A row for each word, with `line`, `word` and `bits`: the sum over its tokens, wherever they stand.

    `order` is that of the rows: `original` or `perturbed`. A marker has a row of its own.
    """
    return pd.concat(surprisal_in_parts(model, lines, language, options, order), ignore_index=True)


def surprisal_in_parts(
    model: str | Path, lines: Iterable[str] | Corpus, language: Any, options: Probing, order: str
) -> Iterator[pd.DataFrame]:
    if order not in _ORDERS:
        raise unknown("order", str(order), _ORDERS)
    if isinstance(lines, Corpus):
        passages = Spool(read_passages(lines))
    else:
        texts = checked_list("lines", lines, str, "Put one line in brackets, or a file in a Corpus.")
        passages = Spool(Passage(text.strip(), number) for number, text in enumerate(texts, 1))
    if not passages:
        raise RecoveryError("lines is empty: there is nothing to measure.")
    probe = open_probe(model, language, options, passages)
    markers = probe.language.markers if probe.language else ()
    for batch in batches(passages):
        pairs = []
        for line, pair in zip(batch, probe.perturbed(batch), strict=True):
            if isinstance(pair, Rejected):
                raise RecoveryError(f"Line {line.number:,} cannot be perturbed: {pair.reason}.")
            pairs.append(pair)
        rows = []
        for line, pair, bits in zip(batch, pairs, probe.bits([p.perturbed_ids for p in pairs]), strict=True):
            if bits is None:
                raise RecoveryError(f"Line {line.number:,} is too long for {model}. Try --sentences.")
            rows += [(line.number, *row) for row in _word_bits(line, pair, bits, markers, order)]
        yield pd.DataFrame(rows, columns=["line", "word", "bits"])


def _word_bits(
    line: Passage, pair: Pair, bits: np.ndarray, markers: Sequence[str], order: str
) -> list[tuple[str, float]]:
    """A word stands where the first of its tokens does. In the original order, the markers come last."""
    words = _words(pair, pair.words or line.words)
    totals: dict[tuple[int, str], float] = {}
    for place, (token, source) in enumerate(zip(pair.perturbed_ids, pair.order or [], strict=True)):
        if source == MARKER:
            word = len(pair.text) + place, markers[token - pair.tokenizer.first_marker]
        else:
            word = words[source]
        totals[word] = totals.get(word, 0) + bits[place]
    return [(word[1], totals[word]) for word in (sorted(totals) if order == "original" else totals)]


def _words(pair: Pair, annotated: Sentence | None) -> dict[int, tuple[int, str]]:
    """For the index of each source id, where its word starts and what it is. A token is never divided."""
    text, tokenizer = pair.text, pair.tokenizer
    if tokenizer.moves_tokens:
        spans = tokenizer.spans(text)
    else:
        units = zip(units_of(text, tokenizer.unit, annotated), source_units(pair), strict=False)
        spans = [span for (_, span), ids in units for _ in ids]
    if is_unspaced(text):
        starts = [start for _, (start, _) in units_of(text, "word", annotated)]
    else:
        starts = [word.start() for word in re.finditer(r"\S+", text)]
    covered = covering(UnitLine(text, pair.ids, unit=tokenizer.unit, unit_spans=spans), starts)
    words, end = dict[int, tuple[int, str]](), len(text)
    for start, indices in reversed(list(zip(starts, covered, strict=True))):
        if indices:
            words |= dict.fromkeys(indices, (start, text[start:end].strip()))
            end = start
    return words
