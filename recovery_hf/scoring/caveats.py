"""What would make some scores meaningless: their pairs, or a parser or model of another natural language."""

import re
from collections.abc import Iterable, Sequence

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
