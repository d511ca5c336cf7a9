"""What would make some scores meaningless: their pairs, or a parser or model of another natural language."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from recovery_hf.decoding.predictions import Prediction
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.pairs.caveats import Tally, foreign_parser, other_natural_language, sample_of
from recovery_hf.pairs.pair import Pair

_UNKNOWN = re.compile(r"<unk>|\[UNK\]")


def caveats(
    pairs: Sequence[Pair], signatures: Iterable[str], language: LanguageInfo | None = None
) -> list[str]:
    """Those of the pairs themselves, and those of their scoring."""
    tally = Tally(language).add((pair.text for pair in pairs), (pair.perturbed for pair in pairs))
    return tally.caveats() + scoring_caveats(pairs, signatures)


def scoring_caveats(pairs: Sequence[Pair], signatures: Iterable[str]) -> list[str]:
    """The scores' `signatures` name the parser and the language model that made them."""
    used, sample = "|".join(signatures), sample_of(pair.text for pair in pairs)
    parser = re.search(r"\|parser:([^|]+@[^|]+)", used)
    found = foreign_parser(sample, parser[1]) if parser else []
    if unspelled := sum(
        bool(_UNKNOWN.search(pair.answer)) and not _UNKNOWN.search(pair.text) for pair in pairs
    ):
        found.append(
            f"The tokenizer cannot spell {unspelled:,} of {len(pairs):,} lines. Its unknown token stands for "
            "different words alike, so scores are too high. Choose a tokenizer that covers the text's script."
        )
    if english_model := re.search(r"\|model:([\w/-]*gpt2[\w-]*)@", used):
        found += [
            f"{english_model[1]} knows English, and the text looks like `{code}`. Its perplexity says "
            "little here: give --perplexity-model a model of the text's own language."
            for code in other_natural_language(sample, "en")
        ]
    return found


def encoded_otherwise(predictions: Sequence[Prediction]) -> list[str]:
    """An accented letter may be one character or two, and no screen shows which."""
    count = sum(
        line.prediction != line.pair.text and _composed(line.prediction) == _composed(line.pair.text)
        for line in predictions
    )
    caveat = (
        f"{count:,} of {len(predictions):,} predictions differ from the original only in how accents are "
        "encoded, and count as wrong. Save both in one Unicode form, such as NFC."
    )
    return [caveat] if count else []


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
