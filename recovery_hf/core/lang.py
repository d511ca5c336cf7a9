"""The natural language of a text, which decides the default unit, tokenizer, parser and metrics.

py3langid is sure of a paragraph, but takes many English lines of a few words for something else. So English
stands unless another natural language is clearly likelier, with the names in the text and without them.
"""

import heapq
import math
import random
import re
from collections.abc import Iterable

import regex
from icu4py.locale import Locale

from .errors import RecoveryError

# In place of a parser's name: the natural language's default pipeline, and its quickest.
AUTO = "auto"
SMALL = "small"

_SAMPLED_PIECES = 400
_PIECE_CHARACTERS = 250
# Frequent in English and rare in other natural languages.
_ENGLISH_WORDS = re.compile(
    r"\b(the|and|of|that|with|you|your|this|they|their|there|she|his|him|it|have|are|were|been|would|could"
    r"|what|which|when|who|from|but|not|yes|yeah)\b",
    re.IGNORECASE,
)
_PLAINLY_ENGLISH = 0.1  # Their share of the words, from which the model need not load.
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\w*")
# Articles, pronouns and greetings that are no English words. Before a capital, the second lot begin names.
_FOREIGN_WORDS = regex.compile(
    r"\b(?i:der|das|eine?|ich|ist|und|hallo|danke|hola|gracias|bonjour|merci|ciao|grazie|hej)\b"
    r"|\b(?i:le|les|une|je|il|elle|el|los|het|een|ik) \p{Ll}"
)
# These are natural logarithms of odds, as py3langid's scores are.
_MARGIN = 12
_MARGIN_WITHOUT_NAMES = 4
_FOREIGN_WORD_ODDS = 8
_PRIORS = {
    **dict.fromkeys(("de", "es", "fr", "it", "ja", "pt", "ru", "zh"), 0),
    **dict.fromkeys(("ar", "ca", "cs", "da", "el", "fa", "fi", "he", "hi", "hr", "hu", "id"), -3),
    **dict.fromkeys(("ko", "lt", "nl", "no", "pl", "ro", "sl", "sv", "th", "tr", "uk", "vi"), -3),
}
_RARE_PRIOR = -12
# The Hub models that our defaults, presets and manual name, and their other sizes.
ENGLISH_MODELS = re.compile(
    r"((google|google-t5|openai-community|distilbert|FacebookAI|HuggingFaceTB)/)?"
    r"((flan-)?t5-(v1_1-)?(small|base|large|x+l|\d+b)|(distil)?gpt2(-(medium|large|xl))?|roberta-(base|large)"
    r"|distilbert-base-uncased-finetuned-sst-2-english|SmolLM2-[\d.]+[MB])"
)
# The causal LM that orders English words, and its beams where they are summed over.
ORDERING_MODEL, SUMMING_BEAMS = "HuggingFaceTB/SmolLM2-135M", 16
PERPLEXITY_MODEL = "openai-community/gpt2"


class NoParser(RecoveryError):
    """No spaCy pipeline can be had for a natural language. The message says how to get one."""


def checked_lang(code: object) -> str:
    """The code in its shortest form: `DE`, `de-AT` and `deu` are all `de`."""
    if not isinstance(code, str) or not re.fullmatch(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]+)*", code):
        raise RecoveryError(f"lang must be an ISO 639 code, such as en or de, not {code!r:.60}.")
    return Locale(re.split("[-_]", code)[0]).language or "und"


def find_lang(texts: Iterable[str]) -> str:
    """The ISO 639 code for most of the text. Text with no letters counts as English."""
    blocks = _sample(texts)
    half = sum(map(len, blocks)) / 2
    foreign = [block for block in blocks if not _is_plainly_english(block)]
    if sum(map(len, foreign)) > half:
        foreign = [block for block in foreign if _is_foreign(block)]
    if sum(map(len, foreign)) <= half:
        return "en"
    odds = _odds_against_english(" ".join(foreign))
    return max(odds, key=odds.__getitem__)


def given_or_found(lang: str | None, texts: Iterable[str]) -> str:
    return checked_lang(lang) if lang else find_lang(texts)


def _sample(texts: Iterable[str]) -> list[str]:
    """Pieces from all over the stream, joined in their order into blocks that are long enough to judge."""
    pieces = (
        text[start : start + _PIECE_CHARACTERS]
        for text in texts
        for start in range(0, len(text), _PIECE_CHARACTERS)
    )
    rng = random.Random(0)
    drawn = heapq.nsmallest(_SAMPLED_PIECES, enumerate(pieces), key=lambda _: rng.random())
    blocks = [""]
    for _, piece in sorted(drawn):
        if len(blocks[-1]) >= _PIECE_CHARACTERS:
            blocks.append("")
        blocks[-1] += piece + "\n"
    return blocks


def _is_plainly_english(text: str) -> bool:
    found = _ENGLISH_WORDS.findall(text)
    often = len(found) >= max(2, _PLAINLY_ENGLISH * len(text.split()))
    return often and not _in_another_script(text)


def _in_another_script(text: str) -> bool:
    return len(regex.findall(r"[^\P{L}\p{Latin}\p{Common}]", text)) > len(regex.findall(r"\p{Latin}", text))


def _is_foreign(text: str) -> bool:
    if _in_another_script(text):
        return True
    if not regex.search(r"\p{Latin}", text):
        return False
    odds = _odds_against_english(text)
    lang = max(odds, key=odds.__getitem__)
    hint = _FOREIGN_WORD_ODDS if _FOREIGN_WORDS.search(text) else 0
    without_names = _odds_against_english(_NAME.sub("", text))
    margin = max(_MARGIN, 3 * math.sqrt(len(text)))  # Names and jargon add up in a longer text.
    return odds[lang] + hint > margin and without_names[lang] + hint > _MARGIN_WITHOUT_NAMES


def _odds_against_english(text: str) -> dict[str, float]:
    import py3langid  # With its model, this takes 0.6 seconds, which plain English is spared.

    # Much of a short line's evidence lies at the edges of its words, which the model knows by their spaces.
    scores = dict(py3langid.rank(" ".join(["", *text.split(), ""])))
    english = scores.pop("en")
    del scores["zxx"], scores["pcm"]  # No language at all; and Nigerian Pidgin, which claims spoken English.
    return {lang: score + _PRIORS.get(lang, _RARE_PRIOR) - english for lang, score in scores.items()}
